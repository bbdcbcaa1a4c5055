import { BadRecord, within } from '../event/errors.js';
import { hasNames } from '../event/key-order.js';
import type { Column } from '../event/schema.js';
import { field, type Struct } from '../event/value.js';
import type { WAEvent } from '../event/wa-event.js';
import { columnRulesOf, rootOf } from './column-rules.js';
import { maskerOf } from './mask/masker.js';
import { fold } from './names.js';
import { type Selector, selectorOf } from './select.js';
import type { Mapping } from './settings.js';
import type { Slot } from './slots.js';

/** What a projection shows about the source's columns. */
export interface DoubtsTarget {
  readonly slots: readonly Slot[];
  /** It gains a column for whatever records bring. */
  readonly grows: boolean;
  /** The slots that a source column goes to. */
  slotsOf(sourceColumn: string): readonly Slot[];
}

/** Settles what a record leaves open, by what the target and the mapping show, or refuses it. */
export class Doubts {
  private readonly selector: Selector;
  /** The source columns that the mapping names, which must be the source's. */
  private readonly named: readonly string[];
  private readonly byName: readonly Column[];
  /** Neighbouring updates mostly have the same columns. */
  private last: { names: string[]; filled?: ReadonlySet<string>; missing: readonly string[] } | undefined;

  constructor(
    private readonly mapping: Mapping,
    private readonly target: DoubtsTarget,
  ) {
    this.selector = selectorOf(mapping);
    const { declared, originsOf } = columnRulesOf(mapping);
    const paths = [
      ...declared.flatMap(({ reads }) => reads),
      ...this.selector.paths,
      mapping.explode?.from ?? [],
    ];
    this.named = [...new Set(paths.flat().map(rootOf).flatMap(originsOf))];
    // An exploded element's fields match by name too, and are no columns of the source's.
    this.byName = mapping.explode ? [] : target.slots.flatMap((slot) => (slot.declared ? [] : slot.column));
  }

  /** The event as the filter must see it. `filled` names the target's columns that are known to be the source's. */
  settle(event: WAEvent, filled?: ReadonlySet<string>): WAEvent {
    const { unreadable, takenForOld, isPartial } = event.fields;
    if (unreadable) this.refuseUnreadable(event, (name) => this.selector.reads(name));
    if (takenForOld) return this.withRealColumns(event, takenForOld);
    const mayOmit = event.op === 'update' && event.table.format.mayOmitUnchanged;
    return mayOmit && !isPartial && !this.mapping.absent ? this.withOmitted(event, filled) : event;
  }

  /** Throws for a row, which has its columns' names and passes the filter, that cannot be written without a guess. */
  check(event: WAEvent): void {
    const { unreadable, blanks } = event.fields;
    if (unreadable) this.refuseUnreadable(event, (name) => this.isWritten(name));
    const blank = this.mapping.absent ? undefined : blanks?.find((name) => this.isWritten(name));
    // A source that logs old values beside the key would have shown a value that became null.
    if (blank === undefined || this.changesBeyondKey(event)) return;
    throw new BadRecord(
      `column "${blank}": a null in this update may be a null, or a value that was not sent`,
      'set absent: null if updates hold whole rows, or absent: unchanged if they hold only what changed',
    );
  }

  private refuseUnreadable({ op, fields }: WAEvent, isUsed: (name: string) => boolean): void {
    for (const [name, reason] of op === 'delete' ? [] : (fields.unreadable ?? [])) {
      if (isUsed(name)) throw new BadRecord(within(`column ${JSON.stringify(name)}`, reason));
    }
  }

  private isWritten(name: string): boolean {
    const { isRead, isExcluded, passesUnnamed, readsWholeRows } = columnRulesOf(this.mapping);
    if (maskerOf(this.mapping).covering(name)?.mask.method === 'drop') return false;
    const takesAny = readsWholeRows || (passesUnnamed && this.target.grows);
    return this.target.slotsOf(name).length > 0 || isRead(name) || (takesAny && !isExcluded(name));
  }

  private isKey(name: string, { table }: WAEvent): boolean {
    return table.key?.includes(name) || this.target.slotsOf(name).some(({ isKey }) => isKey);
  }

  /** Whether the old values include one that differs from the new, and is no part of the key. */
  private changesBeyondKey(event: WAEvent): boolean {
    const { image, beforeImage = {}, fields } = event;
    const isShown = (name: string) =>
      fields.blanks ? beforeImage[name] !== null : beforeImage[name] !== field(image, name);
    return Object.keys(beforeImage).some((name) => isShown(name) && !this.isKey(name, event));
  }

  /** A column that the target has under a name such as `BI_CODE` is that column, and no old value. */
  private withRealColumns(event: WAEvent, taken: NonNullable<WAEvent['fields']['takenForOld']>): WAEvent {
    const real = taken.filter(([name]) => this.target.slotsOf(name).some(({ isRest }) => !isRest));
    if (real.length === 0) return event;
    const image = { ...event.image, ...Object.fromEntries(real.map(([name, , value]) => [name, value])) };
    const old = taken.filter((each) => !real.includes(each)).map(([, oldName, value]) => [oldName, value]);
    return event.with({
      image,
      beforeImage: event.beforeImage && old.length > 0 ? Object.fromEntries(old) : undefined,
    });
  }

  /** Marks as unchanged the source's columns that are in neither of an update's images. */
  private withOmitted(event: WAEvent, filled: ReadonlySet<string> | undefined): WAEvent {
    let unchanged = this.missingFrom(event.beforeImage ?? event.image, filled);
    // Such an update is from no minimal image. Its producer may well leave out nulls, which the filter must see as null.
    if (unchanged.length > 0 && this.mapping.where !== undefined && this.changesBeyondKey(event)) {
      unchanged = this.selector.passedBefore(event)
        ? unchanged.filter((name) => !this.selector.reads(name))
        : [];
    }
    return unchanged.length > 0 ? event.with({ unchanged }) : event;
  }

  private missingFrom(image: Struct, filled: ReadonlySet<string> | undefined): readonly string[] {
    if (this.last && this.last.filled === filled && hasNames(image, this.last.names))
      return this.last.missing;
    const names = Object.keys(image);
    // A name with a dot in it is known by the part before that, as a path is.
    const sent = new Set(names.flatMap((name) => [fold(name), fold(rootOf(name))]));
    const matched = this.byName.filter(({ name, storedName = name }) => filled?.has(storedName) ?? true);
    const known = [...this.named, ...matched.map(({ name }) => name)];
    this.last = { names, filled, missing: known.filter((name) => !sent.has(fold(name))) };
    return this.last.missing;
  }
}
