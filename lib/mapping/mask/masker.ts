import { conversionsFor } from '../../event/conversions.js';
import { unlessBad } from '../../event/errors.js';
import { toJson } from '../../event/json.js';
import { memoize, memoizeWeakly } from '../../event/memoize.js';
import {
  checkDepth,
  field,
  isList,
  isStruct,
  Json,
  type Struct,
  setField,
  type Value,
} from '../../event/value.js';
import type { SourceTable, WAEvent } from '../../event/wa-event.js';
import { columnRulesOf } from '../column-rules.js';
import type { Reading } from '../expression/scope.js';
import { fold } from '../names.js';
import { foldedSteps, isIndex, opened, overlap, startsWith } from '../path.js';
import type { Mapping } from '../settings.js';
import {
  hasMasks,
  impliedRules,
  type MaskRule,
  maskValue,
  REDACTED,
  statedRules,
  type Tokenise,
} from './rules.js';

/** The rules as a tree of folded names. A list shares its node with its elements. */
interface Branch {
  rule?: MaskRule;
  readonly children: Map<string, Branch>;
}

/** Masks both images of an event before any column is read, so that no route to a target avoids it. */
export class Masker {
  /** Every rule but `none`. */
  readonly rules: readonly MaskRule[];
  /** The rules that some mapping spells out, `none` included. */
  readonly stated: readonly MaskRule[];
  /** How the target's columns read a masked row. */
  readonly reading: Reading;
  private readonly listDepth: number;
  private readonly hasOwnMasks: boolean;
  private readonly root: Branch = { children: new Map() };

  constructor(private readonly mapping: Mapping) {
    this.listDepth = foldedSteps(mapping.explode?.from ?? '').length;
    this.hasOwnMasks = hasMasks(mapping);
    this.reading = { ...mapping, withholds: columnRulesOf(mapping).isWithheld };
    this.stated = statedRules(mapping);
    this.rules = [...this.stated, ...impliedRules(mapping, this.stated)].filter(
      ({ mask }) => mask.method !== 'none',
    );
    for (const rule of this.rules) for (const place of rule.places) this.plant(place, rule);
  }

  /** The rules that change what `path` gives: on it, above it or inside it. */
  touching(path: string): MaskRule[] {
    return this.rulesAt(path, overlap);
  }

  /** The rule that replaces or drops all that `path` gives. */
  covering(path: string): MaskRule | undefined {
    return this.rulesAt(path, startsWith)[0];
  }

  /** Whether a mask, and not a mere exclusion, hides any of a source column. */
  readonly hides = memoize((name: string) => this.touching(name).some((rule) => !rule.isExclusion));

  /** Whether the event's id must not be made from its values as they are. */
  guards(event: WAEvent): boolean {
    // A mask that is inherited for other tables' sake leaves this one's ids as they were.
    return this.hasOwnMasks || (this.mapping.inherited !== undefined && event.columns.some(this.hides));
  }

  apply(event: WAEvent, tokenise: Tokenise): WAEvent {
    if (this.rules.length === 0) return event;
    const { image, beforeImage } = event;
    return event.with({
      image: this.maskFields(this.asStreamed(image, event.table), this.root, tokenise, 0),
      beforeImage: beforeImage && this.maskFields(beforeImage, this.root, tokenise, 0),
    });
  }

  /** A value must get one token, whether it was backfilled or streamed. */
  private asStreamed(image: Struct, { types }: SourceTable): Struct {
    let streamed = image;
    for (const [name, convert] of conversionsFor(types) ?? []) {
      const [type, value] = [types?.get(name), field(image, name)];
      if (type?.readFrom && value !== undefined && this.root.children.has(fold(name)))
        streamed = { ...streamed, [name]: convert(value, type) };
    }
    return streamed;
  }

  private rulesAt(path: string, relates: typeof overlap): MaskRule[] {
    const [own, inList] = columnRulesOf(this.mapping).sourcePathsOf(path).map(foldedSteps);
    // A bare name may be the parent's column, which a mask on the whole list leaves alone.
    const fits = (place: readonly string[]) =>
      (own && relates(own, place)) || (inList && place.length > this.listDepth && relates(inList, place));
    return this.rules.filter(({ places }) => places.some(fits));
  }

  private plant(place: readonly string[], rule: MaskRule): void {
    let branch = this.root;
    for (const step of place) {
      const child = branch.children.get(step) ?? { children: new Map() };
      branch.children.set(step, child);
      branch = child;
    }
    branch.rule ??= rule;
  }

  private maskFields(struct: Struct, branch: Branch, tokenise: Tokenise, depth: number): Struct {
    const masked: Record<string, Value> = {};
    for (const name in struct) {
      const value = struct[name] as Value;
      const child = branch.children.get(fold(name)) ?? (depth > 0 && isIndex(name) ? branch : undefined);
      if (child?.rule?.mask.method === 'drop') continue;
      setField(masked, name, child ? this.mask(value, child, tokenise, depth + 1) : value);
    }
    return masked;
  }

  private mask(value: Value, branch: Branch, tokenise: Tokenise, depth: number): Value {
    if (value === null) return null;
    checkDepth(depth);
    if (isList(value)) return value.map((item) => this.mask(item, branch, tokenise, depth + 1));
    if (branch.rule) return maskValue(value, branch.rule.mask, tokenise);
    if (isStruct(value)) return this.maskFields(value, branch, tokenise, depth);
    const document = unlessBad(() => opened(value));
    if (!isStruct(document) && !isList(document)) return REDACTED;
    return new Json(toJson(this.mask(document, branch, tokenise, depth + 1)));
  }
}

export const maskerOf = memoizeWeakly((mapping: Mapping) => new Masker(mapping));
