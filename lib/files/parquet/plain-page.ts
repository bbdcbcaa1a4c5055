import type { SchemaElement } from 'hyparquet-writer';

/** A flat column's values in Parquet's PLAIN encoding. */
export interface PlainPage {
  readonly bytes: Uint8Array;
  /** 1 for each value and 0 for each null. */
  readonly present: number[];
  readonly nulls: number;
  readonly min: string | bigint;
  readonly max: string | bigint;
}

const SAMPLE_SIZE = 128;
const SORTS_UNLIKE_UTF8 = /[\ud800-\uffff]/;

/**
 * Encodes varied text and wide decimals straight into one buffer. The library makes an array for each
 * such value, which takes most of the time to write a file. Undefined for what it does as well or better.
 */
export function plainPage(leaf: SchemaElement, values: readonly unknown[]): PlainPage | undefined {
  const isText = leaf.converted_type === 'UTF8' || leaf.converted_type === 'JSON';
  const decimalBytes = leaf.converted_type === 'DECIMAL' ? leaf.type_length : undefined;
  if (!isText && !decimalBytes) return undefined;
  const given = values.filter((value) => value !== null) as (string | bigint)[];
  let [min] = given;
  if (min === undefined || (isText && suitsDictionary(given))) return undefined;
  let max = min;
  for (const value of given) {
    if (value > max) max = value;
    else if (value < min) min = value;
  }
  if (SORTS_UNLIKE_UTF8.test(`${min}${max}`)) return undefined;
  return {
    bytes: decimalBytes ? decimalsOf(given as bigint[], decimalBytes) : textsOf(given as string[]),
    present: values.map((value) => (value === null ? 0 : 1)),
    nulls: values.length - given.length,
    min,
    max,
  };
}

function suitsDictionary(values: readonly unknown[]): boolean {
  const sample = values.slice(0, SAMPLE_SIZE);
  return new Set(sample).size < sample.length * 0.75;
}

function textsOf(texts: readonly string[]): Uint8Array {
  const page = Buffer.allocUnsafe(texts.reduce((most, text) => most + 4 + text.length * 3, 0));
  let end = 0;
  for (const text of texts) {
    const length = page.write(text, end + 4);
    end = page.writeUInt32LE(length, end) + length;
  }
  return page.subarray(0, end);
}

/** Big-endian two's complement, from 9 to 16 bytes wide. */
function decimalsOf(numbers: readonly bigint[], width: number): Uint8Array {
  const spare = 16 - width;
  const page = new DataView(new ArrayBuffer(spare + numbers.length * width));
  // Backwards, so that each number's spare high bytes are overwritten by the one before it.
  for (let index = numbers.length - 1; index >= 0; index--) {
    const number = numbers[index] as bigint;
    page.setBigInt64(index * width, number >> 64n);
    page.setBigInt64(index * width + 8, number);
  }
  return new Uint8Array(page.buffer, spare);
}
