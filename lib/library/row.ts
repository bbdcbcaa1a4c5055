import type { Schema } from '../event/schema.js';
import { type Struct, setField, type Value } from '../event/value.js';
import { columnIndex } from '../files/infer.js';

/** One row of a `DataStream`. */
export class Row {
  constructor(
    readonly schema: Schema,
    /** In the schema's order. */
    readonly values: readonly Value[],
  ) {}

  /** Throws for a name that the schema lacks, so that a misspelling is not taken for null. */
  get(name: string): Value {
    return this.values[columnIndex(this.schema.columns, name)] ?? null;
  }

  toObject(): Struct {
    const struct: Record<string, Value> = {};
    this.schema.columns.forEach(({ name }, index) => {
      setField(struct, name, this.values[index] ?? null);
    });
    return struct;
  }
}
