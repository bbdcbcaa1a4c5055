import { BadRecord } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { WAEvent } from '../../event/wa-event.js';
import { type ColumnRules, columnRulesOf } from '../column-rules.js';
import { isPartialUpdate } from '../expression/scope.js';
import { fold } from '../names.js';
import { foldedSteps, isIndex, overlap, startsWith } from '../path.js';
import type { Mapping } from '../settings.js';
import type { Slot } from '../slots.js';
import { isSlip, resembles, sharesWord } from './likeness.js';
import { type Masker, maskerOf } from './masker.js';
import { type Miss, missesOf } from './misses.js';
import { exclusionRules, type MaskRule } from './rules.js';

/** What a target shows about names. */
export interface SpellingTarget {
  readonly schema: Schema;
  readonly slots: readonly Slot[];
  /** It gains a column for whatever records bring, so a column that it lacks shows nothing. */
  readonly grows: boolean;
}

const LACKING = 'the record lacks this column, so a misspelling could let the real one through';

/**
 * A mask or an exclude that is misspelt would let the real column through. So a record that lacks
 * the column is written only if nothing that it holds could be what was meant. Nothing is remembered
 * from one record to the next.
 */
export class SpellingCheck {
  private readonly masker: Masker;
  private readonly columnRules: ColumnRules;
  private readonly doubted: readonly MaskRule[];
  /** Masks whose result the target has no place for, which suggests that they name the wrong thing. */
  private readonly homeless: ReadonlySet<MaskRule>;
  /** Masks that no column bears out, in a target that would take the real one under any name. */
  private readonly unproven: ReadonlySet<MaskRule>;
  private readonly readable: ReadonlySet<string | undefined>;
  private readonly keyNames: ReadonlySet<string>;
  private readonly takes: (name: string) => boolean;

  constructor(
    private readonly mapping: Mapping,
    { schema, slots, grows }: SpellingTarget,
  ) {
    this.masker = maskerOf(mapping);
    this.columnRules = columnRulesOf(mapping);
    const { declared, sourcePathsOf, readsWholeRows } = this.columnRules;
    const isMatching = mapping.otherColumns === 'match';
    const named = new Set(slots.flatMap(({ declared, column }) => (declared ? column.name : [])));
    const columns = schema.columns.flatMap(({ name, generated }) => (generated ? [] : name));
    const byName = isMatching && !grows ? columns.filter((name) => !named.has(name)) : [];
    const known = [...declared.flatMap(({ reads }) => reads), ...byName]
      .flatMap(sourcePathsOf)
      .map(foldedSteps);
    const isKnown = ({ places }: MaskRule, relates: typeof overlap) =>
      places.some((place) => known.some((steps) => relates(steps, place)));

    const { stated } = this.masker;
    this.doubted = [...stated, ...exclusionRules(mapping)].filter(
      (rule) => rule.mask.method !== 'none' && !isKnown(rule, startsWith),
    );
    const takesAll = (isMatching && grows) || mapping.restColumn !== undefined || readsWholeRows;
    const lacksPlace = (rule: MaskRule) => rule.mask.method !== 'drop' && !isKnown(rule, overlap);
    this.homeless = new Set(takesAll || mapping.parquet ? [] : this.doubted.filter(lacksPlace));
    const stored = new Set(columns.map(fold));
    const isStored = ({ places }: MaskRule) => places.some((place) => stored.has(place[0] ?? ''));
    this.unproven = new Set(takesAll ? this.doubted.filter((rule) => !isStored(rule)) : []);
    this.readable = new Set(
      stated.flatMap(({ mask, path }) =>
        mask.method === 'none' ? [fold(path), foldedSteps(path).at(-1)] : [],
      ),
    );
    this.keyNames = new Set(slots.flatMap(({ isKey, reads }) => (isKey ? reads.map(fold) : [])));
    const matched = new Set(byName.map(fold));
    this.takes = (name) => takesAll || matched.has(fold(name));
  }

