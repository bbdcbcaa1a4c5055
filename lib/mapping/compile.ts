import { BadRecord, SetupError } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import type { Schema } from '../event/schema.js';
import type { Format, WAEvent } from '../event/wa-event.js';
import { Change, type Context } from './change.js';
import { columnRulesOf, rootOf } from './column-rules.js';
import { elementsOf } from './explode.js';
import { Scope } from './expression/scope.js';
import { Identities } from './identity.js';
import { type Masker, maskerOf } from './mask/masker.js';
import { type Tokenise, tokeniser } from './mask/methods.js';
import { SpellingCheck } from './mask/spelling.js';
import { fold } from './names.js';
import type { MappedRow, RowChange } from './row-change.js';
import { type Pass, RowReader } from './row-reader.js';
import { type Selector, selectorOf } from './select.js';
import type { Mapping } from './settings.js';
import type { Findings } from './shapes.js';
import { layOut, type Slot, type SlotPlan } from './slots.js';

export { matchName } from './names.js';

export interface CompileOptions {
  /** From `loadHashKey`. */
  readonly hashKey?: Uint8Array;
}

/** Binds a mapping to a target's columns. A wrong set-up throws `SetupError`. */
export function compile(mapping: Mapping, schema: Schema, options: CompileOptions = {}): Projection {
  return new Projection(mapping, schema, options);
}

const NEW_ROW: Pass = { mustFit: 'all', defaults: 'all' };
const NEW_KEY: Pass = { ...NEW_ROW, keysOnly: true };
const OLD_ROW: Pass = { mustFit: 'none', defaults: 'all' };
const DELETED_ROW: Pass = { mustFit: 'key', defaults: 'key' };
const DELETED_KEY: Pass = { ...DELETED_ROW, keysOnly: true };

/** Turns events into a target's rows. Sets of numbers hold indexes into the schema's columns. */
export class Projection {
  /** The columns that the mapping names. */
  readonly declared: ReadonlySet<number>;
  /** The columns that a mask changes, wholly or in part. */
  readonly masked: ReadonlySet<number>;
  /** The columns declared from an exploded element or its index. The rest of the key is the parent's. */
  readonly elementColumns: ReadonlySet<number>;
  readonly matchesByName: boolean;
  private readonly findings: Findings = { unmatched: new Set(), matched: new Map() };
  private readonly layout: SlotPlan;
  private readonly selector: Selector;
  private readonly masker: Masker;
  private readonly spelling: SpellingCheck;
  private readonly tokenise: Tokenise;
  private readonly contextOf: (format: Format) => Context;

  constructor(
    private readonly mapping: Mapping,
    private readonly schema: Schema,
    { hashKey }: CompileOptions,
  ) {
    this.layout = layOut(mapping, schema);
    const { slots, keySlots } = this.layout;
    const indexes = (has: (slot: Slot) => unknown) => new Set(slots.filter(has).map(({ index }) => index));
    this.declared = indexes((slot) => slot.declared);
    this.masked = indexes((slot) => slot.isMasked);
    this.elementColumns = indexes((slot) => slot.isElement);
    this.matchesByName = mapping.otherColumns === 'match';
    this.selector = selectorOf(mapping);
    this.masker = maskerOf(mapping);
    this.spelling = new SpellingCheck(
      mapping,
      slots.filter((slot) => !slot.declared).flatMap(({ reads }) => reads),
    );
    if (!hashKey && this.masker.rules.some(({ mask }) => mask.method === 'hmac')) {
      throw new SetupError(
        `mapping "${mapping.name}": hmac needs its key`,
        'pass the one that loadHashKey gives',
      );
    }
    this.tokenise = tokeniser(hashKey ?? new Uint8Array());
    const identities = new Identities(mapping, hashKey && this.tokenise);
    this.contextOf = memoizeWeakly((format) => ({
      reader: new RowReader(mapping, schema, slots, format, this.findings),
      identities,
      keySlots,
    }));
  }

  /** The source columns seen so far that have no target, and that the mapping does not leave out. */
  get unmatched(): ReadonlySet<string> {
    return this.findings.unmatched;
  }

  /** Undefined when the mapping leaves the event out. Throws `BadRecord`, naming the column. */
  apply(event: WAEvent): RowChange | undefined {
    const selected = this.selector.select(event);
    if (!selected) return undefined;
    const { event: named, op } = selected;
    const context = this.contextOf(event.table.format);
    context.identities.check(named);
    const scope = Scope.of(this.masker.apply(named, this.tokenise), this.mapping, named);
    if (op === 'truncate') return new Change(event, op, [], context, named, scope);
    const { reader } = context;
    const isCleared = this.spelling.allows(named);
    if (op === 'delete') {
      const pass = isCleared ? DELETED_ROW : DELETED_KEY;
      const old = op === event.op ? scope : scope.before;
      const row = old === scope ? reader.read(scope, pass) : this.rowLeaving(reader, scope);
      const change = new Change(event, op, row, context, named, scope);
      if (old && this.mapping.explode) change.children = this.oldChildren(reader, old, pass, row);
      return change;
    }
    const change = new Change(event, op, reader.read(scope, NEW_ROW), context, named, scope);
    if (scope.hasGaps) this.settleGaps(change, reader, scope);
    if (this.mapping.explode) this.addChildren(change, reader, scope);
    if (this.layout.awaited.length > 0) this.checkAwaited(scope);
    return change;
  }

