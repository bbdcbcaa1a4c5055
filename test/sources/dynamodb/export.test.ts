import { mkdtempSync, rmSync, truncateSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { readExportFile } from '../../../lib/sources/dynamodb/export-file.js';
import { findExports } from '../../../lib/sources/dynamodb/export-manifest.js';
import { writeExport } from '../../support/dynamodb-export.js';

let root: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'export-'));
});
afterEach(() => rmSync(root, { recursive: true }));

const key = (id: number) => ({ id: { N: String(id) } });
const items = [1, 2, 3].map((id) => ({ Item: key(id) }));
const MICROS = String(Date.UTC(2024, 0, 1, 1) * 1000);
const changes = [
  { Metadata: { WriteTimestampMicros: MICROS }, Keys: key(4), NewImage: key(4) },
  { Metadata: { WriteTimestampMicros: { N: MICROS } }, Keys: key(1), NewImage: key(1), OldImage: key(1) },
  { Metadata: { WriteTimestampMicros: MICROS }, Keys: key(2) },
];
const incremental = { exportToTime: '2024-01-02T00:00:00.000Z', outputView: 'NEW_AND_OLD_IMAGES' };

async function batchesOf(file: any, options = {}) {
  const batches = [];
  for await (const batch of readExportFile(file, options)) batches.push(batch);
  return batches;
}

describe('a DynamoDB export', () => {
  it('is found from any folder above it, oldest first, and ranks in that order', async () => {
    writeExport(root, 'a', [changes], incremental);
    writeExport(root, 'b', [items, []]);
    const found = await findExports(root);
    expect(found).toMatchObject([
      { incremental: false, tableName: 'Orders', itemCount: 3 },
      { incremental: true },
    ]);
    const events = (
      await Promise.all(found.flatMap(({ files }) => files).map((file) => batchesOf(file)))
    ).flat(2);
    expect(events.map(({ op, image }) => `${op} ${image.id}`)).toEqual([
      'snapshot 1',
      'snapshot 2',
      'snapshot 3',
      'insert 4',
      'update 1',
      'delete 2',
    ]);
    expect(events[0].position < events[4].position).toBe(true);
  });

  it("finds the shared data folder from an incremental export's own, and resumes in batches", async () => {
    const [{ files }] = await findExports(writeExport(root, 'a', [changes], incremental));
    const batches = await batchesOf(files[0], { skip: 1, batchSize: 1 });
    expect(batches.map((batch) => batch.map(({ op }) => op))).toEqual([['update'], ['delete']]);
  });

  it('gives nothing of a damaged file', async () => {
    const [
      {
        files: [file],
      },
    ] = await findExports(writeExport(root, 'a', [items]));
    const first = (each: any) => readExportFile(each, { batchSize: 1 })[Symbol.asyncIterator]().next();
    await expect(first({ ...file, md5: 'other' })).rejects.toThrow(/checksum/);
    await expect(first({ ...file, itemCount: 4 })).rejects.toThrow(/has 3 items/);
    truncateSync(file.location, 40);
    await expect(first(file)).rejects.toThrow(/damaged/);
    rmSync(file.location);
    await expect(first(file)).rejects.toThrow(/missing/);
  });

  it('is refused when it is absent, in Ion, or lists too few files', async () => {
    await expect(findExports(root)).rejects.toThrow(/no manifest-summary.json/);
    await expect(findExports(writeExport(root, 'a', [items], { outputFormat: 'ION' }))).rejects.toThrow(
      /as DynamoDB JSON/,
    );
    await expect(findExports(writeExport(root, 'b', [items], { itemCount: 9 }))).rejects.toThrow(
      /manifest-files.json is/,
    );
  });
});
