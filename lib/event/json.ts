import { Decimal } from './decimal.js';
import { BadRecord } from './errors.js';
import { Temporal } from './temporal.js';
import { asBuffer, checkDepth, isList, Json, type Value } from './value.js';

// A double holds any 15 digits exactly, so only longer numbers and exponents need care.
const RISKY_NUMBER = /(?:^|[:,[])\s*(-?(?:[\d.]{16,}(?:[eE][+-]?\d+)?|[\d.]+[eE][+-]?\d+))/g;
// Written out, because V8 then skips through the text, which it does not do for a counted repeat.
const SIXTEEN_DIGITS = '[\\d.]'.repeat(16);
/** A quick first look. It passes over digits that follow a quote or a letter, as those of ids and positions do. */
const MAY_BE_RISKY = RegExp(
  `\\d[eE][+\\-\\d](?<!["/a-zA-Z][\\d.]+..)|${SIXTEEN_DIGITS}(?<!["\\w.]${SIXTEEN_DIGITS})`,
);
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const NUMBER_MARK = `#${Math.random().toString(36).slice(2)}#`;

/** Parses JSON without losing a digit: numbers that a double would alter become `Decimal`. */
export function parseJson(text: string): Value {
  const marked = MAY_BE_RISKY.test(text) ? markRiskyNumbers(text) : text;
  let value: Value;
  try {
    value = JSON.parse(marked);
  } catch {
    // The parser's own message quotes the text.
    throw new BadRecord('the text is not valid JSON');
  }
  return marked === text ? value : reviveNumbers(value, 0);
}

/** Turns risky numbers into marked strings, so that the native parser can do the rest. */
function markRiskyNumbers(text: string): string {
  let marked = '';
  let copied = 0;
  let scanned = 0;
  let inString = false;
  RISKY_NUMBER.lastIndex = 0;
  for (let match = RISKY_NUMBER.exec(text); match; match = RISKY_NUMBER.exec(text)) {
    const digits = match[1] as string;
    const start = RISKY_NUMBER.lastIndex - digits.length;
    for (; scanned < start; scanned++) {
      const code = text.charCodeAt(scanned);
      if (code === 0x5c) scanned++;
      else if (code === 0x22) inString = !inString;
    }
    if (inString || !JSON_NUMBER.test(digits)) continue;
    marked += `${text.slice(copied, start)}"${NUMBER_MARK}${digits}"`;
    copied = RISKY_NUMBER.lastIndex;
  }
  return copied === 0 ? text : marked + text.slice(copied);
}

function reviveNumbers(value: Value, depth: number): Value {
  if (typeof value === 'string') {
    return value.startsWith(NUMBER_MARK) ? Decimal.from(value.slice(NUMBER_MARK.length)) : value;
  }
  if (typeof value !== 'object' || value === null) return value;
  checkDepth(depth);
  const children = value as Record<string, Value>;
  for (const name in children) {
    const child = children[name] as Value;
    const revived = reviveNumbers(child, depth + 1);
    if (revived !== child) children[name] = revived;
  }
  return value;
}

/** Numbers keep every digit, bytes become base64 and times ISO 8601. */
export function toJson(value: Value, depth = 0): string {
  if (value === null) return 'null';
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`;
  if (typeof value !== 'object') return JSON.stringify(value);
  if (value instanceof Decimal || value instanceof Json) return value.text;
  if (value instanceof Temporal || value instanceof Uint8Array) return `"${toText(value)}"`;
  checkDepth(depth);
  if (isList(value)) return `[${value.map((item) => toJson(item, depth + 1)).join(',')}]`;
  let members = '';
  for (const name in value) {
    members += `${members && ','}${JSON.stringify(name)}:${toJson(value[name] as Value, depth + 1)}`;
  }
  return `{${members}}`;
}

/** A value as a text column holds it: bytes as base64, lists and maps as JSON. */
export function toText(value: Exclude<Value, null>): string {
  if (typeof value === 'string') return value;
  if (typeof value !== 'object') return String(value);
  if (value instanceof Decimal || value instanceof Json) return value.text;
  if (value instanceof Temporal) return value.toString();
  if (value instanceof Uint8Array) return asBuffer(value).toString('base64');
  return toJson(value);
}

/** The same JSON, with no character that takes four bytes in UTF-8. */
export function escapeSurrogates(json: string): string {
  return json.replace(/[\ud800-\udfff]/g, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
}
