import { SetupError } from '../../../event/errors.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import { qualifiedName } from '../../../event/wa-event.js';
import type { Route } from '../../../mapping/route.js';
import { inMapping } from '../../../mapping/route.js';
import { loadHashKey } from '../../../mapping/secrets.js';
import type { Mapping } from '../../../mapping/settings.js';
import { ensureBookkeeping } from '../bookkeeping/tables.js';
import type { Database, DatabaseFailure } from '../database.js';
import {
  blankTarget,
  describe,
  missingTable,
  type Recall,
  recallIfAny,
  recallTargets,
  registerTarget,
} from '../describe.js';
import { dialectOf } from '../dialects.js';
import { meaningOf, retrying } from '../failure.js';
import type { Table, TableName, Target } from '../table.js';
import { asRecorded } from '../table.js';
import { Binding, tableNameOf } from './binding.js';
import { sqlSettings } from './columns.js';
import type { Growth } from './growth.js';
import { drafted, grow, growthStatements, isNeeded, planGrowth } from './growth.js';
import { ensureHistoryView } from './history.js';

/** A route's table. In a preview, `target` is drafted: it stands as it would once `ddl` had run. */
export interface LocatedTarget {
  readonly route: Route;
  readonly name: TableName;
  /** As the database has it now. */
  readonly found?: Target;
  /** Undefined when there is no such table, and the events do not show how to make one. */
  readonly target?: Target;
  /** The bookkeeping knows the table. */
  readonly hasLedger: boolean;
  readonly ddl: readonly string[];
  readonly refused: Growth['refused'];
}

export interface OpenTarget extends LocatedTarget {
  readonly target: Target;
  readonly binding: Binding;
}

export interface Preview {
  /** Hears that the bookkeeping cannot be read, and so is taken to be empty. By default that is an error. */
  onDenied?(failure: DatabaseFailure): void;
  hashKeyOf?(mapping: Mapping, found: Table | undefined): Promise<Uint8Array | undefined>;
}

type Known = Pick<LocatedTarget, 'found' | 'target' | 'hasLedger'>;

const MAX_REREADS = 20;

/**
 * Opens routes' tables, to write to them or, given `preview`, without changing anything. It remembers
 * each description, which is safe because every write checks that it still holds.
 */
export class Targets {
  readonly #known = new Map<string, Known>();
  readonly #bindings = memoizeWeakly((_: Mapping) => new Map<string, Binding>());
  #bookkeeping: Promise<void> | undefined;

  constructor(
    readonly database: Database,
    readonly preview?: Preview,
  ) {}

  /** Retries `work`, describing the tables again whenever a failure may only mean that one has changed. */
  retrying<T>(work: (timeouts: number) => Promise<T>, deadline?: number): Promise<T> {
    return retrying(async (timeouts) => {
      for (let rereads = 0; ; rereads++) {
        const wasWarm = this.#known.size > 0 || this.#bookkeeping;
        try {
          return await work(timeouts);
        } catch (error) {
          const meaning = error instanceof SetupError ? 'setup' : meaningOf(error);
          if (meaning !== 'setup' && meaning !== 'outdated') throw error;
          this.#known.clear();
          this.#bookkeeping = undefined;
          if (rereads >= MAX_REREADS || (meaning === 'setup' && !wasWarm)) throw error;
        }
      }
    }, deadline);
  }

  /** Takes note of what a committed write has recorded. */
  update(written: Target): void {
    for (const [name, known] of this.#known) {
      if (known.target?.columns === written.columns)
        this.#known.set(name, { ...known, target: asRecorded(written) });
    }
  }

  /** Undefined when the table is yet to be created and these events tell nothing of its columns. */
  open(route: Route): Promise<OpenTarget | undefined> {
    return inMapping(route.mapping, async () => {
      const located = await this.locate(route);
      if (!located.found && !sqlSettings(route.mapping).create)
        throw missingTable(located.name, 'set sql.create: true, ');
      return located.target && this.bind(located, located.target);
    });
  }

  /** A preview drafts a missing table even without `create`, to show what the user must make. */
  async locate(route: Route): Promise<LocatedTarget> {
    const { database, preview } = this;
    const { table: template, create } = sqlSettings(route.mapping);
    const name = tableNameOf(template, route.table);
    const cacheKey = JSON.stringify(name);
    let known = this.#known.get(cacheKey) ?? (await this.#describe(name));
    const mayGrow = route.events.length > 0 && (create || (preview && !known.found));
    let growth = mayGrow ? planGrowth(database, route, known.target) : undefined;
    let ddl: string[] = [];
    if (growth && !preview && isNeeded(growth)) {
      await grow(database, name, (table) => planGrowth(database, route, table));
      known = await this.#describe(name);
      growth = planGrowth(database, route, known.target);
    } else if (growth && isNeeded(growth) && (create || known.target || !growth.lacksKey)) {
      ddl = await growthStatements(database, name, known.target, growth);
      known = { ...known, target: drafted(dialectOf(database), known.target ?? name, growth) };
    }
    if (known.target) this.#known.set(cacheKey, known);
    return { route, name, ...known, ddl, refused: growth?.refused ?? new Map() };
  }

  /** A binding is kept for as long as its mapping and its table stay the same. */
  async bind(located: LocatedTarget, target: Target): Promise<OpenTarget> {
    const { mapping, table, events } = located.route;
    const source = JSON.stringify([qualifiedName(table), table.key]);
    let binding = this.#bindings(mapping).get(source);
    if (binding?.target.columns !== target.columns) {
      const hashKey = await (this.preview?.hashKeyOf?.(mapping, located.found) ?? loadHashKey(mapping));
      binding = new Binding(mapping, target, events, dialectOf(this.database), hashKey);
      if (!this.preview) await ensureHistoryView(this.database, binding, table);
      this.#bindings(mapping).set(source, binding);
    }
    return { ...located, target, binding };
  }

  async #describe(name: TableName): Promise<Known> {
    const { database, preview } = this;
    // Asked at once, since a cold start waits for them. Before first use there is no bookkeeping to ask.
    const [table, recall] = await Promise.all([
      describe(database, name),
      preview ? this.#recallIfAny(name) : recallTargets(database, name).catch(() => undefined),
    ]);
    if (!table) return { hasLedger: false };
    const target = recall?.(table);
    if (target || preview) return opened(target ?? blankTarget(table), Boolean(target));
    this.#bookkeeping ??= ensureBookkeeping(database).catch((error) => {
      this.#bookkeeping = undefined;
      throw error;
    });
    await this.#bookkeeping;
    return opened(await registerTarget(database, table));
  }

  async #recallIfAny(name: TableName): Promise<Recall | undefined> {
    try {
      return await recallIfAny(this.database, name);
    } catch (error) {
      if (meaningOf(error) !== 'setup' || !this.preview?.onDenied) throw error;
      return void this.preview.onDenied(error as DatabaseFailure);
    }
  }
}

function opened(target: Target, hasLedger = true): Known {
  return { found: target, target, hasLedger };
}
