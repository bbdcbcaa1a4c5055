import { isBefore } from '../../../event/order.js';
import { allEnded } from '../../../event/promises.js';
import type { Route } from '../../../mapping/route.js';
import { forgetEarlyTruncates, noteColumns, readCreation } from '../bookkeeping/notes.js';
import { ensureBookkeeping, formatOf } from '../bookkeeping/tables.js';
import type { Database, DatabaseFailure } from '../database.js';
import {
  asTarget,
  blankTarget,
  describe,
  isRecordOf,
  recordsFor,
  recordTagged,
  recordTruncate,
  type TargetRecord,
} from '../describe.js';
import { meaningOf } from '../failure.js';
import type { Table, TableName, Target } from '../table.js';
import { asRecorded } from '../table.js';
import { sqlSettings } from './columns.js';
import { outdatedAmong } from './descriptions.js';
import { plainRecordOf, register, trace, writerOf } from './lineage.js';
import { withNotes } from './naming.js';

export interface Known {
  /** As the database has it now. */
  readonly found?: Target;
  /** In a preview, as it would stand once it had been made or widened. */
  readonly target?: Target;
  /** The bookkeeping knows the table. */
  readonly hasLedger: boolean;
  readonly describedAt: number;
  /** Its columns say which of them `create` made. */
  readonly isMarked?: boolean;
}

export interface ReadOnly {
  /** Hears that the bookkeeping cannot be read, and so is taken to be empty. By default that is an error. */
  onDenied?(failure: DatabaseFailure): void;
}

/** Above this many, it takes fewer calls to ask about all the tables at once than to describe each. */
export const FEW_TABLES = 4;
/** That check does not see every change, so after a failure an older description is not trusted. */
const TRUSTED_MS = 5 * 60_000;

/**
 * Describes tables and, unless it is a `preview`, registers them in the bookkeeping. It remembers each
 * description, which is safe because every write checks that it still holds.
 */
export class KnownTables {
  readonly #known = new Map<string, Known>();
  #bookkeeping: Promise<void> | undefined;

  constructor(
    readonly database: Database,
    readonly preview?: ReadOnly,
  ) {}

  get isEmpty(): boolean {
    return !this.#known.size && !this.#bookkeeping;
  }

  has(name: TableName): boolean {
    return this.#known.has(cacheKeyOf(name));
  }

  remember(name: TableName, known: Known): void {
    this.#known.set(cacheKeyOf(name), known);
  }

  forget(name: TableName): void {
    this.#known.delete(cacheKeyOf(name));
  }

  /** False if every table is just as it was described. */
  async forgetChanged(someHas: boolean): Promise<boolean> {
    const trusted = [...this.#known.values()].flatMap(({ target, describedAt }) =>
      target && Date.now() - describedAt < TRUSTED_MS ? target : [],
    );
    const changed =
      trusted.length > FEW_TABLES
        ? await outdatedAmong(this.database, trusted).catch(() => undefined)
        : undefined;
    const kept = new Set(
      changed && (changed.size || !someHas) ? trusted.filter((each) => !changed.has(each)) : [],
    );
    const before = this.#known.size;
    for (const [name, { target }] of this.#known) if (!target || !kept.has(target)) this.#known.delete(name);
    this.#bookkeeping = undefined;
    return kept.size === 0 || kept.size < before;
  }

  /** Takes note of what a committed write has recorded. */
  update(written: Target): void {
    for (const [name, known] of this.#known) {
      if (known.target?.columns === written.columns)
        this.#known.set(name, { ...known, target: asRecorded(written) });
    }
  }

  async lookUp(name: TableName, route: Route): Promise<Known> {
    let known = this.#known.get(cacheKeyOf(name)) ?? (await this.#describe(name, route));
    if ((sqlSettings(route.mapping).create || route.mapping.naming) && known.target && !known.isMarked) {
      const target = await this.#asCreated(name, known.target);
      const found = known.found?.columns === known.target.columns ? target : known.found;
      known = { ...known, found, target, isMarked: true };
    }
    if (known.target) this.#known.set(cacheKeyOf(name), known);
    return known;
  }

  /** The target with what `create` has noted of it. Read last, since a note is written before what it is about. */
  async #asCreated(name: TableName, target: Target): Promise<Target> {
    const { database, preview } = this;
    const { columns, truncates = [] } = (await unlessUnreadable(readCreation(database, name))) ?? {};
    let { truncate } = target;
    for (const early of truncates)
      if (!truncate || isBefore(truncate.position, early.position)) truncate = early;
    if (truncate && truncates.length && !preview) {
      await recordTruncate(database, target, truncate);
      await forgetEarlyTruncates(database, name);
    }
    return withNotes({ ...target, truncate }, columns);
  }

  async #describe(name: TableName, route: Route): Promise<Known> {
    const { database, preview } = this;
    // Asked at once, since a cold start waits for them. Before first use there is no bookkeeping to ask.
    const [table, records] = await allEnded([
      describe(database, name),
      recordsFor(database, name, writerOf(route)).catch(() => []),
    ]);
    if (!table) return { hasLedger: false, describedAt: Date.now() };
    const record =
      plainRecordOf(database, table, route, records) ??
      (preview ? await this.#traceIfAny(table, route) : await this.#register(name, table, route));
    const target = record ? asTarget(table, record) : blankTarget(table);
    return { found: target, target, hasLedger: record !== undefined, describedAt: Date.now() };
  }

  async #register(name: TableName, table: Table, route: Route): Promise<TargetRecord | undefined> {
    const { database } = this;
    await this.ensureBookkeeping();
    const lineage = await trace(database, table, route);
    const former = lineage.own && !isRecordOf(lineage.own, table) ? lineage.own.table : undefined;
    // A mapping may have named it with its schema or without.
    for (const old of former ? [former, { name: former.name }] : [])
      await noteColumns(database, name, (await readCreation(database, old)).columns, []);
    const tag = await register(database, table, writerOf(route), lineage);
    return lineage.own ? recordTagged(database, tag) : { tag, filled: new Set(), mayBeCopied: false };
  }

  ensureBookkeeping(): Promise<void> {
    this.#bookkeeping ??= ensureBookkeeping(this.database).catch((error) => {
      this.#bookkeeping = undefined;
      throw error;
    });
    return this.#bookkeeping;
  }

  /** Assumes neither that there is any bookkeeping, nor of which format. */
  async #traceIfAny(table: Table, route: Route): Promise<TargetRecord | undefined> {
    const { database } = this;
    try {
      const format = await formatOf(database);
      const own = format && (await trace(database, table, route, format)).own;
      return own ? await recordTagged(database, own.tag, format) : undefined;
    } catch (error) {
      if (meaningOf(error) !== 'setup' || !this.preview?.onDenied) throw error;
      return void this.preview.onDenied(error as DatabaseFailure);
    }
  }
}

export const cacheKeyOf = (name: TableName) => JSON.stringify(name);

/** Before first use there is no bookkeeping, and a preview may not be allowed to read it. */
export function unlessUnreadable<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error) => {
    if (meaningOf(error) !== 'setup') throw error;
    return undefined;
  });
}
