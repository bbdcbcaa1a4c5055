import { unlessBad } from '../../event/errors.js';
import { field, isList, isStruct, type Value } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { fold } from '../names.js';
import { isIndex, opened } from '../path.js';
import type { MaskRule } from './rules.js';

/** A step of a path that led nowhere, and the names that stood in its place under `parents`. */
export interface Miss {
  readonly parents: readonly string[];
  readonly step: string;
  readonly names: readonly string[];
}

/**
 * Where a record lacks a rule's column. Nowhere if either image holds it, if the source's columns
 * are known to include it, or if its path ends at a null, past which nothing can slip.
 */
export function missesOf(
  { places }: MaskRule,
  event: WAEvent,
  sourceColumns: readonly string[] = [],
): Miss[] {
  const misses: Miss[] = [];
  function matching(names: readonly string[], step: string, parents: readonly string[]): string[] {
    const found = names.filter((name) => fold(name) === step);
    if (found.length === 0) misses.push({ parents, step, names });
    return found;
  }
  function holds(value: Value | undefined, steps: readonly string[], parents: readonly string[]): boolean {
    const [step, ...rest] = steps;
    if (step === undefined) return true;
    const parent = unlessBad(() => opened(value ?? null));
    if (isList(parent)) return parent.some((item) => holds(item, steps, parents));
    if (!isStruct(parent)) return false;
    const names = Object.keys(parent);
    return (
      names.some((name) => isIndex(name) && holds(parent[name], steps, parents)) ||
      matching(names, step, parents).some((name) => holds(parent[name], rest, [...parents, name]))
    );
  }

  const columns = [...event.columns, ...sourceColumns];
  const images = [event.image, event.beforeImage ?? {}];
  for (const [root = '', ...rest] of places) {
    const isHeld = matching(columns, root, []).some((name) =>
      images.some((image) => holds(field(image, name), rest, [name])),
    );
    if (isHeld || misses.length === 0) return [];
  }
  return misses;
}
