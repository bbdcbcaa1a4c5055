import { chunk, sum } from '../../../event/collections.js';
import { weigh } from '../../../files/parquet/writer.js';
import { mergeSorted } from '../sort.js';
import { type DataFile, type Draft, FILE_BYTES, FILE_ROWS } from './draft.js';
import { isOwnFile } from './layout.js';
import { writeLedger } from './ledger.js';
import type { Row } from './shape.js';
import { byKey, type RowFile } from './sorted-file.js';

/** A file is rewritten once less than this share of it is live. */
const WORN = 0.75;
const [MIN_FILES, MAX_FILES] = [4, 16];
/** Files with no more rows than this cost as much to open as to rewrite. */
const TINY_ROWS = 4096;
/** Roughly the memory that the rows of a query engine's file may take while they are sorted. */
const SORT_BYTES = 96 << 20;

/** The next piece of compaction, which takes bounded time and memory. Undefined when none is needed. */
export function nextCompaction(draft: Draft): (() => Promise<void>) | undefined {
  const { data, state } = draft;
  const liveRows = (file: DataFile) => draft.liveRowsIn(file);
  const own = data.filter(({ key }) => isOwnFile(key));
  const worn = own.filter((file) => liveRows(file) < file.rows * WORN);
  const files = toRewrite(own, liveRows, worn);
  if (files.length) return () => rewrite(draft, files);
  const expired = state.ledger.filter(({ expires }) => expires !== undefined && expires <= Date.now());
  const ledger = toRewrite(state.ledger, ({ rows }) => rows, expired);
  if (ledger.length) return () => rewrite(draft, ledger);
  const foreign = data.find(({ key }) => !isOwnFile(key));
  return foreign && (() => sortPartOf(draft, foreign));
}

/**
 * Those that are `due`, and the smallest, up to the last that is no larger than those before it together.
 * So a row is rewritten only when its file doubles, and the files of any one size stay few.
 */
function toRewrite<F extends RowFile>(
  files: readonly F[],
  rowsOf: (file: F) => number,
  due: readonly F[],
): F[] {
  const small = files
    .filter((file) => rowsOf(file) < FILE_ROWS / 2 && file.size < FILE_BYTES / 2)
    .sort((a, b) => rowsOf(a) - rowsOf(b));
  const count =
    small.findLastIndex((file, at) => rowsOf(file) <= TINY_ROWS + sum(small.slice(0, at), rowsOf)) + 1;
  const wanted = new Set([...due, ...(count >= MIN_FILES || due.length ? small.slice(0, count) : [])]);
  const share = (file: F) => Math.max(rowsOf(file) / FILE_ROWS, file.size / FILE_BYTES);
  return chunk(wanted, share, 2, MAX_FILES)[0] ?? [];
}

/** Puts new files in the place of sorted ones, all of the table or all of the ledger. `keep` may change or drop rows. */
export async function rewrite(
  draft: Draft,
  files: readonly RowFile[],
  keep = (rows: Row[]) => rows,
): Promise<void> {
  const isData = draft.data.includes(files[0] as DataFile);
  async function* rowsOf(file: RowFile) {
    for await (const { rows } of liveRowsOf(draft, file)) yield keep(rows);
  }
  const sorted = mergeSorted(files.map(rowsOf), byKey(isData ? draft.shape.data : draft.shape.ledger));
  await (isData ? draft.addRows(sorted) : writeLedger(draft, sorted));
  draft.drop(files);
}

/** Moves as many rows as can be sorted in memory out of a query engine's file, where no key is quick to find. */
export async function sortPartOf(draft: Draft, file: DataFile, keep = (rows: Row[]) => rows): Promise<void> {
  const part: Row[] = [];
  let [weight, end] = [0, 0];
  for await (const block of liveRowsOf(draft, file)) {
    for (const row of keep(block.rows)) part.push(row);
    weight += sum(block.rows, weigh);
    end = block.end;
    if (weight >= SORT_BYTES) break;
  }
  await draft.addRows([part.sort(byKey(draft.shape.data))]);
  if (weight < SORT_BYTES) draft.drop([file]);
  else await draft.deleteRows(file, new Array(end).keys());
}

async function* liveRowsOf(draft: Draft, file: RowFile): AsyncGenerator<{ rows: Row[]; end: number }> {
  const dead = 'content' in file ? await draft.deadIn(file as DataFile) : undefined;
  for await (const block of (await draft.open(file)).read()) {
    const end = block.start + block.length;
    if (dead && !dead.subarray(block.start, end).includes(0)) continue;
    const rowAt = await block.rows();
    const rows: Row[] = [];
    for (let row = 0; row < block.length; row++) if (!dead?.[block.start + row]) rows.push(rowAt(row));
    yield { rows, end };
  }
}
