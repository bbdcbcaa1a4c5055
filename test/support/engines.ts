import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Where `.ci/install-engines` puts the programs that Debian lacks. */
const home = process.env.TAILRACE_TEST_ENGINES ?? '/opt/engines';

export const MYSQL_8 = join(home, 'mysql/mysqld');
export const NODE_24 = join(home, 'node/bin/node');

/** What Lambda passes to Node at the functions' 1,769 MB: a twentieth of it, and nine tenths. */
export const LAMBDA_HEAP = ['--max-semi-space-size=88', '--max-old-space-size=1593'];

/** A missing engine fails its tests, so that a run which passes has met them all. */
export function requireEngine(program: string): string {
  if (!existsSync(program)) throw new Error(`${program} is missing: run .ci/install-engines`);
  return program;
}
