import { memoize } from '../../event/memoize.js';
import { fold } from '../../mapping/names.js';
import { namedTable } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Problem } from '../../pipeline/quarantine.js';
import { lastWrites } from '../../sinks/sql/bookkeeping/last-writes.js';
import { parseTableName, type TableName } from '../../sinks/sql/table.js';
import { tableNameOf } from '../../sinks/sql/target/binding.js';
import { reading } from '../destinations.js';
import type { Locations } from '../locations.js';
import { listEntries } from '../quarantine/entries.js';

type TableStatus = ReturnType<typeof statusOf>;

const instant = (seconds: number) =>
  seconds ? new Date(seconds * 1000).toISOString().replace('.000', '') : null;

/** `table` is a target or, where quarantined records cannot be tied to one, their source. */
function statusOf(sink: string, table: string, { writtenAt = 0, committedAt = 0 } = {}) {
  return {
    sink,
    table,
    /** When the source made the last change that was written, in ISO 8601. */
    lastChange: instant(committedAt),
    lastWrite: instant(writtenAt),
    /** How long that change took to be written. */
    lagSeconds: writtenAt && committedAt ? Math.max(writtenAt - committedAt, 0) : null,
    quarantined: 0,
    waiting: 0,
  };
}

/** Joins each target's last write to the records that are in quarantine for it. */
export async function tableStatuses(locations: Locations, mappings: readonly Mapping[]) {
  const writes = locations.db === undefined ? [] : await reading(locations.db, lastWrites);
  const targets = writes.map((write) => statusOf('sql', write.table, write));
  const others = new Map<string, TableStatus>();
  const rowFor = memoize((_key, sink: string, problem: Problem) => {
    const target = sink === 'sql' ? targetOf(problem, targets, mappings) : undefined;
    const table = problem.table ?? '(unreadable records)';
    const row = target ?? others.get(`${sink} ${table}`) ?? statusOf(sink, table);
    if (!target) others.set(`${sink} ${table}`, row);
    return row;
  });

  for await (const { sink, problems } of listEntries(locations)) {
    const rows = new Map<TableStatus, boolean | undefined>();
    for (const problem of problems) {
      const key = JSON.stringify([sink, problem.table, problem.mapping]);
      rows.set(rowFor(key, sink, problem), problem.waiting);
    }
    for (const [row, waiting] of rows) row[waiting ? 'waiting' : 'quarantined']++;
  }
  return [...targets, ...others.values()];
}

/** The mapping names the target. Without it, the one target named like the mapping or the source will do. */
function targetOf(
  { table: source, mapping: name }: Problem,
  targets: readonly TableStatus[],
  mappings: readonly Mapping[],
): TableStatus | undefined {
  if (source === undefined) return undefined;
  const table = namedTable({ source });
  const template = mappings.find((mapping) => mapping.name === name)?.sql?.table;
  const wanted: TableName[] = template
    ? [tableNameOf(template, table)]
    : [{ name: name?.replaceAll('-', '_') ?? '' }, { name: table.name }];
  for (const { schema, name } of wanted) {
    const [first, second] = targets.filter((target) => {
      const held = parseTableName(target.table);
      return fold(held.name) === fold(name) && (!schema || fold(held.schema ?? '') === fold(schema));
    });
    if (first && !second) return first;
  }
  return undefined;
}
