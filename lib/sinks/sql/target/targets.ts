import { groupBy } from '../../../event/collections.js';
import { SetupError, within } from '../../../event/errors.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import { mapAtOnce } from '../../../event/promises.js';
import type { TableDefinition } from '../../../event/wa-event.js';
import { qualifiedName } from '../../../event/wa-event.js';
import type { Erasures } from '../../../mapping/erasures.js';
import type { Route } from '../../../mapping/route.js';
import { inMapping } from '../../../mapping/route.js';
import { loadHashKey } from '../../../mapping/secrets.js';
import type { Mapping } from '../../../mapping/settings.js';
import { erasuresIn } from '../bookkeeping/erasures.js';
import { noteDefinition, noteEarlyTruncates, readCreation, readDefinition } from '../bookkeeping/notes.js';
import type { Database, Session } from '../database.js';
import { inTransaction } from '../database.js';
import { missingTable } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { meaningOf, retrying } from '../failure.js';
import type { Table, TableName, Target } from '../table.js';
import { Binding, tableNameOf } from './binding.js';
import { sqlSettings } from './columns.js';
import { absentAmong } from './descriptions.js';
import type { Growth } from './growth.js';
import { drafted, grow, growthStatements, isNeeded, planGrowth } from './growth.js';
import { ensureHistoryView } from './history.js';
import { cacheKeyOf, FEW_TABLES, KnownTables, type ReadOnly, unlessUnreadable } from './known-tables.js';
import { withNotes } from './naming.js';
import { withDefinition, withKeyByValues } from './source-schema.js';
import { earlyTruncatesOf, hasRows, keyIsMissing, laterRowsMayShowKey, takesAny } from './unborn.js';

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
  readonly erasures: Erasures;
}

export interface Preview extends ReadOnly {
  hashKeyOf?(mapping: Mapping, found: Table | undefined): Promise<Uint8Array | undefined>;
}

/** A missing table is looked for at every try, so no description that is remembered can be the cause. */
class NoTable extends SetupError {}

const MAX_REREADS = 20;
const TABLES_AT_ONCE = 4;
const CONTENDED_MS = 5 * 60_000;

/** Opens routes' tables, to write to them or, given `preview`, without changing anything. */
export class Targets {
  readonly #known: KnownTables;
  /** By source table. */
  readonly #definitions = new Map<string, TableDefinition | undefined>();
  /** When an ALTER of each table last gave up waiting for its lock. */
  readonly #contendedAt = new Map<string, number>();
  readonly #bindings = memoizeWeakly((_: Mapping) => new Map<string, Binding>());

  constructor(
    readonly database: Database,
    readonly preview?: Preview,
  ) {
    this.#known = new KnownTables(database, preview);
  }

  /** Retries `work`, describing tables again whenever a failure may only mean that one has changed. */
  retrying<T>(work: (timeouts: number) => Promise<T>, deadline?: number): Promise<T> {
    return retrying(async (timeouts) => {
      for (let rereads = 0, isFresh = this.#known.isEmpty; ; rereads++) {
        try {
          return await work(timeouts);
        } catch (error) {
          const meaning = error instanceof SetupError ? 'setup' : meaningOf(error);
          if (error instanceof NoTable || (meaning !== 'setup' && meaning !== 'outdated')) throw error;
          this.#definitions.clear();
          const mayDiffer = await this.#known.forgetChanged(meaning === 'outdated');
          if (rereads >= MAX_REREADS || (meaning === 'setup' && (isFresh || !mayDiffer))) throw error;
          isFresh = true;
        }
      }
    }, deadline);
  }

  /** Takes note of what a committed write has recorded. */
  update(written: Target): void {
    this.#known.update(written);
  }

  /** The routes' tables, in their order. Undefined for a table that `create` cannot make yet. */
  async open(routes: readonly Route[], deadline?: number): Promise<(OpenTarget | undefined)[]> {
    const needsTable = (route: Route) => !sqlSettings(route.mapping).create || takesAny(route);
    const byTable = groupBy(routes.filter(needsTable), (route) => cacheKeyOf(targetNameOf(route)));
    await this.#checkPresent(byTable);
    const opened = new Map<Route, OpenTarget | undefined>();
    await mapAtOnce(byTable.values(), TABLES_AT_ONCE, async (sharing) => {
      // Records that name the key make the table for those that do not.
      const namesKey = ({ mapping, table }: Route) => Number(Boolean(mapping.keyColumns ?? table.key));
      for (const route of sharing.toSorted((a, b) => namesKey(b) - namesKey(a)))
        opened.set(route, await this.#open(route, deadline));
      for (const route of sharing.some((each) => opened.get(each)) ? sharing : [])
        if (!opened.get(route)) opened.set(route, await this.#open(route, deadline));
    });
    return routes.map((route) => opened.get(route));
  }

  /** Names a missing table before all the others are described. */
  async #checkPresent(byTable: ReadonlyMap<string, Route[]>): Promise<void> {
    const unknown = [...byTable.values()].flatMap(([route]) =>
      route && !this.#known.has(targetNameOf(route)) && !sqlSettings(route.mapping).create ? route : [],
    );
    const names = unknown.map(targetNameOf);
    const [absent] = names.length > FEW_TABLES ? await absentAmong(this.database, names) : [];
    if (absent) await this.#open(unknown[names.indexOf(absent)] as Route);
  }

  async #open(route: Route, deadline?: number): Promise<OpenTarget | undefined> {
    const { mapping } = route;
    const locate = () => inMapping(mapping, () => this.locate(route, deadline));
    let located = await locate();
    const truncates = !located.target && sqlSettings(mapping).create ? earlyTruncatesOf(route) : [];
    if (truncates.length) {
      await this.#known.ensureBookkeeping();
      await noteEarlyTruncates(this.database, located.name, truncates);
      // Another writer may have made the table, and read its notes, meanwhile.
      located = await locate();
    }
    const { name, found, target } = located;
    if (!found && !sqlSettings(mapping).create)
      throw new NoTable(within(`mapping "${mapping.name}"`, missingTable(name, 'set sql.create: true, ')));
    return target && inMapping(mapping, () => this.bind(located, target));
  }

