import { SetupError } from '../../../event/errors.js';
import type { Column } from '../../../event/schema.js';
import { fold, matchName } from '../../../mapping/names.js';
import { proposeSchema } from '../../../mapping/propose.js';
import type { Route } from '../../sink.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { alterStatement, createStatements, type Growth, widerType } from '../evolve.js';
import type { Table, TableName } from '../table.js';
import { ownColumns, sqlSettings } from './own-columns.js';

/** What `create: true` must do to a table before a route's events fit it. */
export interface GrowthPlan extends Growth {
  readonly key: readonly string[];
  /** Source columns that cannot become columns, and why. */
  readonly refused: ReadonlyMap<string, string>;
}

export function planGrowth(
  session: Pick<Session, 'engine'>,
  { mapping, events }: Route,
  table: Table | undefined,
): GrowthPlan {
  const dialect = dialectOf(session);
  const settings = sqlSettings(mapping);
  const own = ownColumns(settings);
  const proposal = proposeSchema(mapping, events);
  const wanted = [...proposal.columns.filter(({ name }) => !own.some((each) => each.name === name)), ...own];
  const wantedNames = new Set(wanted.map((column) => column.name));
  const held = new Map(table?.columns.map((column) => [column.name, column]));
  // A column that another source column names exactly is not free to match loosely.
  const loose = new Map(
    [...held].filter(([name]) => !wantedNames.has(name)).map(([name, column]) => [fold(name), column]),
  );
  const taken = new Set([...held.keys()].map((name) => name.toLowerCase()));

  const added: Column[] = [];
  const widened: Growth['widened'][number][] = [];
  const refused = new Map<string, string>();
  for (const { name, type } of wanted) {
    const column = held.get(name) ?? loose.get(fold(name));
    if (column) {
      const wider = widerType(column.type, type);
      if (wider && dialect.widen(column, '')) widened.push({ column, type: wider });
      continue;
    }
    const problem =
      dialect.nameProblem(name) ??
      (session.engine === 'mysql' && taken.has(name.toLowerCase())
        ? 'MySQL cannot tell it from a column in another case'
        : undefined) ??
      (held.size + added.length >= settings.maxColumns
        ? `the table has reached sql.maxColumns (${settings.maxColumns})`
        : undefined);
    if (!problem) {
      added.push({ name, type });
      taken.add(name.toLowerCase());
    } else if (Object.hasOwn(mapping.columns ?? {}, name) || own.some((each) => each.name === name)) {
      throw new SetupError(`cannot add the column "${name}": ${problem}`, 'change the mapping');
    } else
      refused.set(
        name,
        `cannot add the column "${name}": ${problem}; rename it under columns, or exclude it`,
      );
  }
  const key = settings.mode === 'log' ? [] : (mapping.keyColumns ?? proposal.key ?? []);
  return { added, widened, refused, key };
}

/** The DDL that carries out a plan. None when the table needs no change, or nothing is known of it yet. */
export async function growthStatements(
  session: Session,
  route: Route,
  name: TableName,
  table: Table | undefined,
  plan = planGrowth(session, route, table),
): Promise<string[]> {
  if (!plan.added.length && !plan.widened.length) return [];
  if (table) return [await alterStatement(session, table, plan)];
  const names = plan.added.map((column) => column.name);
  const key = plan.key.map((column) => matchName(column, names));
  if (sqlSettings(route.mapping).mode === 'replicate' && (!key.length || key.includes(undefined))) {
    throw new SetupError(
      `cannot create "${name.name}" without its key`,
      'set keyColumns to columns that the records hold',
    );
  }
  return createStatements(session, name, plan.added, key as string[]);
}
