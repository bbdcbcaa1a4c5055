import { randomBytes } from 'node:crypto';
import type { Route } from '../../sinks/sink.js';
import type { Session } from '../../sinks/sql/database.js';
import { describe } from '../../sinks/sql/describe.js';
import { inspectorOf } from '../../sinks/sql/inspect/inspector.js';
import type { Table, TableName } from '../../sinks/sql/table.js';
import { growthStatements, planGrowth } from '../../sinks/sql/target/growth.js';
import { sqlSettings, tableNameOf } from '../../sinks/sql/target/own-columns.js';

/** Stands in for a mapping's hash key where no real token is needed. */
export const STAND_IN_KEY = randomBytes(32);

/** A route's table as it would be once its DDL had run. */
export interface Draft {
  readonly route: Route;
  readonly name: TableName;
  /** As the database has it now. */
  readonly found?: Table;
  /** Undefined when there is no such table, and the events tell nothing of its columns. */
  readonly table?: Table;
  /** The table is missing, and only its own primary key could say what identifies a row. */
  readonly isKeyless?: boolean;
  readonly ddl: readonly string[];
  /** Source columns that cannot become columns, and why. */
  readonly refused: ReadonlyMap<string, string>;
}

/** Drafts routes in turn, so that those which share a table see each other's columns. */
export class Drafter {
  readonly #known = new Map<string, Pick<Draft, 'found' | 'table'>>();

  constructor(readonly session: Session) {}

  /** A missing table is drafted even without `create`, to show what the user must make. */
  async draft(route: Route): Promise<Draft> {
    const { session } = this;
    const settings = sqlSettings(route.mapping);
    const name = tableNameOf(settings.table, route.table);
    const cacheKey = JSON.stringify(name);
    const known = this.#known.get(cacheKey);
    const found = known ? known.found : await describe(session, name);
    let table = known?.table ?? found;
    let ddl: string[] = [];
    let refused: Draft['refused'] = new Map();
    const plan = route.events.length && (settings.create || !found) && planGrowth(session, route, table);
    if (plan && !table && !settings.create && settings.mode === 'replicate' && !plan.key.length) {
      return { route, name, ddl, refused, isKeyless: true };
    }
    if (plan) {
      ddl = await growthStatements(session, route, name, table, plan);
      refused = plan.refused;
      if (ddl.length) {
        const base = table ?? blankTable(name, plan.key);
        const { drafted } = inspectorOf(session);
        const held = base.columns.map((column) => ({
          ...column,
          type: plan.widened.find((each) => each.column === column)?.type ?? column.type,
        }));
        table = { ...base, columns: [...held, ...plan.added.map(drafted)] };
      }
    }
    this.#known.set(cacheKey, { found, table });
    return { route, name, found, table, ddl, refused };
  }
}

function blankTable({ schema = '', name }: TableName, key: readonly string[]): Table {
  const keys = key.length ? { key, uniques: [key] } : { uniques: [] };
  return {
    schema,
    name,
    ...keys,
    columns: [],
    foreignKeys: [],
    checks: [],
    referenced: false,
    hasTriggers: false,
    fingerprint: '',
  };
}
