import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readAvro } from '../../files/avro/read.js';
import { writeAvro } from '../../files/avro/write.js';
import { readBytes, writeBytes } from '../../files/file.js';
import type { RowSet } from '../../files/row-set.js';

/**
 * Reads every row into a private temporary file, and lets `work` read that as often as it needs. A
 * transaction then never waits for its source, which may be slow or in the same database.
 */
export async function spooled(
  rows: RowSet,
  work: (again: () => RowSet['batches']) => Promise<void>,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'tailrace-'));
  const path = join(folder, 'rows.avro');
  try {
    await writeBytes(path, writeAvro(rows));
    await work(async function* () {
      yield* (await readAvro(() => readBytes(path))).batches;
    });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
