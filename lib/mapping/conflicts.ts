import { coerce } from '../event/coerce.js';
import { distinct, groupBy } from '../event/collections.js';
import { BadRecord, type Diagnosis, orBadRecord, within } from '../event/errors.js';
import { parseType } from '../event/type-name.js';
import { columnRulesOf } from './column-rules.js';
import { parseKeyTemplate } from './key-template.js';
import { fold, suggest } from './names.js';
import { foldedSteps, overlap } from './path.js';
import { expandName, namedTable, rightfulMappings } from './route.js';
import type { Mapping, MaskSettings, SqlSettings } from './settings.js';

/** Problems between settings that are each well formed. */
export function* conflictsIn(mapping: Mapping): Iterable<Diagnosis> {
  if (!mapping.sql && !mapping.parquet) yield conflict('add sql or parquet, to say where the rows go');
  if (mapping.replaceNul?.includes('\0')) yield conflict('replaceNul: must not hold U+0000 itself');
  for (const list of ['keyColumns', 'sourceColumns'] as const) {
    const repeated = firstRepeat(mapping[list] ?? []);
    if (repeated) yield conflict(`${list}: names "${repeated}" twice`, 'remove one');
  }
  if (mapping.explode && mapping.explode.as === mapping.explode.index) {
    yield conflict('explode: as and index need different names');
  }
  yield* columnConflicts(mapping);
  yield* maskConflicts(mapping);
  if (mapping.sql) yield* sqlConflicts(mapping.sql);
}

/** Problems between mappings that are each valid, which would hold the stream. */
export function conflictsAmong(mappings: readonly Mapping[]): Diagnosis[] {
  const conflicts = mappings.flatMap((mapping) => {
    const table = namedTable(mapping);
    const writers = rightfulMappings(table, mappings, 'parquet').filter(({ paused }) => !paused);
    const prefixes = groupBy(writers, ({ parquet }) => expandName(parquet?.prefix ?? '', table));
    return [...prefixes].flatMap(([prefix, [first, second]]) =>
      first && second
        ? conflict(
            `mappings "${first.name}" and "${second.name}" both write ${first.source} to the prefix "${prefix}"`,
            'give each its own parquet.prefix',
          )
        : [],
    );
  });
  return distinct(conflicts);
}

const conflict = (problem: string, remedy?: string): Diagnosis => ({ problem, remedy });

function firstRepeat(names: readonly string[]): string | undefined {
  const seen = new Set<string>();
  return names.find((name) => seen.size === seen.add(name).size);
}

/** The columns that the SQL sink fills itself. */
function ownColumnsOf(sql: SqlSettings | undefined): string[] {
  return [
    sql?.rowIndexColumn,
    sql?.operationColumn,
    sql?.positionColumn,
    sql?.eventIdColumn,
    sql?.eventTimeColumn,
    sql?.softDelete?.column,
    sql?.softDelete?.timeColumn,
  ].filter((name) => name !== undefined);
}

function* columnConflicts(mapping: Mapping): Iterable<Diagnosis> {
  const { columns = {}, restColumn, timeZone } = mapping;
  for (const [name, { from, expr, type, epoch, encoding, default: fallback }] of Object.entries(columns)) {
    if (from && expr) yield conflict(`columns.${name}: give from or expr, not both`);
    if (!type || fallback === undefined) continue;
    const fitted = orBadRecord(() =>
      coerce(fallback, parseType(type), { timeZone, epoch, binaryText: encoding }),
    );
    if (fitted instanceof BadRecord)
      yield conflict(`columns.${name}.default: does not fit ${type}`, 'change one of them');
  }
  const filled = [...Object.keys(columns), ...(restColumn ? [restColumn] : []), ...ownColumnsOf(mapping.sql)];
  const repeated = firstRepeat(filled);
  if (repeated)
    yield conflict(`two settings fill the column "${repeated}"`, 'give one of them another column');
  if (mapping.otherColumns === 'ignore' && !restColumn && Object.keys(columns).length === 0) {
    yield conflict(
      'no source column would be written',
      'list some under columns, or set otherColumns: match',
    );
  }
}

function* maskConflicts(mapping: Mapping): Iterable<Diagnosis> {
  const readPaths = pathsReadBy(mapping);
  for (const [path, mask] of Object.entries(mapping.mask ?? {})) {
    for (const each of methodConflicts(mask, mapping)) yield within(`mask.${path}`, each);
    if (!readPaths || mask.method === 'none') continue;
    if (readPaths.some((read) => overlap(foldedSteps(read), foldedSteps(path)))) continue;
    const renamed = Object.entries(mapping.columns ?? {}).find(([name]) => fold(name) === fold(path))?.[1]
      .from;
    const remedy = renamed
      ? `masks name source columns, so write "${renamed}"`
      : suggest(path, readPaths, 'mend its name, or remove it');
    yield conflict(`mask.${path}: no column reads it`, remedy);
  }
}

function* methodConflicts(mask: MaskSettings, { hashKeySecret }: Mapping): Iterable<Diagnosis> {
  const keeps = mask.keepFirst !== undefined || mask.keepLast !== undefined;
  if (keeps !== (mask.method === 'partial'))
    yield conflict('method: partial goes with keepFirst or keepLast');
  if ((mask.pattern !== undefined) !== (mask.method === 'pattern'))
    yield conflict('method: pattern goes with a pattern');
  if (mask.pattern?.includes('*') === false)
    yield conflict('the pattern hides nothing', 'put * where it should');
  if (mask.method === 'hmac' && !hashKeySecret) {
    yield conflict('hmac needs a key', 'set hashKeySecret to a secret in Secrets Manager');
  }
}

/** Undefined when the mapping also writes source columns that it does not name. */
function pathsReadBy(mapping: Mapping): string[] | undefined {
  const { declared, passesUnnamed, sourcePathsOf } = columnRulesOf(mapping);
  if (passesUnnamed) return undefined;
  const paths = declared.flatMap((column) => column.reads.flatMap(sourcePathsOf));
  for (const [name, template] of Object.entries(mapping.keyTemplates ?? {})) {
    paths.push(name, ...parseKeyTemplate(template).fields);
  }
  return paths;
}

function* sqlConflicts(sql: SqlSettings): Iterable<Diagnosis> {
  const isLog = sql.mode === 'log';
  if (sql.softDelete && isLog)
    yield conflict('sql.softDelete: is for replicate mode, since a log deletes nothing', 'remove it');
  if (sql.softDelete && !sql.softDelete.column && !sql.softDelete.timeColumn) {
    yield conflict('sql.softDelete: give column, timeColumn or both');
  }
  if (!sql.historyView) return;
  if (!isLog) yield conflict('sql.historyView: is for log mode', 'set mode: log, or remove it');
  for (const needed of ['positionColumn', 'eventTimeColumn', 'operationColumn'] as const) {
    if (!sql[needed]) yield conflict(`sql.historyView: needs sql.${needed}`, 'add it');
  }
}
