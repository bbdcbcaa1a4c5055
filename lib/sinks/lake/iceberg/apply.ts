import { groupBy, sum } from '../../../event/collections.js';
import { digest } from '../../../event/digest.js';
import { allEnded } from '../../../event/promises.js';
import { byPosition, type Cells, type Refused } from '../../state/change.js';
import { earliestOf, keysLeftBy, onwardMoves } from '../../state/needs.js';
import type { Outcome } from '../../state/outcome.js';
import { Reduction } from '../../state/reduction.js';
import { isSourceRowKey, type LakeChange } from './changes.js';
import type { DataFile, Draft } from './draft.js';
import { entryText, type OwnedEntry } from './entries.js';
import { writeLedger } from './ledger.js';
import type { Row, Shape } from './shape.js';
import { byKey } from './sorted-file.js';
import { type Held, type Key, StoredKeys } from './stored.js';

export interface Applied {
  readonly applied: number;
  /** Whether the draft has anything new. */
  readonly hasOutcomes: boolean;
  readonly refusals: readonly Refused<LakeChange>[];
}

/** Reduces changes against what is stored, as the SQL sink does, and writes the outcomes to the draft. */
export async function applyChanges(draft: Draft, changes: readonly LakeChange[]): Promise<Applied> {
  const { shape } = draft;
  const stored = new StoredKeys(draft);
  let found = await stored.find(changes.flatMap(keysOf));
  for (let earliest: string | undefined; found.some(({ notes }) => notes); ) {
    earliest ??= earliestOf(changes);
    found = await stored.find(
      onwardMoves(found, earliest).map(({ to, toKey }) => ({ key: to, cells: shape.keyCells(toKey) })),
    );
  }
  const left = changes.flatMap((change) => (change.carries ? keysLeftBy(change, shape, stored.entries) : []));
  await stored.readCells(left.map(({ key }) => key));
  const rows = new Map(left.map(({ key }) => [key, stored.cellsOf(key)]));

  const { outcomes, refusals } = new Reduction(shape, movesInOrder(changes), {
    entries: stored.entries,
    rows,
  });
  const claimed = [...outcomes.values()].filter(({ change }) => change);
  await stored.readCells(claimed.filter((each) => keepsValues(each, shape)).map(({ key }) => key));
  await write(draft, claimed, stored);
  return { applied: sum(claimed, ({ applied }) => applied), hasOutcomes: claimed.length > 0, refusals };
}

function keysOf({ edit, vacates, lookup }: LakeChange): Key[] {
  const keys: Key[] = vacates ? [edit, vacates] : [edit];
  if (lookup) keys.push({ key: lookup.row, cells: [] }, { key: lookup.before, cells: [] });
  return keys;
}

/** In source order, an old key's values are taken before a later row can overwrite them. No other change needs that. */
function movesInOrder(changes: readonly LakeChange[]): readonly LakeChange[] {
  const moving = new Set(
    changes
      .flatMap((change) => (change.vacates || change.lookup ? keysOf(change) : []))
      .map(({ key }) => key),
  );
  if (!moving.size) return changes;
  const sides = groupBy(changes, ({ edit }) => moving.has(edit.key));
  return [...(sides.get(false) ?? []), ...(sides.get(true) ?? []).sort(byPosition)];
}

/** Whether some of what the key ends with is what it had. A row that has moved in brings all of its own. */
function keepsValues({ key, action, cells, storedAs }: Outcome, { columns }: Shape): boolean {
  if (!action) return !isSourceRowKey(key);
  return (
    action === 'put' &&
    (storedAs?.key ?? key) === key &&
    columns.some((_, index) => cells[index] === undefined)
  );
}

/** An entry is stored beside its row, so a row is written again even if only that has changed. */
async function write(draft: Draft, outcomes: readonly Outcome[], stored: StoredKeys): Promise<void> {
  const { shape, state } = draft;
  const writtenAt = Math.max(Date.now(), state.writtenAt + 1);
  const [table, ledger, replaced]: [Row[], Row[], Held['places']] = [[], [], []];
  for (const outcome of outcomes) {
    const { key, action } = outcome;
    const held = stored.held.get(key);
    const wasInTable = held !== undefined && !held.writtenAt;
    if (wasInTable) for (const place of held.places) replaced.push(place);
    const cells = cellsAfter(outcome, shape, stored);
    const entry = entryText(ownedEntryOf(outcome), shape);
    const isInTable = (action ? action === 'put' : wasInTable) && shape.lengthOf(cells) > 0;
    for (const row of shape.rowsOf(cells)) {
      if (isInTable) row.push(entry);
      else row.push(entry, digest(key), writtenAt);
      (isInTable ? table : ledger).push(row);
    }
  }
  if (ledger.length) state.writtenAt = writtenAt;
  await allEnded([
    draft.addRows([table.sort(byKey(shape.data))]),
    writeLedger(draft, [ledger.sort(byKey(shape.ledger))]),
    ...Array.from(
      groupBy(replaced, ({ file }) => file),
      ([file, own]) =>
        draft.deleteRows(
          file as DataFile,
          own.map(({ place }) => place),
        ),
    ),
  ]);
}

/** An entry that has no row still gets the key that it is about, by which an erasure finds it. */
function cellsAfter(outcome: Outcome, shape: Shape, stored: StoredKeys): Cells {
  const { key, action, cells, entry } = outcome;
  if (action === 'delete') return cells;
  if (action) {
    const kept = keepsValues(outcome, shape) && stored.cellsOf(key);
    return kept ? kept.map((cell, index) => (cells[index] === undefined ? cell : cells[index])) : cells;
  }
  const { edit, vacates } = outcome.change as LakeChange;
  const named = (vacates?.key === key ? vacates : edit).cells;
  const keyAlone = entry.notes?.where?.toKey ?? shape.key.map((index) => named[index] as string);
  return (!isSourceRowKey(key) && stored.held.get(key)?.cells) || shape.keyCells(keyAlone);
}

function ownedEntryOf({ key, entry, change }: Outcome): OwnedEntry {
  const { owner, ownerName, lookup } = change as LakeChange;
  const isOwn = lookup?.row === key || (owner.origin === entry.origin && !isSourceRowKey(key));
  return isOwn && ownerName !== (entry as OwnedEntry).owner ? { ...entry, owner: ownerName } : entry;
}
