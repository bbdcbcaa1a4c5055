import { distance } from 'fastest-levenshtein';
import { BadRecord, SetupError, unlessBad } from '../../event/errors.js';
import { isList, isStruct, type Value } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { columnRulesOf } from '../column-rules.js';
import { fold } from '../names.js';
import { foldedSteps, opened, startsWith } from '../path.js';
import type { Mapping } from '../settings.js';
import { type Masker, maskerOf } from './masker.js';
import type { MaskRule } from './rules.js';

/**
 * A mask that is misspelt would let the real column through. So no record is written without a
 * mask's column until something shows that the name is right.
 */
export class SpellingCheck {
  private readonly masker: Masker;
  private readonly doubted: readonly MaskRule[];
  private readonly isSettled: (name: string) => boolean;

  /** `targets` are the columns that match by name, which vouch for a mask of the same name. */
  constructor(mapping: Mapping, targets: readonly string[]) {
    this.masker = maskerOf(mapping);
    const { declared, sourcePathsOf, isExcluded } = columnRulesOf(mapping);
    const vouched = [...declared.flatMap(({ reads }) => reads), ...targets]
      .flatMap(sourcePathsOf)
      .map(foldedSteps);
    this.doubted = this.masker.written.filter(
      ({ mask, places }) =>
        mask.method !== 'none' && !places.some((place) => vouched.some((steps) => startsWith(steps, place))),
    );
    const named = new Set(this.masker.written.flatMap(({ places }) => places.flat()));
    this.isSettled = (name) => named.has(fold(name)) || isExcluded(name);
  }

  /**
   * Takes an event that the masker has seen. Throws if it must not be written. A delete seldom has
   * every column and must not be stopped, so false says to write only its key.
   */
  allows(event: WAEvent): boolean {
    let isClear = true;
    for (const rule of this.doubted) {
      if (this.masker.seen.has(rule)) continue;
      const missed = missedSteps(event, rule);
      if (!missed) continue;
      const lookalike = missed
        .flatMap(({ step, names }) => names.filter((name) => isTypo(step, name)))
        .find((name) => !this.isSettled(name));
      if (lookalike !== undefined) {
        throw new (rule.mask.optional ? BadRecord : SetupError)(
          `mask.${rule.path}: the source has "${lookalike}" instead, unmasked`,
          'mend the name, or give that column a mask of its own (none leaves it readable)',
        );
      }
      if (rule.mask.optional) continue;
      if (event.op === 'delete') isClear = false;
      else {
        throw new (event.table.types ? SetupError : BadRecord)(
          `mask.${rule.path}: no record has held this column yet, so a misspelling could let the real one through`,
          'mend the name, or set optional: true on the mask',
        );
      }
    }
    return isClear;
  }
}

/** A step of a path that led nowhere, and the names that stood in its place. */
interface Miss {
  readonly step: string;
  readonly names: readonly string[];
}

/** Undefined when the path ends at a column or at a null, so that nothing can slip past it. */
function missedSteps(event: WAEvent, { places }: MaskRule): Miss[] | undefined {
  const blank = Object.fromEntries(event.columns.map((name) => [name, null]));
  const rows = [event.image, event.beforeImage].map((image) => ({ ...blank, ...image }));
  const [own = [], ...others] = places.map((place) => missesIn(rows, place));
  return own.length === 0 ? undefined : [own, ...others].flat();
}

function missesIn(value: Value, [step, ...rest]: readonly string[]): Miss[] {
  if (step === undefined) return [];
  const parent = unlessBad(() => opened(value));
  if (isList(parent)) return parent.flatMap((item) => missesIn(item, [step, ...rest]));
  if (!isStruct(parent)) return [];
  const names = Object.keys(parent);
  const found = names.filter((name) => fold(name) === step);
  return found.length === 0
    ? [{ step, names }]
    : found.flatMap((name) => missesIn(parent[name] as Value, rest));
}

/** One letter wrong, or two swapped. */
function isTypo(step: string, name: string): boolean {
  const edits = distance(step, fold(name));
  return edits === 1 || (edits === 2 && [...step].sort().join() === [...fold(name)].sort().join());
}
