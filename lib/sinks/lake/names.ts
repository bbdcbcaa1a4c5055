import { fingerprint } from './layout.js';

const MAX_PLAIN_LENGTH = 200;

/** A table's name, then those of its views. */
export const relationNames = (name: string) => [name, `${name}_current`, `${name}_history`];

/** What a prefix's table is called, and what it is called instead when that name is taken. */
export function tableNames(prefix: string): [plain: string, distinct: string] {
  const plain = prefix
    .toLowerCase()
    .replace(/[^a-z\d_]/g, '_')
    .slice(0, MAX_PLAIN_LENGTH);
  return [plain, `${plain}_${fingerprint(prefix, 8)}`];
}
