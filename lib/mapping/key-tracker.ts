import { digest, keyPart, keyText } from '../event/digest.js';
import { asBadRecord, BadRecord } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import type { SourceTable, WAEvent } from '../event/wa-event.js';
import type { Scope } from './expression/scope.js';
import type { ExtraInput } from './expression/term.js';
import { lossOf } from './key-loss.js';
import { parseKeyTemplate } from './key-template.js';
import { fold, matchName } from './names.js';
import type { RowChange } from './row-change.js';
import type { MappedRow, Pass, RowReader } from './row-reader.js';
import type { Mapping } from './settings.js';
import type { Slot } from './slots.js';

/** What a projection shows about its key's columns. */
export interface KeyedTarget {
  readonly key: readonly number[];
  reading(input: ExtraInput): number[];
  sourcesOf(index: number): string[];
  missingKeyIn(row: MappedRow): string | undefined;
}

/** How the target's key stands to the source's. */
interface KeyFit {
  /** It is not made from the source's key alone, and so can change while that stays. */
  readonly looseColumn?: string;
  /** Two source keys can give one target key. */
  readonly dropsPart: boolean;
}

const OLD_KEY: Pass = { keysOnly: true, mustFit: 'key', defaults: 'all' };

/** Says which row of the target a change is about, and which row of the source that belongs to. */
export class KeyTracker {
  constructor(
    private readonly mapping: Mapping,
    private readonly keySlots: readonly Slot[],
    private readonly target: KeyedTarget,
  ) {}

  readonly fitOf = memoizeWeakly(({ key, format }: SourceTable): KeyFit => {
    if (!key?.length) return { looseColumn: undefined, dropsPart: false };
    const { target, keySlots } = this;
    const isKey = (name: string) => (format.exactNames ? key.includes(name) : matchName(name, key));
    const unnamed = target.reading('unnamed');
    const loose = keySlots.find(
      ({ index, isElement }) =>
        !isElement && (unnamed.includes(index) || !target.sourcesOf(index).every(isKey)),
    );
    const copied = keySlots.flatMap(({ declared, reads }) => (declared?.expression ? [] : reads.map(fold)));
    const templates = Object.entries(this.mapping.keyTemplates ?? {});
    const isKept = (name: string) =>
      copied.includes(fold(name)) ||
      templates.some(
        ([column, text]) =>
          fold(column) === fold(name) &&
          parseKeyTemplate(text).fields.every((each) => copied.includes(fold(each))),
      );
    return { looseColumn: loose?.column.name, dropsPart: !key.every(isKept) };
  });

  identify(change: RowChange, event: WAEvent, reader: RowReader, scope: Scope): void {
    const { table, op } = event;
    const { looseColumn, dropsPart } = this.fitOf(table);
    // A backfill's rows may be followed by the changes of any feed.
    change.needsLookup = looseColumn !== undefined && (!event.feedHasOldRows || op === 'snapshot');
    if (looseColumn !== undefined && op === 'update' && !event.beforeImage && !change.needsLookup) {
      const problem = `the key column "${looseColumn}" does not come from the source's key, and the update has no old image`;
      throw new BadRecord(problem, 'have the source send before images, or set keyColumns');
    }
    // An item's own key never changes.
    const before =
      op === 'update' && !(table.format.hasItems && looseColumn === undefined) ? scope.before : undefined;
    const { row } = change;
    const old = before && this.oldKeyIn(reader, before, row);
    if (old && change.op === 'update' && this.differ(old, row)) change.oldKey = old;
    if (dropsPart) {
      change.owner = change.sourceKey() ?? '';
      change.ownerBefore = before ? (change.sourceKey('before') ?? '') : change.owner;
      return;
    }
    change.ownerBefore = old ? this.lossIn(reader, old, before, scope) : this.lossIn(reader, row, scope);
    change.owner =
      old && change.op === 'update' ? this.lossIn(reader, row, scope, before) : change.ownerBefore;
  }

  private oldKeyIn(reader: RowReader, before: Scope, row: MappedRow): MappedRow | undefined {
    try {
      const old = reader.read(before, OLD_KEY);
      // An image of just the changed columns leaves out the parts of the key that stayed.
      if (before.isPartial)
        for (const index of this.target.key) if (old[index] === undefined) old[index] = row[index];
      return old;
    } catch (error) {
      // The target cannot hold a row under a key that does not fit it.
      return void asBadRecord(error);
    }
  }

  private differ(old: MappedRow, row: MappedRow): boolean {
    const { target } = this;
    for (const index of target.key)
      if (old[index] !== row[index] && keyPart(old[index]) !== keyPart(row[index]))
        return !target.missingKeyIn(old);
    return false;
  }

  /** What the key of `row` has lost of the values in `image` or, where that lacks one, in `other`. */
  private lossIn(reader: RowReader, row: MappedRow, image: Scope, other?: Scope): string {
    let loss = '';
    for (const slot of this.keySlots) {
      if (slot.isElement || slot.declared?.expression) continue;
      const given = reader.unfitted(image, slot) ?? (other && reader.unfitted(other, slot));
      const lost = lossOf(given, row[slot.index], (image.event as WAEvent).table.format);
      if (lost) loss += keyText([slot.column.name, lost]);
    }
    return loss && digest(loss);
  }
}