  /**
   * Takes an event that is not yet masked. Throws if it must not be written. A delete seldom has
   * every column, so false says to write only its key.
   */
  allows(event: WAEvent): boolean {
    let isClear = true;
    for (const rule of this.doubted) {
      if (Object.hasOwn(event.image, rule.path)) continue;
      const misses = missesOf(rule, event, this.mapping.sourceColumns);
      if (misses.length === 0) continue;
      if (event.table.positional && !rule.places.some(([root = '']) => isIndex(root))) {
        throw new BadRecord(`${labelOf(rule)}: the record does not name its columns`, 'set sourceColumns');
      }
      const slip = this.lookalike(rule, misses, isSlip);
      if (slip !== undefined) {
        throw new BadRecord(
          `${labelOf(rule)}: the source has "${slip}" instead, unmasked`,
          `mend the name, or if that is another column, say so with mask: { ${slip}: none }`,
        );
      }
      const doubt = this.doubtAbout(rule, misses, event);
      if (doubt === undefined) continue;
      const otherwise = rule.isExclusion
        ? 'remove it if the table has no such column'
        : 'set optional: true on the mask';
      if (event.op !== 'delete')
        throw new BadRecord(`${labelOf(rule)}: ${doubt}`, `mend the name, or ${otherwise}`);
      isClear = false;
    }
    return isClear;
  }

  /** Why a name may be more than a slip away from its column. */
  private doubtAbout(rule: MaskRule, misses: readonly Miss[], event: WAEvent): string | undefined {
    const { key, format } = event.table;
    const isAtTop = misses.filter(({ parents }) => parents.length === 0).length === rule.places.length;
    const isAbsent = isAtTop && this.namesAllColumns(event);
    // A wildcard's exclude is written for many tables, and most lack the column.
    if (rule.mask.optional)
      return rule.isExclusion && !rule.from && isAbsent && !/[*?]/.test(this.mapping.source)
        ? LACKING
        : undefined;
    const isDocument = format.hasItems || format.omitsNulls || !isAtTop;
    if (isAbsent || this.homeless.has(rule)) return LACKING;
    // A table's inserts show whether the name is right. Nothing does for a document.
    const isAlike = (step: string, name: string) =>
      isDocument
        ? resembles(step, name) || sharesWord(step, name)
        : resembles(step, name) && !key?.some((each) => fold(each) === name);
    // A whole path, taken for one column's name, is like each of its own steps.
    const ofSteps = misses.filter(({ step }) => !step.includes('.'));
    const alike = this.lookalike(rule, ofSteps, isAlike);
    if (alike) return `the record lacks this column, and has "${alike}", unmasked`;
    return isDocument && this.unproven.has(rule) ? LACKING : undefined;
  }

  private namesAllColumns(event: WAEvent): boolean {
    const { format, types } = event.table;
    if (types) return true;
    if (format.hasItems || format.omitsNulls) return false;
    return !isPartialUpdate(event, this.mapping);
  }

  /** The path of a column that is like the one missed, and that would be written readable. */
  private lookalike(rule: MaskRule, misses: readonly Miss[], isAlike: typeof isSlip): string | undefined {
    for (const { parents, step, names } of misses) {
      const found = names.find((name) => isAlike(step, fold(name)) && this.isExposed(rule, parents, name));
      if (found !== undefined) return [...parents, found].join('.');
    }
    return undefined;
  }

  private isExposed(rule: MaskRule, parents: readonly string[], name: string): boolean {
    const { isRead, isExcluded, isConsumed } = this.columnRules;
    const [root = name] = parents;
    const steps = [...parents, name].map(fold);
    const isHidden = this.masker.rules.some(({ places }) => places.some((place) => startsWith(steps, place)));
    if (isHidden || this.readable.has(fold(name))) return false;
    const list = this.mapping.explode && foldedSteps(this.mapping.explode.from);
    const isElementField = list?.length === parents.length && startsWith(steps, list);
    if (parents.length > 0 && !isElementField) return isRead(root) || (this.takes(root) && !isExcluded(root));
    // Nobody means to exclude the target's key, or a column that the same mapping asks for.
    const isAskedFor = !rule.from && isRead(name) && foldedSteps(rule.path).length === 1;
    if (rule.isExclusion && (isAskedFor || this.keyNames.has(fold(name)))) return false;
    return isRead(name) || isConsumed(name) || (!isExcluded(name) && (isElementField || this.takes(name)));
  }
}

function labelOf({ path, isExclusion, from }: MaskRule): string {
  return `${isExclusion ? `exclude "${path}"` : `mask.${path}`}${from ? ` of mapping "${from}"` : ''}`;
}
