import { BadRecord } from '../event/errors.js';
import { memoize, memoizeWeakly } from '../event/memoize.js';
import type { Format, SourceTable } from '../event/wa-event.js';
import { type Field, textOf } from './fields.js';
import type { RowType } from './rows.js';

interface Traits {
  readonly key?: readonly string[];
  readonly rowType?: RowType;
  readonly positional?: boolean;
}

const interned = memoizeWeakly((_: Format) => memoize((_key, table: SourceTable) => table));
// Neighbouring records mostly come from one table.
let latest: SourceTable | undefined;

/** The same object for the same table, so that events are cheap to group. */
export function tableOf(
  format: Format,
  schemaName: Field,
  tableName: Field,
  traits: Traits = {},
): SourceTable {
  const schema = textOf(schemaName);
  const name = textOf(tableName);
  if (!name) throw new BadRecord(`the ${format.name} message names no table`, 'have the producer include it');
  const { key, rowType, positional } = traits;
  const types = rowType?.types;
  if (latest?.format === format && latest.name === name && latest.schema === schema) {
    if (latest.types === types && latest.positional === positional && isSameKey(latest.key, key))
      return latest;
  }
  const kind = `${rowType?.id ?? positional} ${key ? JSON.stringify(key) : ''}`;
  const table = { format, schema, name, key, types, positional };
  latest = interned(format)(`${kind} ${schema?.length} ${schema}${name}`, table);
  return latest;
}

/** The schema and table of `table`, `schema.table` or `catalog.schema.table`. */
export function splitName(qualified: Field): [schema: string | undefined, table: string | undefined] {
  const parts = textOf(qualified)?.split('.') ?? [];
  return [parts.at(-2), parts.at(-1)];
}

function isSameKey(a: readonly string[] = [], b: readonly string[] = []): boolean {
  return a.length === b.length && a.every((name, index) => name === b[index]);
}
