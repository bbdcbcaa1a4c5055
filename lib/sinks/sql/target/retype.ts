import type { Diagnosis } from '../../../event/errors.js';
import type { Column, Type } from '../../../event/schema.js';
import { formatType } from '../../../event/type-name.js';
import { columnRulesOf } from '../../../mapping/column-rules.js';
import { maskerOf } from '../../../mapping/mask/masker.js';
import { nameMatcher } from '../../../mapping/names.js';
import type { Mapping } from '../../../mapping/settings.js';
import type { Engine, Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { quotedName } from '../fragments.js';
import { displayName, type Table, type TargetColumn } from '../table.js';
import { findTableColumn, sqlSettings } from './columns.js';

// What becomes of a column whose type is not the one that its mapping now gives it.

/** The most digits that both engines' decimals hold, in all and after the point. */
const [MAX_PRECISION, MAX_SCALE] = [65, 30];

const TEXT: Type = { kind: 'string' };
const NUMBERS = ['int', 'long', 'decimal', 'float', 'double'];
const DOCUMENTS = ['json', 'list', 'struct'];
/** The kinds whose values every engine can turn into text. */
const SPELLABLE = [...NUMBERS, 'boolean', 'uuid', 'date', 'time', 'datetime', 'timestamp'];

/** The narrowest type that holds every value of both, if `held` does not already. */
export function widerType(held: Type, wanted: Type): Type | undefined {
  if (held.kind === 'float' && wanted.kind === 'double') return wanted;
  if (held.kind === 'int' && wanted.kind === 'long') return wanted;
  const [has, needs] = [digitsOf(held), digitsOf(wanted)];
  if (!has || !needs || (has.whole >= needs.whole && has.scale >= needs.scale)) return undefined;
  if (held.kind !== 'decimal' && wanted.kind !== 'decimal') return undefined;
  const scale = Math.max(has.scale, needs.scale);
  const precision = Math.max(has.whole, needs.whole) + scale;
  return precision <= MAX_PRECISION && scale <= MAX_SCALE ? { kind: 'decimal', precision, scale } : undefined;
}

function digitsOf(type: Type): { whole: number; scale: number } | undefined {
  if (type.kind === 'int') return { whole: 10, scale: 0 };
  if (type.kind === 'long') return { whole: String(type.max ?? 2n ** 63n).length, scale: 0 };
  if (type.kind !== 'decimal' || !type.precision) return undefined;
  return { whole: type.precision - (type.scale ?? 0), scale: type.scale ?? 0 };
}

/** The types that the mapping itself gives the table's columns: by `type`, or by a mask, which gives text. */
export function statedTypes<C extends Column & Pick<TargetColumn, 'source'>>(
  mapping: Mapping,
  columns: readonly C[],
): Map<C, Type> {
  const { declared, isExcluded } = columnRulesOf(mapping);
  const masker = maskerOf(mapping);
  const stated = new Map<C, Type>();
  function noteMask(column: C, path = ''): void {
    const method = masker.covering(path)?.mask.method ?? 'drop';
    // A list is masked element by element.
    if (method !== 'drop' && !DOCUMENTS.includes(column.type.kind)) stated.set(column, TEXT);
  }
  const byName = new Map(columns.map((column) => [column.name, column]));
  const columnFor = nameMatcher(byName.keys());
  for (const { name, type, expression, reads } of declared) {
    const column = byName.get(columnFor(name) ?? name);
    if (!column) continue;
    byName.delete(column.name);
    if (type) stated.set(column, type);
    else if (!expression) noteMask(column, reads[0]);
  }
  for (const column of mapping.otherColumns === 'match' && masker.rules.length ? byName.values() : [])
    if (!isExcluded(column.source ?? column.name)) noteMask(column, column.source ?? column.name);
  return stated;
}

/** Whether a column of type `held` keeps every value of type `stated` as that. */
function holdsAll(held: Type, stated: Type, engine: Engine): boolean {
  if (engine === 'mysql' && standsInOnMysql(held, stated)) return true;
  if (held.kind === 'list' && stated.kind === 'list') return holdsAll(held.of, stated.of, engine);
  if (held.kind === 'json') return DOCUMENTS.includes(stated.kind) || stated.kind === 'string';
  if (!NUMBERS.includes(held.kind) || !NUMBERS.includes(stated.kind))
    return held.kind === stated.kind || [held.kind, stated.kind].sort().join() === 'bits,string';
  if (held.kind === 'decimal' && !held.precision) return true;
  if (held.kind === 'double') return ['int', 'float', 'double'].includes(stated.kind);
  if (held.kind === stated.kind && held.kind !== 'decimal') return true;
  const [has, needs] = [digitsOf(held), digitsOf(stated)];
  return Boolean(
    has && needs && has.whole >= needs.whole && has.scale >= needs.scale && !widerType(held, stated),
  );
}

/** MySQL lacks some types, and keeps their values in others. */
function standsInOnMysql(held: Type, stated: Type): boolean {
  if (stated.kind === 'boolean') return ['int', 'bits'].includes(held.kind);
  if (stated.kind === 'uuid') return held.kind === 'string';
  if (stated.kind === 'decimal') {
    const { precision = Number.POSITIVE_INFINITY, scale = 0 } = stated;
    return held.kind === 'string' && (precision > MAX_PRECISION || scale > MAX_SCALE);
  }
  return [held, stated].every(({ kind }) => kind === 'datetime' || kind === 'timestamp');
}

/** The type to which a column can go for a stated one, with each value that it holds kept whole. */
function widenedFor(held: Type, stated: Type): Type | undefined {
  const isLossless =
    (stated.kind === 'string' && SPELLABLE.includes(held.kind)) ||
    (stated.kind === 'decimal' && !stated.precision && digitsOf(held) !== undefined) ||
    (stated.kind === 'double' && held.kind === 'int') ||
    (stated.kind === 'datetime' && held.kind === 'date');
  return isLossless ? stated : widerType(held, stated);
}

/** The columns that `create` widens for the types that their mapping states. */
export function widenings(engine: Engine, mapping: Mapping, table: Table): Map<TargetColumn, Type> {
  return new Map(
    [...statedTypes(mapping, table.columns)].flatMap(([column, stated]) => {
      const wider = restated(engine, mapping, table, column, stated);
      return wider && dialectOf({ engine }).widen(column, '') ? [[column, wider]] : [];
    }),
  );
}

function restated(engine: Engine, mapping: Mapping, table: Table, column: TargetColumn, stated: Type) {
  const { name, type } = column;
  if (holdsAll(type, stated, engine)) return undefined;
  const isKey = (mapping.keyColumns ?? table.key ?? []).some((key) => findTableColumn(table, key) === column);
  // The ledger knows a key by its text, which must stay the same.
  const keepsText = ['int', 'long', 'uuid'].includes(type.kind) || (type.kind === 'decimal' && !type.scale);
  const isTied =
    table.foreignKeys.some(({ columns }) => columns.includes(name)) ||
    (table.referenced && table.uniques.some((unique) => unique.includes(name))) ||
    // PostgreSQL alters no column that a view reads.
    (engine === 'postgres' && sqlSettings(mapping).historyView !== undefined);
  return isTied || (isKey && !keepsText) ? undefined : widenedFor(type, stated);
}

export interface TypeConflict extends Diagnosis {
  /** The mapping cannot do what it says. Otherwise the user's own column is only narrower than it might be. */
  readonly isRefused: boolean;
}

/** The columns that do not keep the mapping's types, and that `create` will not widen. */
export async function typeConflicts(
  session: Session,
  mapping: Mapping,
  table: Table,
): Promise<TypeConflict[]> {
  const { engine } = session;
  const { create } = sqlSettings(mapping);
  const conflicts: TypeConflict[] = [];
  for (const [column, stated] of statedTypes(mapping, table.columns)) {
    const held = column.type;
    if (holdsAll(held, stated, engine)) continue;
    const wider = restated(engine, mapping, table, column, stated) ?? widerType(held, stated);
    if (create && wider && dialectOf(session).widen(column, '')) continue;
    // A table that the user made may hold a value in any type, so long as that does not alter it.
    const mayAlter = NUMBERS.includes(held.kind) && [...NUMBERS, 'string'].includes(stated.kind);
    if (!create && !mayAlter) continue;
    const isNarrower = widenedFor(held, stated) !== undefined;
    conflicts.push({
      isRefused: create || stated.kind === 'string',
      problem: `the column "${column.name}" of "${displayName(table)}" is ${formatType(held)}, ${isNarrower ? 'narrower than' : 'not'} the mapping's ${formatType(stated)}`,
      remedy: `${isNarrower ? 'widen it' : 'convert it'}: ${await alteration(session, table, column, stated)}; then run tailrace verify --repair --only ${mapping.name}`,
    });
  }
  return conflicts;
}

/** A statement for the user to run. It fails if a value does not fit. */
async function alteration(session: Session, table: Table, column: TargetColumn, type: Type): Promise<string> {
  const dialect = dialectOf(session);
  const typeOf = await dialect.columnTypes(session, table.key ?? []);
  const definition = typeOf({ name: column.name, type });
  const clause = dialect.widen({ ...column, hasDefault: false }, definition);
  const ending =
    session.engine === 'postgres'
      ? ` USING ${dialect.quote(column.name)}::text::${definition}`
      : column.defaultSql && ` DEFAULT (${column.defaultSql})`;
  return `ALTER TABLE ${quotedName(dialect, table)} ${clause}${ending ?? ''}`;
}
