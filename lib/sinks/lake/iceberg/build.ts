import { posix } from 'node:path';
import { groupBy, slices } from '../../../event/collections.js';
import { mapAtOnce } from '../../../event/promises.js';
import { parquetBytes, weigh } from '../../../files/parquet/writer.js';
import { NoSuchFile, openRanges, type StoredObject } from '../../../files/store.js';
import { inTemporaryFolder } from '../../../files/temporary.js';
import { fileSchema } from '../columns.js';
import { fingerprint, isDataFile, isMerged } from '../layout.js';
import { type Batches, orderBy, sortRows } from '../sort.js';
import { readLakeTable } from '../table.js';
import { SETTLING_MS } from '../unrecorded-rows.js';
import { dataFilesOf } from '../written-rows.js';
import { ChangeReader } from './changes.js';
import type { Draft } from './draft.js';
import { lakeRows } from './inbox.js';
import { fileNameOf, inboxKey } from './layout.js';
import { type Row, Shape } from './shape.js';
import type { Pass } from './state.js';
import { REQUESTS_AT_ONCE } from './version.js';

const [PIECE_ROWS, PIECE_WEIGHT] = [25_000, 24 << 20];
const CLOCK_SKEW_MS = 60_000;
const FROM_THE_START = { folder: '', files: [] };

/**
 * The pass over the lake's files that is due. One is needed for a new table, after a time without an inbox,
 * and after a restart of the source's positions, which puts changes in another order. Merging twice does no harm.
 */
function duePass({ state: { pass }, shape: { table } }: Draft): Pass | undefined {
  const { since = 0 } = table.iceberg ?? {};
  const reason = fingerprint(JSON.stringify([since, table.restarts]), 8);
  const now = Date.now();
  if (pass?.reason !== reason) return { reason, startedAt: now, from: 0, reached: FROM_THE_START };
  if (pass.reached) return pass;
  // For a while, a writer that has not heard of the inbox may still add files.
  const settled = since + SETTLING_MS;
  const hasMissed = pass.startedAt < settled && settled <= now;
  return hasMissed
    ? { reason, startedAt: now, from: pass.startedAt - CLOCK_SKEW_MS, reached: FROM_THE_START }
    : undefined;
}

/** Copies the lake's files to the inbox, if that is due, until the deadline. False if it had nothing to copy. */
export async function copyLakeFiles(
  draft: Draft,
  inbox: readonly StoredObject[],
  deadline: number,
): Promise<boolean> {
  const { store, prefix, state, version } = draft;
  const pass = duePass(draft);
  if (!pass?.reached) return false;
  const { reached, from } = pass;
  // A new prefix's first files are in its inbox already, and with no table, nobody can have taken them.
  const copies = new Set(
    version.head.key ? [] : inbox.map(({ key }) => key.slice(key.lastIndexOf('batch-'))),
  );
  const idOf = ({ key }: StoredObject) => fingerprint(key, 12);
  let hasCopied = false;
  for (const [folder, listed] of groupBy(await dataFilesOf(store, prefix), ({ key }) => posix.dirname(key))) {
    if (folder < reached.folder) continue;
    const taken = new Set(folder === reached.folder ? reached.files : []);
    const isNew = (file: StoredObject) =>
      file.modified.getTime() >= from && !taken.has(idOf(file)) && !copies.has(fileNameOf(file.key));
    // Compaction may meanwhile put files that are not yet taken into one that was not listed.
    for (let files = listed.filter(isNew), isFirst = true; isFirst || files.length; isFirst = false) {
      const sides = groupBy(
        files.sort((a, b) => Number(a.modified) - Number(b.modified)),
        ({ key }) => isMerged(key),
      );
      for (const some of [
        ...slices(sides.get(true) ?? [], 1),
        ...slices(sides.get(false) ?? [], REQUESTS_AT_ONCE),
      ]) {
        if (hasCopied && Date.now() >= deadline) {
          state.pass = { ...pass, reached: { folder, files: [...taken] } };
          return true;
        }
        await mapAtOnce(some, REQUESTS_AT_ONCE, (file) => copy(draft, file));
        for (const file of some) taken.add(idOf(file));
        hasCopied = true;
      }
      files = [];
      for await (const file of store.list(`${folder}/merged-`))
        if (isDataFile(prefix, file.key) && isNew(file)) files.push(file);
    }
  }
  state.pass = { ...pass, reached: undefined };
  return hasCopied;
}

/** A file that has gone is in a merged one. */
async function copy(draft: Draft, file: StoredObject): Promise<void> {
  const { store, prefix } = draft;
  if (isMerged(file.key)) {
    return copyInPieces(draft, file).catch((error) => {
      if (!(error instanceof NoSuchFile) && error.code !== 'ENOENT') throw error;
    });
  }
  const key = inboxKey(prefix, file.key, 'earlier');
  const bytes = await store.get(file.key);
  if (bytes) await store.put(key, bytes);
}

/** Cuts a merged file between changes. It is in key order, which would part the two rows of a key change. */
async function copyInPieces({ store, prefix }: Draft, { key, size }: StoredObject): Promise<void> {
  // Read after the listing, so that it has every column that the file does.
  const { table } = await readLakeTable(store, prefix);
  const schema = fileSchema(table.columns);
  const reader = new ChangeReader(new Shape(table));
  async function cut(batches: Batches): Promise<void> {
    let [piece, weight]: [Row[], number] = [[], 0];
    const save = () => store.put(inboxKey(prefix, key, 'earlier'), parquetBytes(schema, piece));
    for await (const rows of batches) {
      for (const row of rows) {
        const isFull = piece.length >= PIECE_ROWS || weight >= PIECE_WEIGHT;
        if (isFull && reader.deliveryOf(row) !== reader.deliveryOf(piece.at(-1) as Row)) {
          await save();
          [piece, weight] = [[], 0];
        }
        piece.push(row);
        weight += weigh(row);
      }
    }
    if (piece.length) await save();
  }
  const rows = lakeRows(await openRanges(store, key, size), `${store.location}/${key}`, schema);
  // With whole images and plain keys, each of those two rows says all that it has to.
  if (!table.features.includes('moves') && !table.features.includes('owners')) return cut(rows);
  const compare = orderBy(schema, ['_position', '_event_id']);
  await inTemporaryFolder((folder) => cut(sortRows(rows, { compare, folder, runBytes: PIECE_WEIGHT })));
}
