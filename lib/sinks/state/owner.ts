import { hash } from 'node:crypto';
import { eraOf, isBefore } from '../../event/order.js';
import type { Position } from '../../event/position.js';
import { readTimeOf } from '../../event/position.js';
import type { SourceTable } from '../../event/wa-event.js';
import { qualifiedName } from '../../event/wa-event.js';
import type { Change, Layout, Owner } from './change.js';
import type { Entry } from './entry.js';
import { blankEntry, notesOf } from './entry.js';

export const ANY_OWNER: Owner = { origin: 0, before: 0, table: 0 };

const TABLE_BITS = 0x3ff;
const MAX_FORMER_OWNERS = 64;

const numberOf = (text: string) => hash('sha256', text, 'buffer').readUInt32BE() >>> 1 || 1;

export function tableOrigin(source: SourceTable): number {
  return numberOf(qualifiedName(source).toLowerCase());
}

/** `loss` is a `RowChange`'s `owner`. */
export function rowOrigin(table: number, loss: string): number {
  return loss ? -((numberOf(`${table} ${loss}`) & ~TABLE_BITS) | (table & TABLE_BITS)) : -table;
}

export function mayBeOfTable(origin: number, table: number): boolean {
  return origin >= 0 ? origin === 0 || origin === table : (-origin & TABLE_BITS) === (table & TABLE_BITS);
}

/** Whether the entry was written by the source row `origin`, so that their positions can be compared. */
export function isOwner(entry: Entry, origin: number, { owner, edit }: Change, layout: Layout): boolean {
  const held = entry.origin;
  if (!origin || !held || held === origin || held === owner.table) return true;
  if (origin > 0 ? mayBeOfTable(held, origin) : owner.isFromKey && held === -owner.table) return true;
  if (owner.hasAliases && !mayBeOfTable(held, owner.table)) return true;
  if (
    owner.trustsLoads &&
    (readTimeOf(entry.base) === undefined) !== (readTimeOf(edit.position) === undefined)
  )
    return true;
  // After a restart, the same rows may come from a table of another name.
  return Boolean(layout.restarts?.length) && eraOf(entry.newest) !== eraOf(edit.position);
}

/** Whether the source row `origin` had already given the key up at `position`. */
export function hadLeft({ notes }: Entry, origin: number, position: Position): boolean {
  const left = notes?.former?.[origin];
  return left !== undefined && !isBefore(left, position);
}

/** Keeps a tombstone for a source row that does not hold the key, or no longer does. */
export function noteLeft(entry: Entry, origin: number, position: Position): void {
  if (!origin || hadLeft(entry, origin, position)) return;
  const others = Object.entries(entry.notes?.former ?? {}).filter(([each]) => each !== String(origin));
  notesOf(entry).former = Object.fromEntries([...others, [origin, position]].slice(-MAX_FORMER_OWNERS));
}

/** Gives a key that its row has left to another source row, whose positions have nothing to do with that one's. */
export function takeOver(entry: Entry, origin: number): void {
  const left = entry.notes?.former?.[origin];
  noteLeft(entry, entry.origin, entry.newest);
  Object.assign(
    entry,
    blankEntry(),
    { notes: entry.notes },
    left && { state: 'd', base: left, newest: left, origin },
  );
  if (entry.notes) entry.notes.mark = undefined;
}
