import { mapValues } from '../event/collections.js';
import { Decimal } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import type { Column, Type } from '../event/schema.js';
import { isList, isStruct, type Value } from '../event/value.js';
import { conform } from './combine.js';
import type { CsvWriteOptions } from './csv/write.js';
import { writeBytes } from './file.js';
import type { FileFormat } from './formats.js';
import { isTemporal, TypeGuess } from './infer.js';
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
    return writeBytes(
      location,
      format.write(format.isText ? withSignedZeros(settled) : withoutMisfits(settled, format), options),
    );
  };
  const hasOpenScale = rows.schema.columns.some(({ type }) => leavesOf(type).includes(OPEN_DECIMAL));
  return hasOpenScale && !format.isText ? withMeasuredScales(rows, write) : write(rows);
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

/** A table may hold what its column's type has no value for: an infinite date, NaN, or an array of arrays. */
function withoutMisfits(rows: RowSet, format: FileFormat): RowSet {
  const checks = rows.schema.columns.flatMap(({ name, type }, index) => {
    const isMisfit = misfitTest(type, format);
    return isMisfit ? { name, index, isMisfit } : [];
  });
  let count = 0;
  const batches = mapBatches(rows.batches, (batch) => {
    for (const { name, index, isMisfit } of checks) {
      const at = batch.findIndex((cells) => isMisfit(cells[index] ?? null));
      if (at < 0) continue;
      throw new BadRecord(
        `row ${count + at + 1}, column "${name}": the value is infinite, out of range or of a shape that ${format.title} cannot hold`,
        `leave the row out, or give --types "${name}:string"`,
      );
    }
    count += batch.length;
    return batch;
  });
  return { ...rows, batches };
}

function misfitTest(type: Type, format: FileFormat): ((value: Value) => boolean) | undefined {
  if (type.kind === 'list') {
    const isMisfit = misfitTest(type.of, format) ?? (() => false);
    const isFlat = type.of.kind !== 'list';
    return (list) =>
      list !== null && (!isList(list) || list.some((item) => (isFlat && isList(item)) || isMisfit(item)));
  }
  const isExact = isTemporal(type) || (type.kind === 'decimal' && !isWide(type, format));
  return isExact ? (value) => typeof value === 'string' : undefined;
}

function isWide(type: Type, { maxPrecision = 0 }: FileFormat): boolean {
  return type.kind === 'decimal' && (!type.precision || type.precision > maxPrecision);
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
  return spooled(measured, (again) => {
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

function noteWideDecimals(format: FileFormat, columns: readonly Column[], { onNotice }: CsvWriteOptions) {
  if (format.isText) return;
  for (const { name } of columns.filter(({ type }) => leavesOf(type).some((leaf) => isWide(leaf, format)))) {
    onNotice?.(
      `column "${name}" was written as text, because ${format.title} has no decimal that is sure to hold its numbers; ` +
        `--types "${name}:double" or "${name}:decimal(38,9)" makes it a number`,
    );
  }
}
