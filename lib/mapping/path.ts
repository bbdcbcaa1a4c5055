import { unlessBad } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import { memoizeWeakly } from '../event/memoize.js';
import { field, isList, isStruct, Json, type Struct, type Value } from '../event/value.js';
import { fold, nameMatcher } from './names.js';

/** `lines[0].sku` and `lines.0.sku` both give `lines`, `0` and `sku`. */
export function stepsOf(path: string): string[] {
  return path.replace(/\[(\d+|\*)?\]/g, (_, index = '*') => `.${index}`).split('.');
}

export function isIndex(step: string): boolean {
  return /^(?:\d+|\*)$/.test(step);
}

/** A path as masks compare it: without case, underscores or places in lists. */
export function foldedSteps(path: string): string[] {
  return stepsOf(path)
    .filter((step, at) => at === 0 || !isIndex(step))
    .map(fold);
}

export function startsWith(steps: readonly string[], start: readonly string[]): boolean {
  return start.every((step, at) => step === steps[at]);
}

/** Whether one path holds the other. */
export function overlap(a: readonly string[], b: readonly string[]): boolean {
  return startsWith(a, b) || startsWith(b, a);
}

const matcherOf = memoizeWeakly((image: Struct) => nameMatcher(Object.keys(image)));

/** A column by its exact name or, unless names are `exact`, by one that differs in case and underscores. */
export function findColumn(image: Struct, name: string, exact: boolean): Value | undefined {
  const value = field(image, name);
  if (value !== undefined || exact) return value;
  const alike = matcherOf(image)(name);
  return alike === undefined ? undefined : image[alike];
}

/** Relational sources send documents as JSON text, and paths reach into those too. */
export function opened(value: Value): Value {
  if (value instanceof Json) return parseJson(value.text);
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  return unlessBad(() => parseJson(value)) ?? value;
}

/** Undefined where the path leads nowhere. */
export function descend(start: Value, steps: readonly string[]): Value | undefined {
  let value: Value | undefined = start;
  for (const step of steps) {
    const parent = opened(value);
    if (isList(parent)) value = isIndex(step) ? parent[Number(step)] : undefined;
    else value = isStruct(parent) ? field(parent, step) : undefined;
    if (value === undefined) break;
  }
  return value;
}