  /**
   * An update's old key, in the order of the schema's key. Undefined when the source gave none of it,
   * or one that the target cannot hold.
   */
  keyBefore(change: RowChange): MappedRow | undefined {
    return (change as Change).keyBefore();
  }

  /** The columns that a source column goes to. */
  targetsOf(sourceColumn: string): number[] {
    const { slots } = this.layout;
    const { isExcluded, isConsumed } = columnRulesOf(this.mapping);
    if (this.masker.covering(sourceColumn)?.mask.method === 'drop') return [];
    const isSource = (name: string) => fold(name) === fold(sourceColumn);
    const targets = slots.filter(
      ({ index, reads }) => reads.some(isSource) || this.sourcesOf(index).some(isSource),
    );
    const isRest = targets.length === 0 && !isExcluded(sourceColumn) && !isConsumed(sourceColumn);
    return (isRest ? slots.filter((slot) => slot.isRest) : targets).map(({ index }) => index);
  }

  /** The source columns that a column reads, as far as is known. A template's field counts as its key. */
  sourcesOf(index: number): string[] {
    const reads = this.layout.slots.find((slot) => slot.index === index)?.reads ?? [];
    const names = [...(this.findings.matched.get(index) ?? reads.map(rootOf))];
    return [...new Set(names.flatMap(columnRulesOf(this.mapping).originsOf))];
  }

  /** The old values of a row that an update takes out of the mapping. */
  private rowLeaving(reader: RowReader, scope: Scope): MappedRow {
    const { before } = scope;
    if (before && !before.isPartial) return reader.read(before, DELETED_ROW);
    const row = before
      ? reader.read(before, { ...OLD_ROW, defaults: 'none' })
      : this.schema.columns.map(() => undefined);
    const key = reader.read(scope.over({ ...scope.image, ...before?.image }), NEW_KEY);
    return row.map((cell, index) => (key[index] === undefined ? cell : key[index]));
  }

  /** Finds what an image with unchanged columns keeps, and takes the rest of its key from the old row. */
  private settleGaps(change: Change, reader: RowReader, scope: Scope): void {
    const { row } = change;
    const unknown = reader.unknownIn(scope, row);
    if (change.op !== 'update') {
      if (!unknown[0]) return;
      throw new BadRecord(
        `column "${unknown[0].column.name}": the source marked it as unchanged in a new row`,
        'have the source send whole rows (on PostgreSQL, REPLICA IDENTITY FULL)',
      );
    }
    const missingKey = unknown.filter(({ isKey }) => isKey);
    if (missingKey.length > 0 && scope.before) {
      const key = reader.read(scope.over({ ...scope.before.image, ...scope.image }), NEW_KEY);
      for (const { index } of missingKey) row[index] = key[index];
    }
    const kept = scope.isPartial
      ? this.schema.columns.flatMap(({ generated }, index) => (generated ? [] : index))
      : unknown.map(({ index }) => index);
    const unchanged = kept.filter((index) => row[index] === undefined);
    if (unchanged.length > 0) change.unchanged = unchanged;
  }

  private addChildren(change: Change, reader: RowReader, scope: Scope): void {
    change.children = this.childrenOf(reader, scope, NEW_ROW, change.row);
    if (!change.children && change.op !== 'update') {
      throw new BadRecord(
        'explode: the source marked the list as unchanged in a new row',
        'have the source send whole rows',
      );
    }
    const { children, unchanged } = change;
    if (children && unchanged) {
      // The list is replaced whole, so none of its elements' columns keeps a value.
      const isFromList = (index: number) =>
        this.elementColumns.has(index) || children.some((row) => row[index] !== undefined);
      const kept = unchanged.filter((index) => !isFromList(index));
      change.unchanged = kept.length > 0 ? kept : undefined;
    }
    const { before } = scope;
    if (before) change.childrenBefore = this.oldChildren(reader, before, OLD_ROW, change.row);
  }

  private oldChildren(reader: RowReader, old: Scope, pass: Pass, parent: MappedRow): MappedRow[] | undefined {
    try {
      return this.childrenOf(reader, old, pass, parent);
    } catch (error) {
      if (error instanceof BadRecord) return undefined;
      throw error;
    }
  }

  private childrenOf(
    reader: RowReader,
    scope: Scope,
    pass: Pass,
    parent: MappedRow,
  ): MappedRow[] | undefined {
    const { explode, otherColumns } = this.mapping;
    const { isRead } = columnRulesOf(this.mapping);
    const noteHidden = (path: string) => {
      if (otherColumns === 'match' && !isRead(path)) this.findings.unmatched.add(path);
    };
    return (explode && elementsOf(scope, explode, noteHidden))?.map((image) => {
      const row = reader.read(scope.over(image), pass, true);
      for (const slot of this.layout.keySlots)
        if (slot && row[slot.index] === undefined) row[slot.index] = parent[slot.index];
      return row;
    });
  }

  private checkAwaited(scope: Scope): void {
    for (const {
      name,
      reads: [path = name],
    } of this.layout.awaited) {
      if ((scope.readPath(path) ?? null) === null) continue;
      if (this.mapping.sql?.create) this.findings.unmatched.add(path);
      else
        throw new SetupError(
          `mapping "${this.mapping.name}": the target has no column "${name}"`,
          'add it, or take it out of the mapping',
        );
    }
  }
}
