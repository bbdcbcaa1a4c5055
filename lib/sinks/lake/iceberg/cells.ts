import { Decimal } from '../../../event/decimal.js';
import { toText } from '../../../event/json.js';
import type { Type } from '../../../event/schema.js';
import { Temporal } from '../../../event/temporal.js';
import { field, type Struct, type Value } from '../../../event/value.js';

/** Turns a column's values into the text cells that a reduction takes, and back, losing nothing. */
export interface Codec {
  toCell(value: Value | undefined): string | null;
  toValue(cell: string | null | undefined): Value;
}

function codec<T>(toCell: (value: T) => string, toValue: (cell: string) => Value): Codec {
  return {
    toCell: (value) => (value === null || value === undefined ? null : toCell(value as T)),
    toValue: (cell) => (cell === null || cell === undefined ? null : toValue(cell)),
  };
}

export function codecOf(type: Type): Codec {
  switch (type.kind) {
    case 'boolean':
      return codec(String, (cell) => cell === 'true');
    case 'int':
    case 'float':
    case 'double':
      return codec((value) => (Object.is(value, -0) ? '-0' : String(value)), Number);
    case 'long':
      return codec(String, BigInt);
    case 'decimal':
      return codec(toText, (cell) => new Decimal(cell));
    case 'binary':
      return codec(toText, (cell) => Buffer.from(cell, 'base64'));
    case 'date':
    case 'datetime':
    case 'timestamp':
      return codec(
        ({ seconds, nanos }: Temporal) => `${seconds} ${nanos}`,
        (cell) => new Temporal(type.kind, Number.parseInt(cell, 10), Number(cell.slice(cell.indexOf(' ')))),
      );
    case 'list': {
      const { toCell, toValue } = codecOf(type.of);
      return codec(
        (items: Value[]) => JSON.stringify(items.map(toCell)),
        (cell) => JSON.parse(cell).map(toValue),
      );
    }
    case 'struct': {
      const fields = type.fields.map(({ name, type }) => ({ name, ...codecOf(type) }));
      const structOf = (cells: string[]) =>
        Object.fromEntries(fields.map(({ name, toValue }, at) => [name, toValue(cells[at])]));
      return codec(
        (struct: Struct) => JSON.stringify(fields.map(({ name, toCell }) => toCell(field(struct, name)))),
        (cell) => structOf(JSON.parse(cell)),
      );
    }
    default:
      return codec(toText, (cell) => cell);
  }
}
