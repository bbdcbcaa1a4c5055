import { fold } from '../../mapping/names.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Problem } from '../../pipeline/quarantine.js';
import { type LastWrite, lastWrites } from '../../sinks/sql/read/rows.js';
import { parseTableName, type TableName } from '../../sinks/sql/table.js';
import { tableNameOf } from '../../sinks/sql/target/binding.js';
import { reading } from '../destinations.js';
import { namedTable } from '../doctor/mappings.js';
import type { Locations } from '../locations.js';
import { listEntries } from '../quarantine/entries.js';

export interface TableStatus {
  readonly sink: string;
  /** A target. Where quarantined records cannot be tied to one, their source. */
  readonly table: string;
  /** When the source made the last change that was written, in ISO 8601. */
  readonly lastChange: string | null;
  readonly lastWrite: string | null;
  /** How long that change took to be written. */
  readonly lagSeconds: number | null;
  quarantined: number;
  waiting: number;
}

const instant = (seconds: number) =>
  seconds ? new Date(seconds * 1000).toISOString().replace('.000', '') : null;

function statusOf(
  sink: string,
  { table, writtenAt = 0, committedAt = 0 }: Partial<LastWrite> & { table: string },
): TableStatus {
  const lagSeconds = writtenAt && committedAt ? Math.max(writtenAt - committedAt, 0) : null;
  return {
    sink,
    table,
    lastChange: instant(committedAt),
    lastWrite: instant(writtenAt),
    lagSeconds,
    quarantined: 0,
    waiting: 0,
  };
}

/** Joins each target's last write to the records that are in quarantine for it. */
export async function tableStatuses(
  locations: Locations,
  mappings: readonly Mapping[],
): Promise<TableStatus[]> {
  const writes = locations.db === undefined ? [] : await reading(locations.db, lastWrites);
  const targets = writes.map((write) => statusOf('sql', write));
  const others = new Map<string, TableStatus>();
  const found = new Map<string, TableStatus>();

  function rowFor(sink: string, problem: Problem): TableStatus {
    const target = sink === 'sql' ? targetOf(problem, targets, mappings) : undefined;
    const table = problem.table ?? '(unreadable records)';
    const row = target ?? others.get(`${sink} ${table}`) ?? statusOf(sink, { table });
    if (!target) others.set(`${sink} ${table}`, row);
    return row;
  }

  for await (const { sink, problems } of listEntries(locations)) {
    const rows = new Map<TableStatus, boolean | undefined>();
    for (const problem of problems) {
      const cacheKey = JSON.stringify([sink, problem.table, problem.mapping]);
      const row = found.get(cacheKey) ?? rowFor(sink, problem);
      found.set(cacheKey, row);
      rows.set(row, problem.waiting);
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