  /** A preview drafts a missing table even without `create`, to show what the user must make. */
  async locate(route: Route, deadline?: number): Promise<LocatedTarget> {
    const { database, preview } = this;
    const { create } = sqlSettings(route.mapping);
    const name = targetNameOf(route);
    let known = await this.#known.lookUp(name, route);
    const mayGrow = route.events.length > 0 && (create || (preview && !known.found));
    if (!mayGrow || (create && !known.target && !hasRows(route)))
      return { route, name, ...known, ddl: [], refused: new Map() };

    const defined = await this.#withDefinition(route);
    const described = known.target ? defined : withKeyByValues(defined);
    const plan = (table?: Table) => planGrowth(database, described, table);
    let growth = plan(known.target);
    let ddl: string[] = [];
    if (growth.lacksKey) {
      if (create && (preview || !laterRowsMayShowKey(described))) throw keyIsMissing(name);
    } else if (isNeeded(growth) && preview) {
      ddl = await growthStatements(database, name, known.target, growth);
      known = { ...known, target: drafted(dialectOf(database), known.target ?? name, growth) };
      this.#known.remember(name, known);
    } else if (isNeeded(growth)) {
      await this.#grow(name, plan, deadline);
      known = await this.#known.lookUp(name, route);
      growth = plan(known.target);
    }
    // Rows that are to wait for their table are listed there.
    if (!known.target && !preview) await this.#known.ensureBookkeeping();
    return { route, name, ...known, ddl, refused: growth.refused };
  }

  /** Keeps a source table's key and types for when its rows come, which may be to another handler. */
  async define(definition: TableDefinition): Promise<void> {
    await this.#known.ensureBookkeeping();
    await inTransaction(this.database, (session) => noteDefinition(session, definition));
    this.#definitions.set(qualifiedName(definition.table), definition);
  }

  async #withDefinition(route: Route): Promise<Route> {
    const { table, events } = route;
    if (table.key) return route;
    const source = qualifiedName(table);
    let definition = events.at(-1)?.fields.definition ?? this.#definitions.get(source);
    // Until the table is made, another shard may bring one at any time.
    if (!definition && !(this.#definitions.has(source) && this.#known.has(targetNameOf(route)))) {
      definition = await unlessUnreadable(readDefinition(this.database, table));
      this.#definitions.set(source, definition);
    }
    return withDefinition(route, definition);
  }

  async #grow(name: TableName, plan: (table?: Table) => Growth, deadline?: number): Promise<void> {
    const cacheKey = cacheKeyOf(name);
    const isContended = Date.now() - (this.#contendedAt.get(cacheKey) ?? 0) < CONTENDED_MS;
    const planAnew = async (table: Table | undefined, session: Session) => {
      const growth = plan(table && withNotes(table, (await readCreation(session, name)).columns));
      return growth.lacksKey ? undefined : growth;
    };
    await this.#known.ensureBookkeeping();
    this.#known.forget(name);
    await grow(this.database, name, planAnew, { deadline, isContended }).catch((error) => {
      if (meaningOf(error) === 'conflict' && !isContended) this.#contendedAt.set(cacheKey, Date.now());
      throw error;
    });
  }

  /** A binding is kept for as long as its mapping and its table stay the same. */
  async bind(located: LocatedTarget, target: Target): Promise<OpenTarget> {
    const { route } = located;
    const { mapping, table } = route;
    const source = JSON.stringify([qualifiedName(table), table.key]);
    let binding = this.#bindings(mapping).get(source);
    if (binding?.target.columns !== target.columns) {
      const hashKey = await (this.preview?.hashKeyOf?.(mapping, located.found) ?? loadHashKey(mapping));
      const { mode, historyView } = sqlSettings(mapping);
      const needsKey = mode === 'replicate' ? !target.key : historyView !== undefined;
      const { events } = needsKey && !mapping.keyColumns ? await this.#withDefinition(route) : route;
      binding = new Binding(mapping, target, events, dialectOf(this.database), hashKey);
      if (!this.preview) await ensureHistoryView(this.database, binding, table);
      this.#bindings(mapping).set(source, binding);
    }
    return { ...located, target, binding, erasures: await erasuresIn(this.database, target.erasureCount) };
  }
}

export function targetNameOf({ mapping, table }: Pick<Route, 'mapping' | 'table'>): TableName {
  return tableNameOf(sqlSettings(mapping).table, table);
}
