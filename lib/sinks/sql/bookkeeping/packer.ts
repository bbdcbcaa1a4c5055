import type { Position } from '../../../event/position.js';
import type { Syntax, TextColumn } from '../dialect.js';
import { bigint } from '../fragments.js';
import { raw, type Statement, sql } from '../statement.js';
import { DIGEST_BYTES, packKeys, packPosition, packPositions, TAG_BYTES, wholeBytesOf } from './packing.js';

type Keyed = { readonly tag: string; readonly key: string };

/**
 * Sends the bookkeeping's columns without what all their cells share. Each method gives SQL for a column's
 * text, to be read from `syntax.rows(data)`.
 */
export class Packer {
  readonly data: TextColumn[] = [];

  constructor(readonly syntax: Syntax) {}

  /** The tags, and the digests. */
  addKeys(keyed: readonly Keyed[]): [Statement, Statement] {
    const digests = this.#send(keyed.map(({ key }) => key));
    return [this.add(keyed.map(({ tag }) => tag)), digests];
  }

  /** As `addKeys`, but packed. One tag may stand for all. */
  addLedgerKeys(tags: readonly string[], keys: readonly string[]): [Statement, Statement] {
    const digests = this.#send(packKeys(keys, DIGEST_BYTES));
    return [this.add(packKeys(tags, TAG_BYTES)), digests];
  }

  /** Packed. */
  addPositions(positions: readonly Position[]): Statement {
    const shared = wholeBytesOf(sharedBeginning(positions));
    return this.#after(packPosition(shared), packPositions(positions, shared.length));
  }

  /** Gives SQL for a number, not a text. */
  addNumbers(numbers: readonly number[]): Statement {
    const { syntax } = this;
    const least = numbers.reduce((a, b) => Math.min(a, b));
    if (areAlike(numbers)) return bigint(syntax, least);
    return sql`(${bigint(syntax, least)} + ${bigint(syntax, this.#send(numbers.map((number) => String(number - least))))})`;
  }

  /** One cell may stand for all. */
  add(cells: TextColumn): Statement {
    const [first = null] = cells;
    if (areAlike(cells)) return first === null ? raw('NULL') : sql`${first}`;
    const shared = cells.includes(null) ? '' : sharedBeginning(cells as string[]);
    return this.#after(shared, shared ? cells.map((cell) => (cell as string).slice(shared.length)) : cells);
  }

  #after(shared: string, rest: TextColumn): Statement {
    return shared ? this.syntax.concat(sql`${shared}`, this.#send(rest)) : this.#send(rest);
  }

  #send(cells: TextColumn): Statement {
    return raw(`r.c${this.data.push(cells) - 1}`);
  }
}

const areAlike = (cells: readonly unknown[]) => cells.every((cell) => cell === cells[0]);

function sharedBeginning(texts: readonly string[]): string {
  let [shared = ''] = texts;
  for (const text of texts) {
    // Comparing a slice is quicker than `startsWith`.
    while (text.slice(0, shared.length) !== shared) shared = shared.slice(0, -1);
  }
  return shared;
}
