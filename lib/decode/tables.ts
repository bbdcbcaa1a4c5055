import { BadRecord, located } from '../event/errors.js';
import type { Type } from '../event/schema.js';
import { type Struct, setField, type Value } from '../event/value.js';
import type { Format, SourceTable } from '../event/wa-event.js';
import { Cache } from './cache.js';
import { type Field, textOf } from './fields.js';

/** A declared column: its type, and how to make its wire value exact. */
export interface WireType {
  readonly type: Type;
  readonly read?: (value: Exclude<Value, null>) => Value;
}

let shapes = 0;

/** The declared columns of a table, interpreted once. */
export class Shape {
  readonly id = ++shapes;
  readonly types: ReadonlyMap<string, Type>;
  readonly #readers: [string, NonNullable<WireType['read']>][];

  constructor(columns: readonly (readonly [string, WireType])[]) {
    this.types = new Map(columns.map(([name, { type }]) => [name, type]));
    this.#readers = [...new Map(columns)].flatMap(([name, { read }]) => (read ? [[name, read]] : []));
  }

  /** Makes a freshly parsed row exact, in place. */
  read(row: Struct): Struct {
    for (const [name, read] of this.#readers) {
      if (!Object.hasOwn(row, name) || row[name] === null) continue;
      try {
        setField(row, name, read(row[name] as Exclude<Value, null>));
      } catch (error) {
        throw located(`column ${JSON.stringify(name)}`, error);
      }
    }
    return row;
  }
}

interface Traits {
  readonly key?: readonly string[];
  readonly shape?: Shape;
  readonly positional?: boolean;
}

const tables = new Cache<SourceTable>();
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
  const { key, shape, positional } = traits;
  const isLatest = latest?.format === format && latest.name === name && latest.schema === schema;
  if (
    isLatest &&
    latest?.types === shape?.types &&
    latest?.positional === positional &&
    isSameKey(latest?.key, key)
  )
    return latest as SourceTable;
  const kind = `${format.name} ${shape?.id ?? positional} ${key ? JSON.stringify(key) : ''}`;
  latest = tables.get(`${kind} ${schema?.length} ${schema}${name}`, () => ({
    format,
    schema,
    name,
    key,
    types: shape?.types,
    positional,
  }));
  return latest;
}

/** The schema and table of `table`, `schema.table` or `catalog.schema.table`. */
export function splitName(qualified: Field): [schema: string | undefined, table: string | undefined] {
  const parts = textOf(qualified)?.split('.') ?? [];
  return [parts.at(-2), parts.at(-1)];
}

function isSameKey(a: readonly string[] = [], b: readonly string[] = []): boolean {
  return a.length === b.length && a.every((name, place) => name === b[place]);
}
