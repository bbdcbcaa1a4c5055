import { parseJson, toText } from '../event/json.js';
import { listing, orderedStruct } from '../event/key-order.js';
import type { Schema } from '../event/schema.js';
import { isList, isStruct, Json, setField, type Value } from '../event/value.js';
import { columnIndex } from '../files/infer.js';
import type { Cell, ColumnName, Untyped } from './typing.js';

/** One row of a `DataStream`. `R` gives its columns' names and types, where they are known. */
export class Row<R = Untyped> {
  constructor(
    readonly schema: Schema,
    /** In the schema's order. */
    readonly values: readonly Value[],
  ) {}

  /** Throws for a name that the schema lacks, so that a misspelling is not taken for null. */
  get<K extends string>(name: ColumnName<R, K>): Cell<R, K> {
    return (this.values[columnIndex(this.schema.columns, name)] ?? null) as Cell<R, K>;
  }

  toObject(): R {
    const struct: Record<string, Value> = {};
    const names = this.schema.columns.map(({ name }, index) => {
      setField(struct, name, this.values[index] ?? null);
      return name;
    });
    return listing(struct, names) as R;
  }

  /** For `JSON.stringify`. What a double cannot hold becomes text, so that no digit is lost. */
  toJSON(): unknown {
    return plain(this.toObject() as Value);
  }
}

function plain(value: Value): Value {
  if (value instanceof Json) return plain(parseJson(value.text));
  if (isList(value)) return value.map(plain);
  if (isStruct(value)) return orderedStruct(Object.entries(value).map(([name, each]) => [name, plain(each)]));
  return value === null || typeof value === 'boolean' || Number.isFinite(value) ? value : toText(value);
}
