import { chunk } from '../../event/collections.js';
import { Outage } from '../../event/errors.js';
import { mapAtOnce } from '../../event/promises.js';
import type { Store } from '../../files/store.js';
import { restartsIn } from './eras.js';
import type { KeyNotes } from './key-notes.js';
import { fingerprint, progressKey } from './layout.js';
import { readNote, updateNote } from './notes.js';
import type { LakeTable } from './table.js';
import { STARTS, settles, type Timeline, updateTimelines } from './timeline.js';
import { dataFilesOf, type WrittenRow, writtenRows } from './written-rows.js';

interface Progress {
  readonly since: number;
  /** By a digest of its key, how many of a file's rows are noted, or `true` for all. Left out once the work is done. */
  readonly files?: Record<string, number | true>;
}

/** For this long, a writer with an older table or release may still add files without noting their rows. */
export const SETTLING_MS = 20 * 60_000;
const ROWS_AT_ONCE = 250_000;
const FILES_AT_ONCE = 16;
const BYTES_AT_ONCE = 16 << 20;

/**
 * Adds to a source's timelines the rows that were written before it had any, at `since`: all of them
 * were let in. Whoever comes next carries on where this stops. True once it need never run again.
 */
export async function noteRowsInFiles(
  store: Store,
  notes: KeyNotes,
  { table, source, since }: { table: LakeTable; source: string; since: number },
  deadline = Number.POSITIVE_INFINITY,
): Promise<boolean> {
  const key = progressKey(notes.folder);
  const { value } = await readNote<Progress>(store, key);
  const files = value?.since === since ? value.files : {};
  if (!files) return true;
  const isLastPass = Date.now() > since + SETTLING_MS;
  const nameOf = (file: { key: string }) => fingerprint(file.key, 16);
  const unread = (await dataFilesOf(store, table.prefix)).filter((file) => files[nameOf(file)] !== true);
  let pending: WrittenRow[] = [];

  async function save(): Promise<void> {
    const [rows, reached] = [pending.sort((a, b) => (a.position < b.position ? -1 : 1)), { ...files }];
    pending = [];
    const keys = rows.map((row) => row.key);
    await updateTimelines(notes, keys, restartsIn(table, source), (timelineOf) => {
      for (const row of rows) noteRow(timelineOf(row.key), row);
    });
    await updateNote<Progress>(store, key, (stored) => {
      if (stored?.since !== since) return { since, files: reached };
      const whole = Object.entries(stored.files ?? {}).filter(([, rows]) => rows === true);
      return stored.files
        ? { since, files: { ...stored.files, ...reached, ...Object.fromEntries(whole) } }
        : stored;
    });
    if (Date.now() < deadline) return;
    throw new Outage(
      `the keys that the filter has let into "${table.prefix}" are still being read from its files`,
      'each try carries on from the last',
    );
  }

  // A large file is read alone, and only then is progress saved in the middle of one.
  for (const group of chunk(unread, ({ size }) => size, BYTES_AT_ONCE, FILES_AT_ONCE)) {
    await mapAtOnce(group, FILES_AT_ONCE, async (file) => {
      const name = nameOf(file);
      const noted = Number(files[name] ?? 0);
      let read = 0;
      for await (const rows of writtenRows(store, table, source, file)) {
        read += rows.length;
        if (read <= noted) continue;
        pending.push(...rows);
        files[name] = read;
        if (group.length === 1 && pending.length >= ROWS_AT_ONCE) await save();
      }
      files[name] = true;
    });
    if (pending.length >= ROWS_AT_ONCE || Date.now() >= deadline) await save();
  }
  if (unread.length > 0) await save();
  if (isLastPass) await updateNote<Progress>(store, key, () => ({ since }));
  return isLastPass;
}

function noteRow(timeline: Timeline, { op, role, isPartial, position, seconds }: WrittenRow): void {
  const { earlier, same } = timeline.around(position);
  if (same || op === 'truncate' || role === 'removed') return;
  const isPart = isPartial && earlier.findLast(settles)?.kind === 'in';
  // The files do not tell a delete from an update that left the filter.
  const kind = op === 'delete' && role !== 'emptied' ? 'out' : isPart ? 'undecided' : 'in';
  timeline.note({ kind, isWritten: true, start: STARTS[op], position, seconds });
}
