import { isDeepStrictEqual } from 'node:util';
import { sum } from '../event/collections.js';
import { SetupError } from '../event/errors.js';
import type { Column, Type } from '../event/schema.js';
import { formatType } from '../event/type-name.js';
import { asInferred, isInferred, OPEN_DECIMAL } from './inferred-scale.js';
import { cellFitter, mapBatches, type RowSet } from './row-set.js';
import { FILE_CONVENTIONS } from './text.js';

/** The same rows under other columns, matched by name. One that the rows lack is null. */
export function conform(rows: RowSet, columns: readonly Column[]): RowSet {
  const own = new Map(rows.schema.columns.map(({ name, type }, index) => [name, { type, index }]));
  const sources = columns.map((column) => {
    const { type, index } = own.get(column.name) ?? { type: column.type, index: -1 };
    return { index, fit: isSame(type, column.type) ? undefined : cellFitter(column, FILE_CONVENTIONS) };
  });
  const { rowCount } = rows;
  if (sources.length === own.size && sources.every(({ index, fit }, at) => index === at && !fit)) {
    return { schema: { columns }, rowCount, batches: rows.batches };
  }
  let count = 0;
  const place = () => `row ${count}`;
  const batches = mapBatches(rows.batches, (batch) =>
    batch.map((cells) => {
      count++;
      return sources.map(({ index, fit }) =>
        fit ? fit(cells[index] ?? null, place) : (cells[index] ?? null),
      );
    }),
  );
  return { schema: { columns }, rowCount, batches };
}

const isSame = (a: Type, b: Type) => a === b || isDeepStrictEqual(a, b);

/** Each part's rows in turn, under types that hold every part's values unchanged. */
export function concatenate(parts: readonly (RowSet & { readonly name: string })[]): RowSet {
  const merged = new Map<string, { type: Type; origin: string }>();
  for (const { name: origin, schema } of parts) {
    for (const { name, type } of schema.columns) {
      const earlier = merged.get(name) ?? { type, origin };
      const common = commonType(earlier.type, type);
      if (!common) {
        throw new SetupError(
          `column "${name}" is ${formatType(earlier.type)} in ${earlier.origin} and ${formatType(type)} in ${origin}`,
          'declare one type for both',
        );
      }
      merged.set(name, { ...earlier, type: common });
    }
  }
  const columns = Array.from(merged, ([name, { type }]) => ({ name, type }));
  async function* batches() {
    for (const part of parts) yield* conform(part, columns).batches;
  }
  const rowCount = sum(parts, (part) => part.rowCount ?? Number.NaN);
  return { schema: { columns }, rowCount: Number.isNaN(rowCount) ? undefined : rowCount, batches: batches() };
}

/** Each kind on a line holds the values of those before it. */
const LADDERS: readonly (readonly Type['kind'][])[] = [
  ['int', 'long'],
  ['int', 'double'],
  ['float', 'double'],
  ['date', 'datetime'],
  ['uuid', 'string'],
  ['bits', 'string'],
];
const WHOLE_DIGITS = { int: 10, long: 19 };

/** The narrowest type that holds the values of both, if there is one. */
export function commonType(a: Type, b: Type): Type | undefined {
  if (isSame(a, b)) return a;
  if (a.kind === 'list' && b.kind === 'list') {
    const of = commonType(a.of, b.of);
    return of && { kind: 'list', of };
  }
  if (a.kind === 'struct' && b.kind === 'struct') return commonStruct([...a.fields, ...b.fields]);
  const ladder = LADDERS.find((kinds) => kinds.includes(a.kind) && kinds.includes(b.kind));
  if (a.kind === b.kind ? a.kind === 'decimal' : !ladder) return commonNumber(a, b);
  const kind = a.kind === b.kind ? a.kind : ladder?.at(-1);
  if (kind === 'bits') return { kind: 'string' };
  const isFine = [a, b].some((type) => 'precision' in type && (type.precision ?? 6) > 6);
  return { kind, ...(isFine && { precision: 9 }) } as Type;
}

function commonStruct(fields: readonly Column[]): Type | undefined {
  const merged = new Map<string, Type>();
  for (const { name, type } of fields) {
    const common = commonType(merged.get(name) ?? type, type);
    if (!common) return undefined;
    merged.set(name, common);
  }
  return { kind: 'struct', fields: Array.from(merged, ([name, type]) => ({ name, type })) };
}

function commonNumber(a: Type, b: Type): Type | undefined {
  const [one, other] = [digitsOf(a), digitsOf(b)];
  if (!one || !other) return undefined;
  if (a.kind !== 'decimal' && b.kind !== 'decimal' && a.kind !== 'long' && b.kind !== 'long')
    return { kind: 'double' };
  const scale = Math.max(one.scale, other.scale);
  const precision = Math.max(one.whole, other.whole) + scale;
  // The declared digits are seldom all used, so the values are left to say how many are needed.
  if (precision > 38) return OPEN_DECIMAL;
  const type = { kind: 'decimal', precision, scale } as const;
  return isInferred(a) || isInferred(b) ? asInferred(type) : type;
}

function digitsOf(type: Type): { whole: number; scale: number } | undefined {
  if (type.kind === 'int' || type.kind === 'long') return { whole: WHOLE_DIGITS[type.kind], scale: 0 };
  if (type.kind === 'float' || type.kind === 'double') return { whole: Number.POSITIVE_INFINITY, scale: 0 };
  if (type.kind !== 'decimal') return undefined;
  const { precision = Number.POSITIVE_INFINITY, scale = 0 } = type;
  return { whole: precision - scale, scale };
}
