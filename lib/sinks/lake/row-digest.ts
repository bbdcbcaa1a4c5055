import { keyText } from '../../event/digest.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import { fingerprint } from './layout.js';
import { NAMED, ownersOf, PLAIN_OWNER } from './owners.js';
import type { LakeTable } from './table.js';

/** Where a mapped row has its key. */
export function keyIndexes({ key = [], columns }: LakeTable): number[] {
  return key.map((name) => columns.findIndex((column) => column.name === name));
}

/** Tells rows apart as the views do, whether they are mapped or read from a file. Digests are stored. */
export function rowDigest(row: MappedRow, key: readonly number[], owner?: string | null): string {
  const loss = owner?.startsWith(PLAIN_OWNER) ? owner.slice(1) : '';
  return fingerprint(owner?.startsWith(NAMED) ? owner : keyText(key.map((index) => row[index])) + loss, 24);
}

/** The change's row after it and before it. `unowned` is what a writer that knew no owner called it. */
export function digestsOf(change: RowChange, key: readonly number[]) {
  const { row, oldKey = row } = change;
  const { after, before } = ownersOf(change);
  const own = rowDigest(row, key, after);
  const old = oldKey === row && before === after ? own : rowDigest(oldKey, key, before);
  return { own, old, unowned: before.startsWith(NAMED) ? rowDigest(oldKey, key) : old };
}
