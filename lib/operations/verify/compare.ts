import { groupBy } from '../../event/collections.js';
import { Decimal } from '../../event/decimal.js';
import { unlessBad } from '../../event/errors.js';
import { parseJson, toJson, toText } from '../../event/json.js';
import { Temporal } from '../../event/temporal.js';
import { asBuffer, field, isList, isNumeric, isStruct, Json, type Value } from '../../event/value.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import { retrying } from '../../sinks/sql/failure.js';
import { asStored, countChildren, readRows } from '../../sinks/sql/read/rows.js';
import type { TargetColumn } from '../../sinks/sql/table.js';
import type { Binding } from '../../sinks/sql/target/binding.js';
import type { Cells } from '../../sinks/state/change.js';
import { DEFAULT } from '../../sinks/state/change.js';
import type { Expected, Replica } from './replica.js';
import { type Difference, rowsIn } from './report.js';

export interface RowDifference extends Expected, Difference {
  /** The table has no row under the key, not even one that is marked as deleted. */
  readonly isAbsent: boolean;
}

/** One row that the table should have. */
interface Wanted {
  readonly of: Expected;
  readonly row: MappedRow;
  readonly cells: Cells;
}

interface CellMismatch {
  readonly wanted: Wanted;
  readonly index: number;
  readonly stored: Value;
}

const PLAIN_TEXT = /^(?:text|TEXT|character varying|bpchar|SET)$/;

/** Compares by value, on the columns that the mapping fills. */
export async function findDifferences(
  replica: Replica,
  expected: readonly Expected[],
): Promise<RowDifference[]> {
  const { binding, database, marks } = replica;
  const wanted: Wanted[] = [];
  for (const of of expected) {
    const { rows, cells } = of.edit;
    if (!rows) wanted.push({ of, row: of.change.row, cells });
    else
      rows.forEach(
        (child, place) => void wanted.push({ of, row: of.change.children?.[place] ?? [], cells: child }),
      );
  }
  const compared = replica.compared.filter(
    (index) => binding.dropped.has(index) || wanted.some(({ cells }) => isGiven(cells[index])),
  );
  const read = [...compared, ...marks];
  // Without bookkeeping no row has been given an index.
  const isFindable = replica.hasLedger || binding.keyedRowIndex === undefined;
  const keys = wanted.map(({ cells }) => cells);
  const stored = isFindable ? await retrying(() => readRows(database, binding, keys, read)) : [];
  const parents = binding.childKey && isFindable ? expected.map(({ edit }) => edit.cells) : undefined;
  const counts = parents ? await retrying(() => countChildren(database, binding, parents)) : [];

  const missing: Wanted[] = [];
  const mismatches: CellMismatch[] = [];
  wanted.forEach((each, place) => {
    const values = stored[place];
    if (!values || marks.some((_, at) => values[compared.length + at])) missing.push(each);
    else {
      compared.forEach((index, at) => {
        const value = values[at] ?? null;
        if (!agrees(binding, each, index, value)) mismatches.push({ wanted: each, index, stored: value });
      });
    }
  });
  if (missing.length + mismatches.length + counts.length === 0) return [];

  const presentOf = groupBy(
    wanted.filter((_, place) => stored[place]),
    ({ of }) => of,
  );
  const missingOf = groupBy(missing, ({ of }) => of);
  const mismatchesOf = groupBy(await confirmed({ binding, database }, mismatches), ({ wanted }) => wanted.of);
  return expected.flatMap((each, place): RowDifference[] => {
    const [own = [], found = 0] = [mismatchesOf.get(each), presentOf.get(each)?.length];
    const difference = {
      missing: missingOf.get(each)?.length ?? 0,
      extra: Math.max((counts[place] ?? 0) - found, 0),
      different: own.length && new Set(own.map(({ wanted }) => wanted)).size,
      columns: own.map(({ index }) => binding.nameOf(index)),
    };
    return rowsIn(difference) > 0 ? [{ ...each, ...difference, isAbsent: found === 0 }] : [];
  });
}

const isGiven = (cell: Cells[number]) => cell !== undefined && cell !== DEFAULT;

