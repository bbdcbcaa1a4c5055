import { join } from 'node:path';
import { readAvro } from './avro/read.js';
import { writeAvro } from './avro/write.js';
import { readBytes, writeBytes } from './file.js';
import type { RowSet } from './row-set.js';
import { inTemporaryFolder } from './temporary.js';

/** Reads every row into a private temporary file, and lets `work` read that as often as it needs. */
export function spooled(
  rows: RowSet,
  work: (again: () => RowSet['batches']) => Promise<void>,
): Promise<void> {
  return inTemporaryFolder(async (folder) => {
    const path = join(folder, 'rows.avro');
    await writeBytes(path, writeAvro(rows));
    await work(async function* () {
      yield* (await readAvro(() => readBytes(path))).batches;
    });
  });
}
