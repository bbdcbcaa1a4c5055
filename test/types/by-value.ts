import Big from 'big.js';
import { Json } from '../../lib/event/value.js';

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const TIME = /^(\d{4,5}-\d\d-\d\d)?[T :]?(-?\d+:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(?:Z|\+00(?::00)?)?( BC)?$/;

/** Puts JSON's numbers in quotes, so that they keep their digits. */
const parse = (text: string) =>
  JSON.parse(
    text.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.e+-]*)/gi, (token, number) => (number ? `"${number}"` : token)),
  );

/** One spelling for a value, whichever of the engines printed it. */
export function byValue(value: unknown): unknown {
  if (value === null || value === undefined) return null;
  if (value instanceof Json) return byValue(value.text);
  if (Buffer.isBuffer(value)) return `\\x${value.toString('hex')}`;
  if (Array.isArray(value)) return value.map(byValue);
  if (typeof value === 'object')
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, byValue(each)]));
  const text = String(value);
  if (text === 'true' || text === 'false') return text === 'true' ? '1' : '0';
  if (NUMBER.test(text)) return new Big(text).toFixed();
  const [, date = '', clock, fraction = '', era = ''] = TIME.exec(text) ?? [];
  if (clock) return `${date} ${clock}${fraction}${era}`;
  try {
    return /^["[{]/.test(text) ? byValue(parse(text)) : text;
  } catch {
    return text;
  }
}
