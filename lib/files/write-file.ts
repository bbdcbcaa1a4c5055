import { mapValues } from '../event/collections.js';
import { Decimal } from '../event/decimal.js';
import type { Column, Type } from '../event/schema.js';
import { isList, isStruct, type Value } from '../event/value.js';
import { conform } from './combine.js';
import type { CsvWriteOptions } from './csv/write.js';
import { writeBytes } from './file.js';
import type { FileFormat } from './formats.js';
import { TypeGuess } from './infer.js';
import { leavesOf, OPEN_DECIMAL } from './inferred-scale.js';
import { mapBatches, type RowSet } from './row-set.js';
import { spooled } from './spool.js';

/** Writes the whole file or nothing. */
export function writeFile(
  format: FileFormat,
  location: string,
  rows: RowSet,
  options: CsvWriteOptions,
): Promise<void> {
  const write = (settled: RowSet) => {
    noteWideDecimals(format, settled.schema.columns, options);
    return writeBytes(location, format.write(format.isText ? withSignedZeros(settled) : settled, options));
  };
  const hasOpenScale = rows.schema.columns.some(({ type }) => leavesOf(type).includes(OPEN_DECIMAL));
  return format.maxPrecision && hasOpenScale ? withMeasuredScales(rows, write) : write(rows);
}

/** JavaScript prints -0 as 0. */
function withSignedZeros(rows: RowSet): RowSet {
  const signed = (value: Value): Value => {
    if (isList(value)) return value.map(signed);
    if (isStruct(value)) return mapValues(value, signed);
    return Object.is(value, -0) ? new Decimal('-0.0') : value;
  };
  const leaves = rows.schema.columns.flatMap(({ type }) => leavesOf(type));
  if (!leaves.some(({ kind }) => kind === 'float' || kind === 'double')) return rows;
  return { ...rows, batches: mapBatches(rows.batches, (batch) => batch.map((cells) => cells.map(signed))) };
}

function withMeasuredScales(
  { schema, batches }: RowSet,
  write: (rows: RowSet) => Promise<void>,
): Promise<void> {
  const guesses = schema.columns.map(() => new TypeGuess());
  const open = [...schema.columns.keys()].filter((at) =>
    leavesOf((schema.columns[at] as Column).type).includes(OPEN_DECIMAL),
  );
  const measured = mapBatches(batches, (batch) => {
    for (const at of open) for (const cells of batch) guesses[at]?.seeValue(cells[at] ?? null);
    return batch;
  });
  return spooled({ schema, batches: measured }, (again) => {
    const columns = schema.columns.map(({ name, type }, at) => ({
      name,
      type: settle(type, guesses[at] as TypeGuess),
    }));
    return write(conform({ schema, batches: again() }, columns));
  });
}

function settle(type: Type, guess: TypeGuess): Type {
  if (type.kind === 'list') return { ...type, of: settle(type.of, guess.items) };
  if (type.kind !== 'struct') return type === OPEN_DECIMAL ? guess.decimal : type;
  return {
    ...type,
    fields: type.fields.map(({ name, type }) => ({ name, type: settle(type, guess.field(name)) })),
  };
}

function noteWideDecimals(
  { title, maxPrecision }: FileFormat,
  columns: readonly Column[],
  { onNotice }: CsvWriteOptions,
) {
  if (!maxPrecision) return;
  const isWide = (type: Type) =>
    type.kind === 'decimal' && (!type.precision || type.precision > maxPrecision);
  for (const { name } of columns.filter(({ type }) => leavesOf(type).some(isWide))) {
    onNotice?.(
      `column "${name}" was written as text, because ${title} has no decimal that is sure to hold its numbers; ` +
        `--types "${name}:double" or "${name}:decimal(38,9)" makes it a number`,
    );
  }
}
