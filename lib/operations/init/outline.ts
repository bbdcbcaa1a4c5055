import { SQL_TABLE } from '../../decode/loaded.js';
import { groupBy } from '../../event/collections.js';
import { keyText } from '../../event/digest.js';
import { toJson } from '../../event/json.js';
import type { Column } from '../../event/schema.js';
import { formatType } from '../../event/type-name.js';
import { field, isList, isStruct, type Struct, type Value } from '../../event/value.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { fold, snakeCase } from '../../mapping/names.js';
import { proposeSchema } from '../../mapping/propose.js';
import { validateMapping } from '../../mapping/validate.js';
import type { Engine } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { newColumnNames } from '../../sinks/sql/target/naming.js';
import type { Entity } from './entities.js';
import { namer } from './names.js';
import { readingOf } from './readings.js';
import type { Outline, OutlineColumn } from './text.js';

/** An outline that has yet to be given its names. */
export type Draft = Omit<Outline, 'name' | 'table'>;

/** The attributes that a single-table design adds for its indexes, such as `GSI1PK`. They repeat other values. */
const INDEX_KEY = /^_?(?:[gl]si?_?\d*_?(?:[pshr]k|hash|range|sort|partition)(?:_?key)?_?\d*|[ps]k_?\d+)$/i;

/** The table's or entity's own mapping, then one for each of its lists of maps. */
export function draftsOf(
  engine: Engine,
  table: SourceTable,
  { keyTemplates, where, events }: Partial<Entity> & Pick<Entity, 'events'>,
): Draft[] {
  const scope = { source: qualifiedName(table), keyTemplates, where };
  const mapping = validateMapping({ name: 'sample', ...scope, naming: 'snake_case', sql: {} });
  const proposal = proposeSchema(mapping, events);
  // An item whose whole key is fixed has no field to be keyed by.
  const fixedKey = keyTemplates && !proposal.key ? Object.keys(keyTemplates) : [];
  const statedKey = fixedKey.length ? fixedKey : proposal.key;
  const isIndexKey = (name: string) =>
    table.format.hasItems && INDEX_KEY.test(name) && !statedKey?.includes(name);
  const exclude = proposal.columns.map(({ name }) => name).filter(isIndexKey);
  const found: Column[] = [
    ...fixedKey.map((name) => ({ name, type: { kind: 'string' } as const })),
    ...proposal.columns.filter(({ name }) => !isIndexKey(name)),
  ];
  const sources = found.map(({ name }) => name);
  // What the catalogue does not give as a key is none.
  const sourceKey = statedKey ?? (table.format === SQL_TABLE ? undefined : guessKey(table, sources, events));

  const styled = newColumnNames(mapping, undefined, sources, sourceKey);
  const nameColumn = namer([...styled.values()]);
  const alike = groupBy(sources, (name) => fold(snakeCase(name)));
  const images = events.map(({ image }) => image);
  const columns = found.map(({ name: from, type }): OutlineColumn => {
    const wanted = styled.get(from) as string;
    const name = dialectOf({ engine }).nameProblem(wanted) ? nameColumn(from) : wanted;
    const reading = table.types
      ? {}
      : readingOf(from, valuesOf(images, from), sourceKey?.includes(from) ?? false);
    const hasTwin = alike.get(fold(snakeCase(from)))?.length !== 1;
    const isNeeded = reading.isNeeded || hasTwin || name !== snakeCase(from) || fixedKey.includes(from);
    return {
      name,
      from: name !== from || hasTwin ? from : undefined,
      type: formatType(type),
      ...reading,
      isNeeded,
    };
  });

  const keyColumns = sourceKey?.map((part) => columns[sources.indexOf(part)] as OutlineColumn);
  const key = keyColumns?.map(({ name }) => name);
  const log = key ? undefined : { operation: nameColumn('operation'), position: nameColumn('position') };
  const shared = { ...scope, keyIsGuessed: key && !statedKey, positional: table.positional };
  const children = sources.flatMap((list) => {
    const child = keyColumns && childOf(scope, list, keyColumns, events);
    return child ? { ...shared, ...child } : [];
  });
  return [{ ...shared, columns, exclude, key, log }, ...children];
}

function valuesOf(rows: readonly Struct[], name: string): Value[] {
  return rows.map((row) => field(row, name) ?? null).filter((value) => value !== null);
}

/** A child table for a list of maps, with the parent's key and each of the elements' fields. */
function childOf(
  scope: Pick<Draft, 'source' | 'keyTemplates' | 'where'>,
  list: string,
  parentKey: readonly OutlineColumn[],
  events: readonly WAEvent[],
): Pick<Draft, 'explode' | 'columns' | 'key'> | undefined {
  const lists = valuesOf(
    events.map(({ image }) => image),
    list,
  );
  const elements = lists.flatMap((value) => (isList(value) ? value : [null]));
  const ownNames = ['item', 'item_index'];
  const isInTheWay = parentKey.some(({ name }) => ownNames.map(fold).includes(fold(name)));
  if (isInTheWay || list.includes('.') || !elements.every(isStruct)) return undefined;

  const nameColumn = namer([...parentKey.map(({ name }) => name), ...ownNames]);
  // A path can spell only a plain name, and cannot tell two that are alike apart. The parent's column keeps the rest.
  const fields = new Map(
    [...groupBy(new Set(elements.flatMap((element) => Object.keys(element))), fold).values()]
      .flatMap((alike) => (alike.length > 1 ? [] : alike.filter((name) => /^[^.[\]`]+$/.test(name))))
      .sort()
      .map((name) => [nameColumn(name), name]),
  );
  if (!fields.size) return undefined;
  const paths = Object.fromEntries(Array.from(fields, ([name, from]) => [name, `item.${from}`]));
  const mapping = validateMapping({ name: 'sample', ...scope, explode: list, columns: paths, sql: {} });
  const columns = proposeSchema(mapping, events).columns.flatMap(({ name, type }) => {
    const from = fields.get(name);
    if (from === undefined) return [];
    return {
      name,
      from: paths[name],
      type: formatType(type),
      ...readingOf(from, valuesOf(elements, from), false),
    };
  });
  if (!columns.length) return undefined;
  return {
    explode: list,
    columns: [...parentKey, ...columns].map((column) => ({ ...column, isNeeded: true })),
    key: [...parentKey.map(({ name }) => name), 'item_index'],
  };
}

/** Only a column that is named as the table's id, and that the sample does not contradict. */
function guessKey(table: SourceTable, names: readonly string[], events: readonly WAEvent[]) {
  const stem = fold(table.name);
  const ids = ['id', `${stem}id`, `${stem.replace(/ies$/, 'y').replace(/s$/, '')}id`];
  const key = names.find((name) => ids.includes(fold(name)) && tellsRowsApart(name, events));
  return key === undefined ? undefined : [key];
}

function tellsRowsApart(name: string, events: readonly WAEvent[]): boolean {
  const inserted = new Map<string, string>();
  return events.every((event) => {
    const value = field(event.image, name) ?? null;
    if (value === null) return false;
    const key = keyText([value]);
    if (event.op === 'delete') inserted.delete(key);
    if (event.op === 'update' && event.beforeImage) {
      const old = field(event.beforeImage, name) ?? value;
      if (keyText([old]) !== key) inserted.delete(keyText([old]));
    }
    if (event.op !== 'insert' && event.op !== 'snapshot') return true;
    const row = toJson(event.image);
    if (!inserted.has(key)) inserted.set(key, row);
    return inserted.get(key) === row;
  });
}
