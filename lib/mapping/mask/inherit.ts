import { memoize, memoizeWeakly } from '../../event/memoize.js';
import type { SourceTable } from '../../event/wa-event.js';
import { columnRulesOf } from '../column-rules.js';
import { parseKeyTemplate } from '../key-template.js';
import { fold } from '../names.js';
import { foldedSteps, stepsOf } from '../path.js';
import type { InheritedMask, Mapping } from '../settings.js';
import { templateMasks } from './rules.js';

/** Those that show least come first. */
const STRICTNESS = ['drop', 'redact', 'hmac', 'pattern', 'partial', 'none'];

/** Caches are keyed by the mapping, so the same inheritance must give the same object. */
const heirsOf = memoizeWeakly((mapping: Mapping) =>
  memoize((_text, gained: Partial<Mapping>): Mapping => ({ ...mapping, ...gained })),
);

/**
 * The mapping with the masks and exclusions of broader ones, which come in levels, the nearest
 * first. For each column its own mask decides, else the strictest of the nearest level that hides it.
 */
export function inheriting(mapping: Mapping, levels: readonly Mapping[][], table: SourceTable): Mapping {
  const { sourcePathsOf } = columnRulesOf(mapping);
  const own = Object.keys(mapping.mask ?? {}).flatMap((path) => [path, ...sourcePathsOf(path)]);
  const decided = new Set(own.map(placeOf));
  const offered = levels.flatMap((level) =>
    level
      .flatMap((broader) => masksPassedOn(broader, table.positional ? mapping : undefined))
      .sort((a, b) => STRICTNESS.indexOf(a.mask.method) - STRICTNESS.indexOf(b.mask.method)),
  );
  const hiding = offered.filter(({ mask }) => mask.method !== 'none');
  // A broader mapping's `none` lifts nothing here. It only tells a real column from a misspelling.
  const inherited = [...hiding, ...offered].filter(
    ({ path }) => decided.size < decided.add(placeOf(path)).size,
  );
  if (inherited.length === 0) return mapping;
  const keyed = inherited.filter(({ mask, hashKeySecret }) => hashKeySecret && mask.method !== 'none');
  const lender = keyed.find(({ mask }) => mask.method === 'hmac') ?? keyed[0];
  const gained = { inherited, hashKeySecret: mapping.hashKeySecret ?? lender?.hashKeySecret };
  return heirsOf(mapping)(JSON.stringify(gained), gained);
}

const placeOf = (path: string) => foldedSteps(path).join('.');

/** In the source's own terms, since the heir may explode another list or have other key templates. */
function masksPassedOn(broader: Mapping, positionalHeir: Mapping | undefined): InheritedMask[] {
  const { name: from, hashKeySecret, keyTemplates = {} } = broader;
  const written = Object.entries(broader.mask ?? {});
  const fields = Object.values(keyTemplates).flatMap((text) => parseKeyTemplate(text).fields);
  const ofKeys = [...templateMasks(keyTemplates, written)].filter(([name]) => !fields.includes(name));
  const rules = [
    ...[...written, ...ofKeys].map(([path, mask]) => ({ path, mask, hashKeySecret })),
    ...broader.exclude.map((path) => ({ path, mask: { method: 'drop' } as const, isExclusion: true })),
  ];
  return rules.flatMap((rule) =>
    columnRulesOf(broader)
      .sourcePathsOf(rule.path)
      .map((path) => ({
        ...rule,
        from,
        path: positionalHeir ? renamed(path, broader, positionalHeir) : path,
        // It was written for many tables, and this may be one that lacks the column.
        mask: { ...rule.mask, optional: true },
      })),
  );
}

/** Where the source sends no names, each mapping has its own for a place in the row. */
function renamed(path: string, broader: Mapping, heir: Mapping): string {
  const [root = path, ...steps] = stepsOf(path);
  const place = broader.sourceColumns?.findIndex((name) => fold(name) === fold(root)) ?? Number(root);
  return place >= 0 ? [heir.sourceColumns?.[place] ?? place, ...steps].join('.') : path;
}
