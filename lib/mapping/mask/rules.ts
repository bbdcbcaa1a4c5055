import { createHmac } from 'node:crypto';
import { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import { isStruct, Json, type Value } from '../../event/value.js';
import { columnRulesOf } from '../column-rules.js';
import { parseKeyTemplate } from '../key-template.js';
import { fold } from '../names.js';
import { foldedSteps, stepsOf } from '../path.js';
import type { Mapping, MaskSettings } from '../settings.js';

export interface MaskRule {
  /** As the mapping writes it. */
  readonly path: string;
  readonly mask: MaskSettings;
  /** Each place in a row that the path may mean, as folded steps. The plainest comes first. */
  readonly places: readonly (readonly string[])[];
  /** It comes from `exclude`, so the value is unwanted but no secret. */
  readonly isExclusion?: boolean;
  /** The broader mapping that it is inherited from. */
  readonly from?: string;
}

/** Whether the mapping itself masks anything. */
export function hasMasks({ mask = {} }: Mapping): boolean {
  return Object.values(mask).some(({ method }) => method !== 'none');
}

/** The mapping's own masks, and then all that it inherits. */
export function statedRules(mapping: Mapping): MaskRule[] {
  return [
    ...Object.entries(mapping.mask ?? {}).map(([path, mask]) => ruleOf(mapping, path, mask)),
    ...(mapping.inherited ?? []).map(({ path, mask, from, isExclusion }) => {
      const { places } = ruleOf(mapping, path, mask);
      // It may mean a column of the parent that has the name which this mapping gives its elements.
      const ofParent = columnRulesOf(mapping).isElement(path) ? [foldedSteps(path)] : [];
      return { path, mask, from, isExclusion, places: [...places, ...ofParent] };
    }),
  ];
}

/** The mapping's own `exclude`. */
export function exclusionRules(mapping: Mapping): MaskRule[] {
  const mask = { method: 'drop', optional: true } as const;
  return mapping.exclude.map((path) => ({ ...ruleOf(mapping, path, mask), isExclusion: true }));
}

/** The masks that follow from the stated ones and from other settings. */
export function impliedRules(mapping: Mapping, stated: readonly MaskRule[]): MaskRule[] {
  const { isRead, readsWholeRows } = columnRulesOf(mapping);
  const masks = stated.map(({ path, mask }) => [path, mask] as const);
  return [
    ...[...templateMasks(mapping.keyTemplates, masks)].map(([path, mask]) => ruleOf(mapping, path, mask)),
    // An excluded column is dropped too, wherever DATA(x) would hold it, unless a declared column reads it.
    ...exclusionRules(mapping).filter(
      ({ path }) => stepsOf(path).length > 1 || (readsWholeRows && !isRead(path)),
    ),
  ];
}

function ruleOf(mapping: Mapping, path: string, mask: MaskSettings): MaskRule {
  const places = columnRulesOf(mapping)
    .sourcePathsOf(path)
    .flatMap((each) => {
      const steps = foldedSteps(each);
      // A column's own name may hold a dot, and an exploded element's too.
      return stepsOf(each).length > 1 ? [steps, [fold(each)]] : [steps];
    });
  const { explode } = mapping;
  if (explode && path.includes('.')) places.push([...foldedSteps(explode.from), fold(path)]);
  return { path, mask, places };
}

/** A key and its template's fields hold the same text, so a mask on one side covers the other. */
export function* templateMasks(
  templates: Mapping['keyTemplates'],
  stated: readonly (readonly [string, MaskSettings])[],
): Iterable<[string, MaskSettings]> {
  const masks = new Map(stated.map(([path, mask]) => [fold(path), mask]));
  const pairs = Object.entries(templates ?? {}).map(([key, text]) => ({
    key,
    fields: parseKeyTemplate(text).fields,
  }));
  function* cover(heir: string, from: readonly string[]): Iterable<[string, MaskSettings]> {
    const methods = from
      .map((name) => masks.get(fold(name))?.method ?? 'none')
      .filter((method) => method !== 'none');
    if (methods.length === 0 || masks.has(fold(heir))) return;
    const mask: MaskSettings = { method: methods.every((method) => method === 'hmac') ? 'hmac' : 'redact' };
    masks.set(fold(heir), mask);
    yield [heir, mask];
  }
  for (const { key, fields } of pairs) for (const field of fields) yield* cover(field, [key]);
  for (const { key, fields } of pairs) yield* cover(key, fields);
}

/** What is left of a value that is masked whole. It does not show the value's length. */
export const REDACTED = '****';

const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

export type Tokenise = (text: string) => string;

/** HMAC-SHA-256 in lower-case hex, which no collation confuses. */
export function tokeniser(key: Uint8Array): Tokenise {
  return (text) => createHmac('sha256', key).update(text).digest('hex');
}

/** Masks one value. Whatever the method cannot read is masked whole. */
export function maskValue(value: Exclude<Value, null>, mask: MaskSettings, tokenise: Tokenise): string {
  if (isStruct(value) || value instanceof Json) return REDACTED;
  if (mask.method === 'hmac') return tokenise(value instanceof Decimal ? value.canonical() : toText(value));
  if (value instanceof Uint8Array) return REDACTED;
  if (mask.method === 'partial') return partly([...toText(value)], mask);
  return mask.pattern ? byPattern([...toText(value)], [...mask.pattern]) : REDACTED;
}

function partly(characters: readonly string[], { keepFirst = 0, keepLast = 0 }: MaskSettings): string {
  const end = characters.length - keepLast;
  if (end <= keepFirst) return REDACTED;
  return characters.map((character, at) => (at < keepFirst || at >= end ? character : '*')).join('');
}

function byPattern(characters: readonly string[], pattern: readonly string[]): string {
  const fits = (character: string, at: number) =>
    pattern[at] === '#' || pattern[at] === '*' ? LETTER_OR_DIGIT.test(character) : pattern[at] === character;
  if (characters.length !== pattern.length || !characters.every(fits)) return REDACTED;
  return characters.map((character, at) => (pattern[at] === '*' ? '*' : character)).join('');
}
