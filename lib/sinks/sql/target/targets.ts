import type { Route } from '../../sink.js';
import { ensureBookkeeping } from '../bookkeeping/tables.js';
import type { Database } from '../database.js';
import { describe, missingTable, openTarget, type Recall, recallTargets } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { raw } from '../statement.js';
import type { Table, TableName, Target } from '../table.js';
import { growthStatements, planGrowth } from './growth.js';
import { sqlSettings, tableNameOf } from './own-columns.js';

export interface Opened {
  readonly target: Target;
  /** Source columns that `create` could not add, and why. */
  readonly refused: ReadonlyMap<string, string>;
}

const NONE: ReadonlyMap<string, string> = new Map();

/** Remembers each target's description. Every write checks it, so it is never trusted for long. */
export class Targets {
  readonly #byName = new Map<string, Target>();
  #bookkeeping: Promise<void> | undefined;

  constructor(readonly database: Database) {}

  get isEmpty(): boolean {
    return this.#byName.size === 0 && !this.#bookkeeping;
  }

  forget(): void {
    this.#byName.clear();
    this.#bookkeeping = undefined;
  }

  /** Takes note of what a committed write has recorded. */
  update(written: Target): void {
    for (const [name, { tag, columns }] of this.#byName) {
      if (tag === written.tag && columns === written.columns)
        this.#byName.set(name, { ...written, newlyFilled: [] });
    }
  }

  prepare(): Promise<void> {
    this.#bookkeeping ??= ensureBookkeeping(this.database).catch((error) => {
      this.#bookkeeping = undefined;
      throw error;
    });
    return this.#bookkeeping;
  }

  /** Undefined when the table is yet to be created and these events tell nothing of its columns. */
  async open(route: Route): Promise<Opened | undefined> {
    const settings = sqlSettings(route.mapping);
    const name = tableNameOf(settings.table, route.table);
    const cacheKey = JSON.stringify(name);
    const cached = this.#byName.get(cacheKey);
    // Asked at once, since a cold start waits for them. Before first use there is no bookkeeping to ask.
    let [table, recall]: [Table | undefined, Recall?] = cached
      ? [cached]
      : await Promise.all([
          describe(this.database, name),
          recallTargets(this.database, name).catch(() => undefined),
        ]);
    let plan = settings.create ? planGrowth(this.database, route, table) : undefined;
    if (plan?.added.length || plan?.widened.length) {
      table = await this.#grow(route, name);
      plan = planGrowth(this.database, route, table);
    }
    if (!table && !plan) throw missingTable(name, 'set sql.create: true, ');
    if (!table) return undefined;
    const target = cached && table === cached ? cached : (recall?.(table) ?? (await this.#register(table)));
    this.#byName.set(cacheKey, target);
    return { target, refused: plan?.refused ?? NONE };
  }

  async #register(table: Table): Promise<Target> {
    await this.prepare();
    return openTarget(this.database, table);
  }

  /** Another handler may have done some of it, so the table is read again under the lock. */
  #grow(route: Route, name: TableName): Promise<Table | undefined> {
    return dialectOf(this.database).exclusively(this.database, async (session) => {
      const statements = await growthStatements(session, route, name, await describe(session, name));
      for (const statement of statements) await session.query(raw(statement));
      return describe(session, name);
    });
  }
}
