import { BadRecord, SetupError, unlessBad } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import type { Schema } from '../event/schema.js';
import type { Format, SourceTable, WAEvent } from '../event/wa-event.js';
import { columnRulesOf, rootOf } from './column-rules.js';
import { Doubts } from './doubts.js';
import { elementsOf } from './explode.js';
import { Scope } from './expression/scope.js';
import type { ExtraInput } from './expression/term.js';
import { Imprints } from './imprints.js';
import { KeyTracker } from './key-tracker.js';
import { type Masker, maskerOf } from './mask/masker.js';
import { type Tokenise, tokeniser } from './mask/rules.js';
import { SpellingCheck } from './mask/spelling.js';
import { fold, missingColumn } from './names.js';
import { type ChangeContext, Identities, RowChange } from './row-change.js';
import type { MappedRow } from './row-reader.js';
import { type Pass, RowReader } from './row-reader.js';
import { hasWholeOldRow, type Selector, selectorOf } from './select.js';
import type { Mapping } from './settings.js';
import type { Findings } from './shapes.js';
import type { Slot, SlotPlan } from './slots.js';
import { planSlots } from './slots.js';

export interface ProjectionOptions {
  /** From `loadHashKey`. */
  readonly hashKey?: Uint8Array;
  /** The target keeps every change and finds no row by its key, so it needs no old keys. */
  readonly isLog?: boolean;
  /** The target gains columns as records bring them. */
  readonly grows?: boolean;
  /** The one name that the target knows its source by, where a backfill and a feed may spell it differently. */
  readonly source?: string;
}

const NEW_ROW: Pass = { mustFit: 'all', defaults: 'all' };
const NEW_KEY: Pass = { ...NEW_ROW, keysOnly: true };
const OLD_ROW: Pass = { mustFit: 'none', defaults: 'all' };
const DELETED_ROW: Pass = { mustFit: 'key', defaults: 'key' };
const DELETED_KEY: Pass = { ...DELETED_ROW, keysOnly: true };

/** Whether a target must hear of it when this event's new row fails the filter. */
export function tellsLeftOut(event: WAEvent): boolean {
  return event.op === 'snapshot' ? !event.table.format.hasItems : !event.feedHasOldRows;
}

/** A mapping bound to a target's columns. Numbers are indexes into the schema's columns. */
export class Projection {
  /** The columns that the mapping fills, and how. */
  readonly slots: ReadonlyMap<number, Slot>;
  /** The key's mapped columns, less those that come from an exploded element. */
  readonly key: readonly number[];
  private readonly findings: Findings = { unmatched: new Set(), matched: new Map() };
  private readonly plan: SlotPlan;
  private readonly selector: Selector;
  private readonly masker: Masker;
  private readonly spelling: SpellingCheck;
  readonly tokenise: Tokenise;
  private readonly contextOf: (format: Format) => ChangeContext;
  private readonly tracksKeys: boolean;
  private readonly isLog: boolean;
  private readonly doubts: Doubts;
  private readonly keys: KeyTracker;
  private readonly imprints: Imprints;
  /** By the folded name of a source column that they read. */
  private readonly readers = new Map<string, Slot[]>();
  private readonly restSlots: readonly Slot[];

  /** A wrong set-up throws `SetupError`. */
  constructor(
    private readonly mapping: Mapping,
    private readonly schema: Schema,
    { hashKey, isLog = false, grows = false, source }: ProjectionOptions = {},
  ) {
    this.plan = planSlots(mapping, schema);
    const { slots, keySlots } = this.plan;
    this.slots = new Map(slots.map((slot) => [slot.index, slot]));
    this.key = keySlots.flatMap(({ index, isElement }) => (isElement ? [] : index));
    this.tracksKeys = !isLog && this.key.length > 0;
    this.isLog = isLog;
    for (const slot of slots) {
      for (const name of new Set([...slot.reads, ...this.sourcesOf(slot.index)].map(fold)))
        this.readers.set(name, [...(this.readers.get(name) ?? []), slot]);
    }
    this.restSlots = slots.filter(({ isRest }) => isRest);
    this.doubts = new Doubts(mapping, { slots, grows, slotsOf: (name) => this.slotsOf(name) });
    this.keys = new KeyTracker(mapping, keySlots, this);
    this.imprints = new Imprints(mapping, this.key.length);
    this.selector = selectorOf(mapping);
    this.masker = maskerOf(mapping);
    this.spelling = new SpellingCheck(mapping, { schema, slots, grows });
    if (!hashKey && this.masker.rules.some(({ mask }) => mask.method === 'hmac')) {
      throw new SetupError('hmac needs its key', 'pass the one that loadHashKey gives');
    }
    this.tokenise = tokeniser(hashKey ?? new Uint8Array());
    const identities = new Identities(mapping, hashKey && this.tokenise, source);
    this.contextOf = memoizeWeakly((format) => ({
      reader: new RowReader(mapping, schema, slots, format, this.findings),
      identities,
    }));
  }

  /** The source columns seen so far that have no target, and that the mapping does not leave out. */
  get unmatched(): ReadonlySet<string> {
    return this.findings.unmatched;
  }

