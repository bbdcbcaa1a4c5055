import { groupBy } from '../event/collections.js';
import { BadRecord, SetupError } from '../event/errors.js';
import { hasNames } from '../event/key-order.js';
import { memoize } from '../event/memoize.js';
import type { Column, Schema } from '../event/schema.js';
import type { Struct } from '../event/value.js';
import type { Format } from '../event/wa-event.js';
import { type ColumnRules, columnRulesOf } from './column-rules.js';
import { ambiguity, fold, matchName } from './names.js';
import { stepsOf } from './path.js';
import type { Mapping } from './settings.js';
import type { Slot } from './slots.js';

const MAX_UNMATCHED = 10_000;
const MAX_RECENT = 4;

/** Where a slot's value is in an image. */
export interface SlotSource {
  readonly name: string;
  /** The rest of a dotted path. */
  readonly steps?: readonly string[];
  /** Another column of the same image that matches as well. */
  readonly rival?: string;
}

/** What one set of source column names means for a target. */
export interface Shape {
  readonly names: readonly string[];
  /** For each slot. Undefined where the image lacks its source. */
  readonly sources: readonly (SlotSource | undefined)[];
  /** The names that nothing takes. */
  readonly rest: readonly string[];
}

/** What the images so far have shown. */
export interface Findings {
  readonly unmatched: Set<string>;
  /** The source columns that matched by name, by target index. */
  readonly matched: Map<number, Set<string>>;
}

/** Matches names once for each set of columns, since neighbouring rows mostly have the same. */
export class Shapes {
  private readonly rules: ColumnRules;
  private readonly known = memoize((names: string) => this.match(JSON.parse(names)));
  /** By folded name. */
  private readonly targets: ReadonlyMap<string, readonly Column[]>;
  /** New rows, old rows and keys take turns. */
  private readonly recent: Shape[] = [];

  constructor(
    private readonly mapping: Mapping,
    schema: Schema,
    private readonly slots: readonly Slot[],
    private readonly format: Format,
    private readonly findings: Findings,
  ) {
    this.rules = columnRulesOf(mapping);
    this.targets = groupBy(schema.columns, ({ name }) => fold(name));
  }

  of(image: Struct): Shape {
    for (const shape of this.recent) if (hasNames(image, shape.names)) return shape;
    const shape = this.ofNames(Object.keys(image));
    if (this.recent.unshift(shape) > MAX_RECENT) this.recent.pop();
    return shape;
  }

  ofNames(names: readonly string[]): Shape {
    return this.known(JSON.stringify(names));
  }

  ambiguous({ column }: Slot, { name, rival = '' }: SlotSource): Error {
    // Items have no fixed columns, so one odd item is no fault of the set-up.
    return new (this.format.hasItems ? BadRecord : SetupError)(ambiguity(column.name, [name, rival]));
  }

  /** The column that a source column matches by name. Declaring one settles a choice between two. */
  private targetOf(source: string): string | undefined {
    const alike = this.targets.get(fold(source)) ?? [];
    const names = alike.filter(({ name, isExact }) => !isExact || name === source).map(({ name }) => name);
    if (names.length > 1 && this.rules.isConsumed(source)) return names.find((name) => name === source);
    return matchName(source, names);
  }

  private match(names: readonly string[]): Shape {
    const { rules, mapping, findings } = this;
    const alike = groupBy(names, fold);
    const sources = this.slots.map((slot) => this.sourceOf(slot, (name) => alike.get(fold(name)) ?? []));
    const taken = new Set(sources.map((source) => (source?.steps ? undefined : source?.name)));
    this.slots.forEach(({ index }, at) => {
      const name = sources[at]?.name;
      if (name !== undefined)
        findings.matched.set(index, (findings.matched.get(index) ?? new Set()).add(name));
    });
    const isGenerated = (name: string) => this.targets.get(fold(name))?.some(({ generated }) => generated);
    const rest = names.filter(
      (name) =>
        !taken.has(name) &&
        !rules.isExcluded(name) &&
        !rules.isConsumed(name, this.format.exactNames) &&
        name !== mapping.explode?.index,
    );
    if (mapping.otherColumns === 'match' && !mapping.restColumn) {
      for (const name of rest) {
        const isUnread = !rules.isRead(name, this.format.exactNames) && !isGenerated(name);
        if (isUnread && findings.unmatched.size < MAX_UNMATCHED) findings.unmatched.add(name);
      }
    }
    return { names, sources, rest };
  }

  private sourceOf(
    { column, declared, isRest }: Slot,
    alike: (name: string) => readonly string[],
  ): SlotSource | undefined {
    if (isRest || declared?.expression) return undefined;
    const fillsColumn = (name: string) => this.targetOf(name) === column.name;
    if (!declared) return best(column.name, alike(column.name).filter(fillsColumn));
    const { from } = declared.settings;
    // Where the mapping declares both `line_1` and `line1`, or reads from both, neither stands in for the other.
    const isTwin = (name: string) =>
      (name !== declared.name &&
        fold(name) === fold(declared.name) &&
        Object.hasOwn(this.mapping.columns ?? {}, name)) ||
      (from !== undefined && this.rules.declared.some(({ settings }) => settings.from === name));
    const candidates = (wanted: string) => alike(wanted).filter((name) => name === wanted || !isTwin(name));
    if (from === undefined) return best(declared.name, candidates(declared.name));
    const named = (wanted: string) =>
      best(
        wanted,
        candidates(wanted).filter((name) => !this.format.exactNames || name === wanted),
      );
    const [root = from, ...steps] = stepsOf(from);
    const start = steps.length > 0 && named(root);
    return named(from) ?? (start ? { ...start, steps } : undefined);
  }
}

function best(wanted: string, alike: readonly string[]): SlotSource | undefined {
  if (alike.includes(wanted)) return { name: wanted };
  const [name, rival] = alike;
  return name === undefined ? undefined : { name, rival };
}
