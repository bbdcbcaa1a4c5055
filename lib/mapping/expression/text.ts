import { BadRecord } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import type { Type } from '../../event/schema.js';
import { isList, type Value } from '../../event/value.js';
import { toInt } from './arithmetic.js';
import { BOOLEAN, type Builtin, INT, overValues, type Present, STRING, strict } from './term.js';

const MAX_TEXT_LENGTH = 2 ** 24;

function checkLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) {
    throw new BadRecord(`the expression makes text of more than ${MAX_TEXT_LENGTH} characters`, 'shorten it');
  }
}

function join(parts: readonly string[], separator = ''): string {
  checkLength(parts.reduce((length, part) => length + part.length + separator.length, 0));
  return parts.join(separator);
}

/** A function of `count` arguments, each read as text. */
const overText = (type: Type, count: number, compute: (...texts: string[]) => Value) =>
  strict(type, [count, count], (_, ...values: Present[]) => compute(...values.map(toText)));

/** A function that picks some of a text's characters. */
const cut = (
  arity: Builtin['arity'],
  pick: (characters: string[], first: number, second?: number) => string[],
) =>
  strict(STRING, arity, (_, text: Present, first: Present, second?: Present) =>
    pick([...toText(text)], toInt(first), second === undefined ? undefined : toInt(second)).join(''),
  );

const substring = cut([2, 3], (characters, start, count = Infinity) =>
  characters.slice(Math.max(start - 1, 0), Math.max(start - 1 + count, 0)),
);

const pad = (place: (text: string, padding: string) => string) =>
  strict(STRING, [2, 3], (_, value: Present, width: Present, filler: Present = ' ') => {
    const [text, fill] = [toText(value), [...toText(filler)]];
    const length = Math.max(toInt(width) - [...text].length, 0);
    checkLength(length);
    return place(text, Array.from({ length }, (_, at) => fill[at % fill.length]).join(''));
  });

export const TEXT: Record<string, Builtin> = {
  '||': overText(STRING, 2, (...texts) => join(texts)),
  CONCAT: overValues(STRING, [1, Infinity], (_, values) => join(values.map((value) => toText(value ?? '')))),
  UPPER: overText(STRING, 1, (text) => text.toUpperCase()),
  LOWER: overText(STRING, 1, (text) => text.toLowerCase()),
  TRIM: overText(STRING, 1, (text) => text.trim()),
  LTRIM: overText(STRING, 1, (text) => text.trimStart()),
  RTRIM: overText(STRING, 1, (text) => text.trimEnd()),
  REPLACE: overText(STRING, 3, (text, from, to) => (from ? join(text.split(from), to) : text)),
  STARTS_WITH: overText(BOOLEAN, 2, (text, start) => text.startsWith(start)),
  ENDS_WITH: overText(BOOLEAN, 2, (text, end) => text.endsWith(end)),
  STRPOS: overText(INT, 2, (text, part) => {
    const at = text.indexOf(part);
    return at < 0 ? 0 : [...text.slice(0, at)].length + 1;
  }),
  SUBSTRING: substring,
  SUBSTR: substring,
  LEFT: cut([2, 2], (characters, count) => characters.slice(0, count)),
  RIGHT: cut([2, 2], (characters, count) => (count === 0 ? [] : characters.slice(-count))),
  LPAD: pad((text, padding) => padding + text),
  RPAD: pad((text, padding) => text + padding),
  SPLIT_PART: strict(STRING, [3, 3], (_, text: Present, separator: Present, place: Present) => {
    const number = toInt(place);
    if (number === 0) throw new BadRecord('SPLIT_PART counts from 1, or back from -1', 'do not give it 0');
    const parts = separator === '' ? [toText(text)] : toText(text).split(toText(separator));
    return parts.at(number > 0 ? number - 1 : number) ?? '';
  }),
  LENGTH: strict(INT, [1, 1], (_, value: Present) =>
    isList(value) || value instanceof Uint8Array ? value.length : [...toText(value)].length,
  ),
};