  /**
   * Undefined when the mapping leaves the event out. Throws `BadRecord`, naming the column. `filled` names
   * the columns that are known to be the source's, in a target that may have others.
   */
  apply(event: WAEvent, filled?: ReadonlySet<string>): RowChange | undefined {
    const selected = this.selector.select(this.doubts.settle(event, filled), tellsLeftOut(event));
    if (!selected) return undefined;
    const { event: named, op, filter } = selected;
    if (op !== 'delete') this.doubts.check(named);
    const leavesDoubt = this.selector.leavesDoubt(event);
    const mayBeMinimal = filter === 'mayBeOut' && event.table.format.mayOmitUnchanged;
    if (this.isLog && (filter === 'undecided' || mayBeMinimal) && !leavesDoubt) {
      throw new BadRecord(
        'the record leaves out a column that the filter reads',
        'set absent: unchanged if the source logs minimal rows, or absent: null if it leaves out nulls',
      );
    }
    const context = this.contextOf(event.table.format);
    context.identities.check(named);
    const scope = Scope.of(this.masker.apply(named, this.tokenise), this.masker.reading, named);
    if (op === 'truncate') return new RowChange(event, op, [], context, named, scope);
    const change =
      op === 'delete' ? this.removal(event, context, named, scope) : this.write(event, context, named, scope);
    if (!change) return undefined;
    change.filter = op === 'delete' || scope.hasGaps ? filter : undefined;
    change.feedLeavesDoubt = leavesDoubt;
    if (this.tracksKeys) this.keys.identify(change, named, context.reader, scope);
    const { sending } = event.fields;
    if (sending && this.tracksKeys)
      change.imprint = this.imprints.of(change, sending, named, scope.event as WAEvent);
    return change;
  }

  private write(event: WAEvent, context: ChangeContext, named: WAEvent, scope: Scope): RowChange {
    const { reader } = context;
    this.spelling.allows(named);
    const change = new RowChange(event, event.op, reader.read(scope, NEW_ROW), context, named, scope);
    if (scope.hasGaps) this.settleGaps(change, reader, scope);
    if (this.mapping.explode) this.addChildren(change, reader, scope);
    if (this.plan.awaited.length > 0) this.checkAwaited(scope);
    return change;
  }

  private removal(
    event: WAEvent,
    context: ChangeContext,
    named: WAEvent,
    scope: Scope,
  ): RowChange | undefined {
    const { reader } = context;
    if (event.op === 'insert' || event.op === 'snapshot') {
      const key = unlessBad(() => reader.read(scope, NEW_KEY));
      const hasKey = key && this.key.length > 0 && !this.missingKeyIn(key);
      return hasKey ? new RowChange(event, 'delete', key, context, named, scope) : undefined;
    }
    const pass = this.spelling.allows(named) ? DELETED_ROW : DELETED_KEY;
    const old = event.op === 'delete' ? scope : scope.before;
    const row = old === scope ? reader.read(scope, pass) : this.rowLeaving(reader, scope);
    // A row that had no key was never written: it is one of another kind, which the filter leaves out.
    if (this.tracksKeys && this.missingKeyIn(row) && hasWholeOldRow(event)) return undefined;
    const change = new RowChange(event, 'delete', row, context, named, scope);
    if (old && this.mapping.explode) change.children = this.oldChildren(reader, old, pass, row);
    return change;
  }

  /** The name of a key column that has no value in `row`, if there is one. */
  missingKeyIn(row: MappedRow): string | undefined {
    const index = this.key.find((each) => (row[each] ?? null) === null);
    return index === undefined ? undefined : this.schema.columns[index]?.name;
  }

  /** The columns that read something besides the columns that they name. */
  reading(input: ExtraInput): number[] {
    return this.plan.slots
      .filter(({ declared }) => declared?.expression?.reads.has(input))
      .map(({ index }) => index);
  }

  /** Whether the target's key leaves out part of the source's. */
  dropsPartOfKey(table: SourceTable): boolean {
    return this.keys.fitOf(table).dropsPart;
  }

  isElement(index: number): boolean {
    return this.slots.get(index)?.isElement ?? false;
  }

  /** The columns that a source column goes to. */
  targetsOf(sourceColumn: string): number[] {
    return this.slotsOf(sourceColumn).map(({ index }) => index);
  }

  private slotsOf(sourceColumn: string): readonly Slot[] {
    const { isExcluded, isConsumed } = columnRulesOf(this.mapping);
    if (this.masker.covering(sourceColumn)?.mask.method === 'drop') return [];
    const isRest = !isExcluded(sourceColumn) && !isConsumed(sourceColumn);
    return this.readers.get(fold(sourceColumn)) ?? (isRest ? this.restSlots : []);
  }

  /** The source columns that a column reads, as far as is known. A template's field counts as its key. */
  sourcesOf(index: number): string[] {
    const reads = this.slots.get(index)?.reads ?? [];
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
  private settleGaps(change: RowChange, reader: RowReader, scope: Scope): void {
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

  private addChildren(change: RowChange, reader: RowReader, scope: Scope): void {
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
        this.isElement(index) || children.some((row) => row[index] !== undefined);
      const kept = unchanged.filter((index) => !isFromList(index));
      change.unchanged = kept.length > 0 ? kept : undefined;
    }
    const { before } = scope;
    if (before) change.childrenBefore = this.oldChildren(reader, before, OLD_ROW, change.row);
  }

  private oldChildren(reader: RowReader, old: Scope, pass: Pass, parent: MappedRow): MappedRow[] | undefined {
    return unlessBad(() => this.childrenOf(reader, old, pass, parent));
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
      for (const slot of this.plan.keySlots)
        if (row[slot.index] === undefined) row[slot.index] = parent[slot.index];
      return row;
    });
  }

  private checkAwaited(scope: Scope): void {
    for (const {
      name,
      reads: [path = name],
    } of this.plan.awaited) {
      if ((scope.readPath(path) ?? null) === null) continue;
      if (this.mapping.sql?.create) this.findings.unmatched.add(path);
      else throw new SetupError(missingColumn('the target', name, []));
    }
  }
}
