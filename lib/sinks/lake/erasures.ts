import { groupBy } from '../../event/collections.js';
import { Decimal } from '../../event/decimal.js';
import { digest, keyText } from '../../event/digest.js';
import { memoizeWeakly } from '../../event/memoize.js';
import type { Position } from '../../event/position.js';
import type { Schema } from '../../event/schema.js';
import type { Temporal } from '../../event/temporal.js';
import type { Value } from '../../event/value.js';
import type { Store } from '../../files/store.js';
import { withoutPath } from '../../mapping/erased-changes.js';
import { type Erasure, Erasures } from '../../mapping/erasures.js';
import { ErasureFile } from '../erasure-file.js';
import { placeOf } from './columns.js';
import { ERASURES_KEY } from './layout.js';
import { PLAIN_OWNER } from './owners.js';
import { keyFields, type LakeTable } from './table.js';

/**
 * An erasure as it shows in one prefix's files, which no longer hold the source's own values. With these,
 * whoever rewrites a file leaves the erased rows out. It is stored, and holds no value.
 */
export interface RowErasure {
  readonly prefix: string;
  readonly source: string;
  readonly until: number;
  /** The fields that `digest` is made from. Without one, the fields that are cleared in every row. */
  readonly fields: readonly string[];
  readonly digest?: string;
  /** Only this part of the fields' documents is cleared. */
  readonly path?: readonly string[];
  /** The digests of the source's key, as `tailrace_owner` may hold them. */
  readonly owners?: readonly string[];
  /** Given where a row with those fields may be another source row's: what its key would have lost. */
  readonly loss?: string;
  /** A row with those fields goes only if its owner shows whose it is. */
  readonly needsOwner?: boolean;
}

/**
 * A stray, by its event id, until a writer finds that its row was let in after all. A delete keeps its key,
 * since a reader may have seen the row that it ends.
 */
export interface Withdrawal {
  readonly prefix: string;
  readonly id: string;
  /** When it was found. */
  readonly until: number;
}

/** Strays as an Iceberg table shows them, which keeps no ids: whatever one row was given between two positions. */
export interface StraySpan {
  readonly prefix: string;
  readonly source: string;
  /** A `rowDigest`. */
  readonly row: string;
  readonly after: Position;
  readonly through: Position;
  /** Nothing that was stored before this holds them. In epoch seconds. */
  readonly since: number;
  /** When they were found. */
  readonly until: number;
}

export type LakeErasure = Erasure | RowErasure | Withdrawal | StraySpan;

export const rowErasuresOf = (all: readonly LakeErasure[], prefix: string) =>
  all.filter((each): each is RowErasure => 'fields' in each && each.prefix === prefix);

export const withdrawalsOf = (all: readonly LakeErasure[], prefix: string) =>
  all.filter((each): each is Withdrawal => 'id' in each && each.prefix === prefix);

export const straySpansOf = (all: readonly LakeErasure[], prefix: string) =>
  all.filter((each): each is StraySpan => 'through' in each && each.prefix === prefix);

export const lakeErasures = (store: Store) => new ErasureFile<LakeErasure>(store, ERASURES_KEY);

/** Those that judge events. */
export const eventErasures = memoizeWeakly(
  (all: readonly LakeErasure[]) => new Erasures(all.filter((each) => 'table' in each)),
);

/** A number that is stored as text may be spelt in many ways. */
export function fieldsDigest(
  table: LakeTable,
  fields: readonly string[],
): (values: readonly Value[]) => string {
  const isDecimal = fields.map(
    (name) => table.columns.find(({ field }) => field === name)?.type.kind === 'decimal',
  );
  const exact = (value: Value, at: number) =>
    isDecimal[at] && typeof value === 'string' ? Decimal.from(value) : value;
  return (values) => digest(keyText(values.map(exact)));
}

type Row = readonly Value[];

export interface Match {
  readonly erasure: RowErasure;
  /** `other`: the row has the same values and another owner. `unknown`: nothing shows whose it is. */
  readonly verdict: 'erased' | 'other' | 'unknown';
}

/** Applies a prefix's erasures to rows of one schema. */
export class RowEraser {
  readonly #byOwner: Map<string, { erasure: RowErasure }[]>;
  readonly #byFields: { digestOf(row: Row): string; byDigest: Map<unknown, RowErasure[]> }[];
  readonly #clearings: { erasure: RowErasure; places: number[] }[];
  readonly #withoutStrays: (rows: readonly Value[][]) => readonly Value[][];
  readonly #sourceAt: number;
  readonly #timeAt: number;
  readonly #ownerAt: number;

