import { memoize, memoizeWeakly } from '../event/memoize.js';
import { qualifiedName, type SourceTable } from '../event/wa-event.js';
import type { Mapping } from './settings.js';
import { fitsGlob } from './wildcard.js';

const EXACT = Number.MAX_SAFE_INTEGER;

/**
 * Gives the mappings that take a table to `sink`: of those whose source fits, all the most specific
 * ones. An exact name beats a glob, and a glob beats one with fewer literal characters.
 */
export function router(
  mappings: readonly Mapping[],
  sink: 'sql' | 'parquet',
): (table: SourceTable) => Mapping[] {
  // A mapping that hides columns wins even for a sink that it does not write, or a broader one would show them there.
  const candidates = mappings.filter((mapping) => mapping[sink] || mapping.mask || mapping.exclude.length);
  // Decoders may make a new table object for each record, so the names are the key.
  const routesOf = memoize((_names: string): { mappings?: Mapping[] } => ({}));
  return memoizeWeakly((table) => {
    const routes = routesOf(`${table.format.exactNames}\0${table.schema}\0${table.name}`);
    routes.mappings ??= mostSpecific(candidates.filter((mapping) => takesTable(mapping, table))).filter(
      (mapping) => mapping[sink],
    );
    return routes.mappings;
  });
}

/** Whether the mapping's `source` fits the table and its `excludeSources` do not. */
export function takesTable(mapping: Mapping, table: SourceTable): boolean {
  return fits(mapping.source, table) && !mapping.excludeSources.some((glob) => fits(glob, table));
}

/** Fills in `${table}` and `${schema}` verbatim, so the caller quotes the result. */
export function expandName(template: string, table: Pick<SourceTable, 'schema' | 'name'>): string {
  return template.replace(/\$\{(table|schema)\}/g, (_, part) =>
    part === 'table' ? table.name : (table.schema ?? ''),
  );
}

function fits(glob: string, table: SourceTable): boolean {
  const spell = (name: string) => (table.format.exactNames ? name : name.toLowerCase());
  const pattern = spell(glob);
  if (fitsGlob(spell(table.name), pattern)) return true;
  if (!glob.includes('.')) return false;
  // A schema may itself be qualified, as in SQL Server's database.schema.table.
  const parts = spell(qualifiedName(table)).split('.');
  const schemaParts = table.schema ? table.schema.split('.').length : 0;
  return parts.some((_, from) => from < schemaParts && fitsGlob(parts.slice(from).join('.'), pattern));
}

function mostSpecific(mappings: readonly Mapping[]): Mapping[] {
  const highest = Math.max(...mappings.map(specificity));
  return mappings.filter((mapping) => specificity(mapping) === highest);
}

function specificity({ source }: Mapping): number {
  const literal = source.replace(/[*?]/g, '');
  return literal === source ? EXACT : literal.length;
}
