/*
 * When a key is used again, a partial image of the new row may arrive before the delete and the insert that
 * tell it from the old one. Nothing then sets it apart from an update of the row that was let in, so it is
 * written. If the new row turns out to fail the filter, such **strays** are taken out of the files again.
 */
import { mapAtOnce } from '../../event/promises.js';
import { nowSeconds, SECONDS_PER_DAY, Temporal } from '../../event/temporal.js';
import type { Store, StoredObject } from '../../files/store.js';
import type { RowChange } from '../../mapping/row-change.js';
import { restartsIn } from './eras.js';
import { type LakeErasure, lakeErasures, type StraySpan } from './erasures.js';
import { KeyNotes } from './key-notes.js';
import { isMerged, notesFolder, partitionsOf } from './layout.js';
import { REQUESTS_AT_ONCE, replaceFiles, wasOvertaken } from './merge-files.js';
import { MAX_RACES } from './notes.js';
import { digestsOf, keyIndexes } from './row-digest.js';
import type { LakeTable } from './table.js';
import { type Timeline, updateTimelines } from './timeline.js';
import { dataFilesOf, type WrittenRow, writtenRows } from './written-rows.js';

export const STRAYS_LEFT = {
  problem:
    'the filter leaves the row out, but later changes of it were written first, and there was no time to take them out of the files',
  remedy: 'redrive, which has no time limit',
};

/** What a handler spends on this in one batch. */
const HANDLER_MS = 20_000;
/** No compactor or merger works for so long on what it read before. */
const KEPT_SECONDS = 7 * SECONDS_PER_DAY;

class OutOfTime extends Error {}

/** Rewrites the files that hold strays of these changes' rows. False if that could not be finished. */
export async function withdrawStrays(
  store: Store,
  { table, source }: { readonly table: LakeTable; readonly source: string },
  changes: readonly RowChange[],
  deadline = Number.POSITIVE_INFINITY,
): Promise<boolean> {
  const { prefix } = table;
  const keys = new Set(changes.map((change) => digestsOf(change, keyIndexes(table)).own));
  const notes = new KeyNotes(store, notesFolder(prefix, source));
  const erasures = lakeErasures(store);
  const earliest = changes.reduce(
    (least, { event }) => Math.min(least, event.time?.seconds ?? 0),
    nowSeconds(),
  );
  const firstPartition = partitionsOf(prefix) + String(new Temporal('date', dayBefore(earliest)));
  const stopAt = Number.isFinite(deadline) ? Math.min(deadline, Date.now() + HANDLER_MS) : deadline;
  const seen = new Set<string>();

  function checkpoint(): void {
    if (Date.now() >= stopAt) throw new OutOfTime();
  }

  const judging = <T>(work: (timelineOf: (key: string) => Timeline) => T) =>
    updateTimelines(notes, keys, restartsIn(table, source), work);

  async function record(found: readonly LakeErasure[]): Promise<void> {
    const oldest = nowSeconds() - KEPT_SECONDS;
    if (found.length > 0)
      await erasures.add(found, (each) => ('id' in each || 'through' in each) && each.until < oldest);
  }

  function spansIn(timelineOf: (key: string) => Timeline): StraySpan[] {
    const until = nowSeconds();
    return [...keys].flatMap((row) =>
      timelineOf(row).straySpans.map(({ start, end }) => {
        const since = dayBefore(start.seconds);
        return { prefix, source, row, after: start.position, through: end, since, until };
      }),
    );
  }

  /** None if a compactor has taken the file, whose output the next pass then finds. */
  async function updatesIn(file: StoredObject): Promise<WrittenRow[]> {
    const found: WrittenRow[] = [];
    try {
      for await (const rows of writtenRows(store, table, source, file)) {
        checkpoint();
        found.push(...rows.filter(({ key, op }) => keys.has(key) && (op === 'update' || op === 'delete')));
      }
    } catch (error) {
      if (!(await wasOvertaken(store, [file]))) throw error;
      return [];
    }
    return found;
  }

  async function withdrawFrom(files: readonly StoredObject[]): Promise<void> {
    const rows = await mapAtOnce(files, REQUESTS_AT_ONCE, updatesIn);
    // Read after the files, so that they know of any whole image that has just let a row in.
    const strays = await judging((timelineOf) =>
      rows.map((own) => own.filter((row) => !row.isKeyAlone && timelineOf(row.key).isStray(row.position))),
    );
    const until = nowSeconds();
    await record(strays.flat().map(({ id }) => ({ prefix, id, until })));
    for (const file of files.filter((_, at) => strays[at]?.length))
      await replaceFiles(erasures, prefix, [file], { checkpoint, inPlace: true });
  }

  // A writer that has judged a stray, and not yet stored it, sees this and judges its batch again.
  await erasures.add([]);
  try {
    for (let pass = 0; pass < MAX_RACES; pass++) {
      const files = (await dataFilesOf(store, prefix)).filter(
        ({ key }) => key >= firstPartition && !seen.has(key),
      );
      // Only a compactor can have moved a stray since the first pass.
      const unread = pass === 0 ? files : files.filter(({ key }) => isMerged(key));
      if (unread.length === 0) {
        // These come last, so that a merger which has acted on them merges no stray afterwards.
        await record(await judging(spansIn));
        return true;
      }
      for (const { key } of unread) seen.add(key);
      await withdrawFrom(unread);
    }
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
  }
  return false;
}

/** A later change may bear an earlier time, such as when its statement began. */
const dayBefore = (seconds: number) => (Math.floor(seconds / SECONDS_PER_DAY) - 1) * SECONDS_PER_DAY;
