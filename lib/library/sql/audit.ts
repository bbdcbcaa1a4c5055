import { hash } from 'node:crypto';
import { coercerFor } from '../../event/coerce.js';
import { Decimal } from '../../event/decimal.js';
import { keyText } from '../../event/digest.js';
import { BadRecord, unlessBad } from '../../event/errors.js';
import type { Column, Type } from '../../event/schema.js';
import { formatType } from '../../event/type-name.js';
import type { Value } from '../../event/value.js';
import type { RowValues } from '../../files/row-set.js';
import { FILE_CONVENTIONS } from '../../files/text.js';

/** MySQL has no decimal of open scale, so this stands in for one. */
export const WIDEST_MYSQL_DECIMAL = { kind: 'decimal', precision: 65, scale: 30 } as const;

/** A table's column, and where its values are in the stream's rows. */
export interface Filled extends Column {
  readonly index: number;
  readonly isKey: boolean;
}

/** Counts what a table will not keep as the stream has it: rows that share a key, and digits past a scale. */
export class Audit {
  #rows = 0;
  /** 64 bits of each key's hash, which is far smaller than a set of the keys. */
  #keys = new BigUint64Array(1024);
  readonly #key: { index: number; fit: (value: Value) => Value }[];
  readonly #decimals: { column: Filled; scale: number; rounded: number }[];

  constructor(columns: readonly Filled[]) {
    this.#key = columns
      .filter(({ isKey }) => isKey)
      .map(({ index, type }) => ({ index, fit: coercerFor(type, FILE_CONVENTIONS) }));
    this.#decimals = columns.flatMap((column) => {
      const { type } = column;
      return type.kind === 'decimal' && type.precision ? { column, scale: type.scale ?? 0, rounded: 0 } : [];
    });
  }

  /** A value that does not fit is left for the sink to refuse. */
  see(cells: RowValues): void {
    if (this.#key.length > 0) {
      if (this.#rows === this.#keys.length) this.#keys = doubled(this.#keys);
      const key = this.#key.map(({ index, fit }) => unlessBad(() => fit(cells[index] ?? null)));
      this.#keys[this.#rows] = hash('sha256', keyText(key), 'buffer').readBigUInt64BE();
    }
    this.#rows++;
    for (const decimal of this.#decimals) {
      const { column, scale } = decimal;
      const value = cells[column.index] ?? null;
      const number = value === null ? undefined : unlessBad(() => Decimal.from(String(value)));
      if (!number || number.scale <= scale || number.equals(number.round(scale))) continue;
      if (isWidest(column.type)) {
        throw new BadRecord(
          `row ${this.#rows}, column "${column.name}": the number has more than ${scale} places`,
          'use a text or double column',
        );
      }
      decimal.rounded++;
    }
  }

  get notices(): string[] {
    const keys = this.#keys.subarray(0, this.#key.length > 0 ? this.#rows : 0).sort();
    const repeats = keys.reduce((count, key, at) => count + Number(key === keys[at - 1]), 0);
    const notices = this.#decimals
      .filter(({ rounded }) => rounded > 0)
      .map(
        ({ column, scale, rounded }) =>
          `column "${column.name}" keeps ${scale} decimal place(s), so ${rounded} value(s) were rounded`,
      );
    if (repeats === 0) return notices;
    return [
      `${repeats} row(s) repeated an earlier row's key and replaced it, which leaves ${this.#rows - repeats} of the ${this.#rows}`,
      ...notices,
    ];
  }
}

const isWidest = (type: Type) => formatType(type) === formatType(WIDEST_MYSQL_DECIMAL);

function doubled(items: BigUint64Array): BigUint64Array<ArrayBuffer> {
  const larger = new BigUint64Array(2 * items.length);
  larger.set(items);
  return larger;
}
