import { fromNoRow, imprintOf, type Sending } from '../event/imprint.js';
import { memoize } from '../event/memoize.js';
import type { Struct } from '../event/value.js';
import type { WAEvent } from '../event/wa-event.js';
import { columnRulesOf } from './column-rules.js';
import type { RowChange } from './row-change.js';
import { type Selector, selectorOf } from './select.js';
import type { Mapping } from './settings.js';

/**
 * Gives changes their imprints, as the target sees them: a row that enters the filter or takes a key is new
 * there, and one that leaves is gone. The digests cover no value that the mapping hides.
 */
export class Imprints {
  private readonly selector: Selector;
  private readonly isWithheld: ((column: string) => boolean) | undefined;

  /** `keyLength` counts the target's key columns. */
  constructor(
    private readonly mapping: Mapping,
    private readonly keyLength: number,
  ) {
    this.selector = selectorOf(mapping);
    const { isWithheld } = columnRulesOf(mapping);
    this.isWithheld = mapping.exclude.length > 0 ? memoize((name) => isWithheld(name)) : undefined;
  }

  /** For a key change, the imprint on the new key and then that on the old. */
  of(change: RowChange, sending: Sending, named: WAEvent, masked: WAEvent): string {
    const { op, oldKey, event } = change;
    const seconds = event.time?.seconds ?? 0;
    if (change.filter === 'wasOut')
      return fromNoRow(imprintOf(sending, seconds, masked.image, null, this.isWithheld));
    const before = this.isWhole(change) ? this.rowBefore(change, named, masked) : undefined;
    const after = op === 'delete' ? null : masked.image;
    const own = imprintOf(sending, seconds, oldKey && before ? null : before, after, this.isWithheld);
    return oldKey ? own + imprintOf(sending, seconds, before, null, this.isWithheld) : own;
  }

  /** Whether the target hears of all that happens to the change's key, and of nothing else under it. */
  private isWhole({ filter = 'passes', needsLookup, oldKey, owner, ownerBefore }: RowChange): boolean {
    if (filter !== 'passes' || needsLookup || this.selector.skipsChanges) return false;
    // The lake keeps both rows of such a key change with their owner.
    return owner === ownerBefore && !(owner && oldKey);
  }

  /** Null if the target had no row, and undefined if the record does not give it. */
  private rowBefore({ op }: RowChange, named: WAEvent, masked: WAEvent): Struct | null | undefined {
    if (named.op === 'insert') return null;
    const row = named.op === 'delete' ? masked.image : masked.beforeImage;
    const isSure = named.op === 'update' && named.feedHasOldRows;
    if (!row || !(isSure || this.isMoreThanKey(row, named))) return undefined;
    const wasIn = op === 'delete' || this.mapping.where === undefined || this.selector.wasIn(named);
    return wasIn ? row : wasIn === false ? null : undefined;
  }

  /** Old rows that give only their key, with nulls for the rest, are all alike. */
  private isMoreThanKey(row: Struct, { table }: WAEvent): boolean {
    let values = 0;
    for (const name in row) if (row[name] !== null) values++;
    return values > Math.max(this.keyLength, table.key?.length ?? 0);
  }
}
