import { SetupError } from '../../event/errors.js';
import { qualifiedName, type SourceTable } from '../../event/wa-event.js';
import { inMapping, mappingsFor, rightfulMappings } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Processed, Runner } from '../../pipeline/pipeline.js';
import type { NoticeListener } from '../../sinks/sink.js';
import type { Database } from '../../sinks/sql/database.js';
import { Targets } from '../../sinks/sql/target/targets.js';
import type { TableSource } from '../../sources/source.js';
import { blankRow } from '../../sources/sql-table.js';
import { firstPassSource, firstPassWriter } from './first-pass.js';
import { type LoadOptions, load } from './load.js';
import { loadOrder } from './order.js';

export interface TablesOptions extends Omit<LoadOptions, 'onPage'> {
  readonly runner: Runner;
  readonly database?: Database;
  /** How many rows of each table have been read. It is kept up to date. */
  readonly rows: Record<string, number>;
  readonly onNotice: NoticeListener;
  onPage(results: readonly Processed[], table: string): Promise<void>;
}

/** Loads SQL tables one after another, parents first, and tells of each when there are several. */
export async function loadTables(all: readonly TableSource[], options: TablesOptions): Promise<void> {
  const { runner, database, rows, onNotice } = options;
  const { mappings, sinkNames, pipelines } = runner;
  const isTaken = ({ table }: TableSource, takers: typeof mappingsFor) =>
    sinkNames.some((sink) => takers(table, mappings, sink).length > 0);
  const members = all.filter((member) => isTaken(member, mappingsFor));
  const skipped = all
    .filter((member) => !isTaken(member, rightfulMappings))
    .map(({ table }) => qualifiedName(table));
  if (skipped.length) onNotice({ problem: `Not loaded, since no mapping takes them: ${skipped.join(', ')}` });

  const sql = pipelines.find(({ sink }) => sink.name === 'sql')?.sink;
  let done = 0;
  for (const step of await loadOrder(members, mappings, database)) {
    if ('table' in step) {
      const name = qualifiedName(step.table);
      await load(step, {
        ...options,
        onPage(results) {
          rows[name] = (rows[name] ?? 0) + (results[0]?.summary.records ?? 0);
          return options.onPage(results, name);
        },
      });
      if (database && !rows[name]) await createEmpty(step.table, mappings, database, onNotice);
      const read = `${(rows[name] ?? 0).toLocaleString('en-US')} ${rows[name] === 1 ? 'row' : 'rows'}`;
      if (all.length > 1) onNotice({ problem: `[${++done}/${members.length}] ${name}: ${read}` });
    } else if (sql && database) {
      const names = `${step.members.map(({ table }) => qualifiedName(table)).join(' and ')} (first pass)`;
      await load(firstPassSource(step, onNotice), {
        ...options,
        runner: firstPassWriter(step, mappings, sql, database.engine),
        onPage: (results) => options.onPage(results, names),
      });
    }
  }
}

/** `create` goes by rows, and the catalogue can stand in for them. No row is at stake, so a failure stops nothing. */
async function createEmpty(
  table: SourceTable,
  mappings: readonly Mapping[],
  database: Database,
  onNotice: NoticeListener,
) {
  const targets = new Targets(database);
  for (const mapping of mappingsFor(table, mappings, 'sql').filter(({ sql }) => sql?.create)) {
    const route = { mapping: { ...mapping, where: undefined }, table, events: [blankRow(table)] };
    await inMapping(mapping, () => targets.retrying(() => targets.locate(route))).catch((error) => {
      if (!(error instanceof SetupError)) throw error;
      onNotice(error);
    });
  }
}
