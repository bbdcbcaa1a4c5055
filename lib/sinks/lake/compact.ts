import { posix } from 'node:path';
import { chunk, groupBy } from '../../event/collections.js';
import type { Store, StoredObject } from '../../files/store.js';
import { lakeErasures } from './erasures.js';
import { isDataFile, isMerged, partitionsOf } from './layout.js';
import { replaceFiles } from './merge-files.js';
import type { LakeTable } from './table.js';

export interface CompactOptions {
  /** In epoch milliseconds. Work that is unfinished by then is left for the next run. */
  readonly deadline?: number;
  /** The size to merge towards; 128 MiB by default. */
  readonly targetBytes?: number;
  /** Roughly the memory for sorting; more rows than fit go through temporary files. */
  readonly runBytes?: number;
  readonly onProgress?: (filesMerged: number) => void;
}

export interface Compaction {
  filesMerged: number;
  filesWritten: number;
  rowsWritten: number;
  repeatsDropped: number;
  /** False when the deadline came first. */
  finished: boolean;
  /** Partitions that were left as they are, each with its reason. */
  readonly failures: string[];
}

const MAX_FILES_A_MERGE = 5000;
const FULL_ENOUGH = 0.75;

class OutOfTime extends Error {}

/**
 * Merges each partition's small files. It needs no lock and may stop at any point: a file is deleted
 * only once another holds its changes, and the views drop the repeats that exist in between.
 */
export async function compact(
  store: Store,
  tables: readonly LakeTable[],
  options: CompactOptions = {},
): Promise<Compaction> {
  const { deadline = Number.POSITIVE_INFINITY, targetBytes = 128 << 20, runBytes } = options;
  const counts = { filesMerged: 0, filesWritten: 0, rowsWritten: 0, repeatsDropped: 0 };
  const result: Compaction = { ...counts, finished: true, failures: [] };

  const erasures = lakeErasures(store);

  function checkpoint(): void {
    if (Date.now() >= deadline) throw new OutOfTime();
  }

  /** Groups of small files, each of one partition and within the target size. */
  async function plan(prefix: string, under: string): Promise<StoredObject[][]> {
    const small = (await dataFiles(store, prefix, under)).filter(
      ({ size }) => size < targetBytes * FULL_ENOUGH,
    );
    return [...groupBy(small, folderOf).values()]
      .flatMap((files) => chunk(files.sort(bySize), ({ size }) => size, targetBytes, MAX_FILES_A_MERGE))
      .filter((group) => group.length > 1);
  }

  async function merge(prefix: string, inputs: readonly StoredObject[]): Promise<void> {
    checkpoint();
    const merged = await replaceFiles(erasures, prefix, inputs, { runBytes, checkpoint });
    if (!merged) return;
    result.filesMerged += inputs.length;
    result.filesWritten++;
    result.rowsWritten += merged.rows;
    result.repeatsDropped += merged.repeats;
    options.onProgress?.(result.filesMerged);
  }

  /** Outputs can be small enough to merge again. Files that arrive meanwhile are not worth another pass. */
  async function compactPartition(prefix: string, folder: string): Promise<void> {
    let groups = await plan(prefix, `${folder}/`);
    while (groups.length > 0) {
      for (const inputs of groups) await merge(prefix, inputs);
      const next = await plan(prefix, `${folder}/`);
      groups = next.filter((group) => group.filter(({ key }) => isMerged(key)).length > 1);
    }
  }

  for (const { prefix } of tables) {
    const groups = await plan(prefix, partitionsOf(prefix));
    for (const folder of new Set(groups.flat().map(folderOf))) {
      try {
        await compactPartition(prefix, folder);
      } catch (error) {
        if (error instanceof OutOfTime) return { ...result, finished: false };
        result.failures.push(`${folder}: ${(error as Error).message}`);
      }
    }
  }
  return result;
}

async function dataFiles(store: Store, prefix: string, under: string): Promise<StoredObject[]> {
  const files: StoredObject[] = [];
  for await (const file of store.list(under)) if (isDataFile(prefix, file.key)) files.push(file);
  return files;
}

const folderOf = ({ key }: StoredObject) => posix.dirname(key);
const bySize = (a: StoredObject, b: StoredObject) => a.size - b.size;