function agrees(binding: Binding, { of, row, cells }: Wanted, index: number, stored: Value): boolean {
  if (cells[index] === DEFAULT && binding.dropped.has(index))
    return isDefault(binding.columns[index] as TargetColumn, stored);
  if (!isGiven(cells[index]) || stored === cells[index]) return true;
  const value = row[index] ?? null;
  if (holds(binding.columns[index] as TargetColumn, stored, value)) return true;
  // Only newer releases of Debezium give a geometry its `extensions`.
  const isShape = (name: string) => of.change.event.table.types?.get(name)?.kind === 'struct';
  if (stored instanceof Json && value instanceof Json && binding.projection.sourcesOf(index).some(isShape))
    return haveOneMeaning(stored, new Json(value.text.replace(',"extensions":null', '')));
  if (typeof stored !== 'string' || typeof value !== 'string') return false;
  // A map or a number that is kept as text may be written another way by another reader of the source.
  const sources = binding.projection.sourcesOf(index).map((name) => field(of.change.event.image, name));
  const wasNotText = sources.every((source) => typeof source !== 'string');
  return wasNotText && haveOneMeaning(new Json(stored), new Json(value));
}

/** A default that is one quoted text or one number, bare or in a cast. */
const LITERAL = /^(?:CAST\(\()?(?:'((?:[^']|'')*)'|(-?\d+))(?:::[\w ]+)?(?:\) AS [\w ]+\))?$/;

/** A required column that a mask drops goes back to its default. One that is computed could be anything. */
function isDefault({ defaultSql = '', type }: TargetColumn, stored: Value): boolean {
  const [, text, literal = text?.replaceAll("''", "'")] = LITERAL.exec(defaultSql) ?? [];
  if (literal === undefined || stored === null || !['string', 'int', 'long'].includes(type.kind)) return true;
  return unpadded(stored) === unpadded(literal);
}

/** Less those where the database only holds the same value in another form. */
async function confirmed(
  { binding, database }: Pick<Replica, 'binding' | 'database'>,
  mismatches: CellMismatch[],
) {
  const cleared = new Set<CellMismatch>();
  const withValues = mismatches.filter(
    ({ wanted, index, stored }) => stored !== null && typeof wanted.cells[index] === 'string',
  );
  for (const [index, own] of groupBy(withValues, (each) => each.index)) {
    const column = binding.columns[index] as TargetColumn;
    const { kind } = column.type.kind === 'list' ? column.type.of : column.type;
    if (kind !== 'string' || PLAIN_TEXT.test(column.sqlType)) continue;
    const cells = own.map(({ wanted }) => wanted.cells[index] as string);
    const values = await retrying(() => asStored(database, column, cells));
    for (const [place, each] of own.entries()) {
      if (holds(column, each.stored, values[place] ?? null)) cleared.add(each);
    }
  }
  return mismatches.filter((each) => !cleared.has(each));
}

/** Whether a column holds a value, however the database has padded, reordered or reformatted it. */
function holds(column: TargetColumn, stored: Value, expected: Value): boolean {
  if (stored === null || expected === null) return stored === expected;
  // Spelling a value out takes longer than any other step.
  if (stored === expected || isSameTime(stored, expected)) return true;
  if (stored instanceof Decimal && expected instanceof Decimal)
    return stored.canonical() === expected.canonical();
  if (toText(stored) === toText(expected)) return true;
  if (column.padded) return unpadded(stored) === unpadded(expected);
  return typeof stored !== 'string' && haveOneMeaning(stored, expected);
}

function isSameTime(a: Value, b: Value): boolean {
  if (!(a instanceof Temporal && b instanceof Temporal)) return false;
  return a.kind === b.kind && a.seconds === b.seconds && a.nanos === b.nanos;
}

/** Compares numbers by value, and documents whatever the order of their members. */
function haveOneMeaning(a: Value, b: Value): boolean {
  return unlessBad(() => canonical(a) === canonical(b)) ?? false;
}

function canonical(value: Value): string {
  if (value instanceof Json) return canonical(parseJson(value.text));
  if (isList(value)) return `[${value.map(canonical)}]`;
  if (isStruct(value)) {
    const members = Object.entries(value).map(([name, each]) => `${toJson(name)}:${canonical(each)}`);
    return `{${members.sort()}}`;
  }
  const hasDigits = isNumeric(value) && (typeof value !== 'number' || Number.isFinite(value));
  return hasDigits ? Decimal.from(String(value)).canonical() : toJson(value);
}

function unpadded(value: Exclude<Value, null>): string {
  if (!(value instanceof Uint8Array)) return toText(value).replace(/(?<! ) +$/, '');
  const bytes = asBuffer(value).toString('latin1');
  return bytes.replace(/(?<!\0)\0+$/, '');
}