  constructor(all: readonly LakeErasure[], table: LakeTable, schema: Schema) {
    const own = rowErasuresOf(all, table.prefix);
    const placesOf = ({ fields }: RowErasure) =>
      fields.map((field) => schema.columns.findIndex(({ name }) => name === field));
    const owned = own.flatMap((erasure) => erasure.owners?.map((owner) => ({ owner, erasure })) ?? []);
    this.#byOwner = groupBy(owned, ({ owner }) => owner);
    const valued = own.filter((each) => each.digest);
    this.#byFields = Array.from(groupBy(valued, ({ fields }) => keyText(fields)).values(), (alike) => {
      const first = alike[0] as RowErasure;
      const [places, digestOf] = [placesOf(first), fieldsDigest(table, first.fields)];
      return {
        digestOf: (row: Row) => digestOf(places.map((at) => row[at] ?? null)),
        byDigest: groupBy(alike, (each) => each.digest),
      };
    });
    this.#clearings = own.flatMap((erasure) =>
      erasure.owners ? [] : { erasure, places: placesOf(erasure) },
    );
    this.#withoutStrays = strayRemover(all, table, schema);
    this.#sourceAt = placeOf(schema, '_source_table');
    this.#timeAt = placeOf(schema, '_event_time');
    this.#ownerAt = placeOf(schema, 'tailrace_owner');
  }

  /** The rows that stay, without their cleared values. */
  surviving(given: readonly Value[][]): readonly Value[][] {
    const rows = this.#withoutStrays(given);
    if (!this.#byOwner.size && !this.#clearings.length) return rows;
    return rows.filter((row) => this.#owning(row)?.verdict !== 'erased').map((row) => this.#cleared(row));
  }

  /** The erasure that takes the row or some of its values, or else one that might have. */
  match(row: Value[]): Match | undefined {
    const clearing = this.#cleared(row) === row ? undefined : this.#clearings[0];
    return clearing ? { erasure: clearing.erasure, verdict: 'erased' } : this.#owning(row);
  }

  secondsOf(row: Row): number {
    return (row[this.#timeAt] as Temporal | null)?.seconds ?? 0;
  }

  #covers({ source, until }: RowErasure, row: Row): boolean {
    return row[this.#sourceAt] === source && this.secondsOf(row) < until;
  }

  #owning(row: Row): Match | undefined {
    const owner = row[this.#ownerAt] as string | null | undefined;
    const named = this.#byOwner.get(owner?.slice(1) ?? '')?.find(({ erasure }) => this.#covers(erasure, row));
    if (named) return { erasure: named.erasure, verdict: 'erased' };
    const matches = this.#byFields
      .flatMap(({ digestOf, byDigest }) => byDigest.get(digestOf(row)) ?? [])
      .filter((erasure) => this.#covers(erasure, row))
      .map((erasure): Match => {
        const isOthers = owner && erasure.loss !== undefined && owner !== PLAIN_OWNER + erasure.loss;
        return { erasure, verdict: isOthers ? 'other' : erasure.needsOwner ? 'unknown' : 'erased' };
      });
    return matches.find(({ verdict }) => verdict === 'erased') ?? matches[0];
  }

  /** The same row if it has nothing to clear. */
  #cleared(row: Value[]): Value[] {
    let cleared = row;
    for (const { erasure, places } of this.#clearings) {
      for (const at of this.#covers(erasure, row) ? places : []) {
        const value = cleared[at] ?? null;
        const left = withoutPath(value, erasure.path ?? []);
        if (left !== value) cleared = cleared.with(at, left);
      }
    }
    return cleared;
  }
}

function strayRemover(all: readonly LakeErasure[], table: LakeTable, schema: Schema) {
  const ids = new Set(withdrawalsOf(all, table.prefix).map(({ id }) => id));
  const [idAt, opAt] = [placeOf(schema, '_event_id'), placeOf(schema, '_op')];
  const [countAt, key] = [placeOf(schema, 'tailrace_values'), keyFields(table) ?? []];
  const isValue = (at: number) => at < opAt && !key.includes(schema.columns[at]?.name as string);
  function left(row: Value[]): Value[][] {
    if (!ids.has(row[idAt] as string)) return [row];
    // A delete loses only its values, since a late change may yet show that there was a row to remove.
    if (row[opAt] !== 'delete') return [];
    return [row.map((value, at) => (isValue(at) ? null : at === countAt ? key.length : value))];
  }
  return (rows: readonly Value[][]) => (ids.size > 0 ? rows.flatMap(left) : rows);
}
