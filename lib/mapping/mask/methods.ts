import { createHmac } from 'node:crypto';
import { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import { isStruct, Json, type Value } from '../../event/value.js';
import type { MaskSettings } from '../settings.js';

/** What is left of a value that is masked whole. It does not show the value's length. */
export const REDACTED = '****';

const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

export type Tokenise = (text: string) => string;

/** HMAC-SHA-256 in lower-case hex, which no collation confuses. */
export function tokeniser(key: Uint8Array): Tokenise {
  return (text) => createHmac('sha256', key).update(text).digest('hex');
}

/** Masks one value. Whatever the method cannot read is masked whole. */
export function maskValue(value: Exclude<Value, null>, mask: MaskSettings, tokenise: Tokenise): string {
  if (isStruct(value) || value instanceof Json) return REDACTED;
  if (mask.method === 'hmac') return tokenise(value instanceof Decimal ? value.canonical() : toText(value));
  if (value instanceof Uint8Array) return REDACTED;
  if (mask.method === 'partial') return partly([...toText(value)], mask);
  return mask.pattern ? byPattern([...toText(value)], [...mask.pattern]) : REDACTED;
}

function partly(characters: readonly string[], { keepFirst = 0, keepLast = 0 }: MaskSettings): string {
  const end = characters.length - keepLast;
  if (end <= keepFirst) return REDACTED;
  return characters.map((character, at) => (at < keepFirst || at >= end ? character : '*')).join('');
}

function byPattern(characters: readonly string[], pattern: readonly string[]): string {
  const fits = (character: string, at: number) =>
    pattern[at] === '#' || pattern[at] === '*' ? LETTER_OR_DIGIT.test(character) : pattern[at] === character;
  if (characters.length !== pattern.length || !characters.every(fits)) return REDACTED;
  return characters.map((character, at) => (pattern[at] === '*' ? '*' : character)).join('');
}
