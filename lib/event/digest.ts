import { hash } from 'node:crypto';
import { Decimal } from './decimal.js';
import { toText } from './json.js';
import type { Value } from './value.js';

/** 128 bits of SHA-256 in 22 characters. Digests are stored, so this is part of the format. */
export function digest(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, 22);
}

/** Text that is equal just when the keys are: `2.20` and `2.2` agree, `[a, bc]` and `[ab, c]` do not. */
export function keyText(values: readonly (Value | undefined)[]): string {
  let joined = '';
  for (const value of values) joined += keyPart(value);
  return joined;
}

export function keyPart(value: Value | undefined): string {
  if (value === null || value === undefined) return '-';
  const text = value instanceof Decimal ? value.canonical() : toText(value);
  return `${text.length}:${text}`;
}
