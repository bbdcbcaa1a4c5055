import { appendFile, open } from 'node:fs/promises';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { mapValues } from '../event/collections.js';
import { Decimal } from '../event/decimal.js';
import { Temporal } from '../event/temporal.js';
import { isList, isStruct, Json, type Value } from '../event/value.js';
import { weigh } from './parquet/writer.js';
import type { RowSet, RowValues } from './row-set.js';
import { inTemporaryFolder } from './temporary.js';

const BATCH_WEIGHT = 2 << 20;

/** Reads every row into a private temporary file, and lets `work` read that as often as it needs. */
export function spooled(
  source: RowSet['batches'],
  work: (again: () => RowSet['batches']) => Promise<void>,
): Promise<void> {
  return inTemporaryFolder(async (folder) => {
    const path = join(folder, 'rows');
    const lengths: number[] = [];
    await appendFile(path, '');
    for await (const batch of evenBatches(source)) {
      const bytes = serialize(packed(batch));
      await appendFile(path, bytes);
      lengths.push(bytes.length);
    }
    await work(async function* () {
      const file = await open(path);
      try {
        for (const length of lengths) {
          const { buffer } = await file.read(Buffer.alloc(length), 0, length, null);
          yield unpacked(deserialize(buffer)) as RowValues[];
        }
      } finally {
        await file.close();
      }
    });
  });
}

async function* evenBatches(source: RowSet['batches']): RowSet['batches'] {
  let rows: RowValues[] = [];
  let weight = 0;
  for await (const batch of source) {
    for (const cells of batch) {
      rows.push(cells);
      weight += weigh(cells);
      if (weight < BATCH_WEIGHT) continue;
      yield rows;
      [rows, weight] = [[], 0];
    }
  }
  if (rows.length > 0) yield rows;
}

// V8's format keeps bigints and bytes, but not our classes. Each becomes a map, which no value is.
const CLASSES = {
  decimal: (text: string) => new Decimal(text),
  json: (text: string) => new Json(text),
  temporal: (parts: ConstructorParameters<typeof Temporal>) => new Temporal(...parts),
};

function packed(value: Value): unknown {
  if (value instanceof Decimal) return new Map([['decimal', value.text]]);
  if (value instanceof Json) return new Map([['json', value.text]]);
  if (value instanceof Temporal) return new Map([['temporal', [value.kind, value.seconds, value.nanos]]]);
  if (isList(value)) return value.map(packed);
  return isStruct(value) ? mapValues(value, packed) : value;
}

function unpacked(stored: unknown): Value {
  if (stored instanceof Map)
    for (const [name, parts] of stored) return CLASSES[name as keyof typeof CLASSES](parts);
  const value = stored as Value;
  if (isList(value)) return value.map(unpacked);
  return isStruct(value) ? mapValues(value, unpacked) : value;
}
