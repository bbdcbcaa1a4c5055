import type { StreamRecord } from '../../decode/record.js';
import { MAX_DEPTH } from '../../event/value.js';
import { DecodedBatch } from '../../pipeline/deliver.js';
import type { Runner } from '../../pipeline/pipeline.js';
import { readRecordBatches } from '../../sources/event-file.js';
import type { Observer } from '../locations.js';

/** As often as a stack tries them, for a parent that the application itself has written. */
const RETRY_WAITING_MS = 5 * 60_000;
const BATCH_RECORDS = 5000;
const BATCH_BYTES = 6_000_000;

/** Writes event files, or follows a live stream. `reasons` counts the records that were set aside for each. */
export async function run(inputs: readonly string[], runner: Runner, { onProgress }: Observer) {
  // Counted for each sink, so that a record that both refuse is not reported as two.
  const reasons = new Map<string, number[]>();
  let retriedAt = Date.now();
  async function write(batch: DecodedBatch): Promise<void> {
    if (Date.now() - retriedAt > RETRY_WAITING_MS) {
      await runner.finish();
      retriedAt = Date.now();
    }
    const results = await runner.write(batch);
    onProgress(runner.count(results));
    for (const [sink, { problems }] of results.entries()) {
      for (const { table, reason } of problems.filter(({ waiting }) => !waiting)) {
        const line = table === undefined ? reason : `${table}: ${reason}`;
        const times = reasons.get(line) ?? results.map(() => 0);
        reasons.set(line, times.with(sink, (times[sink] as number) + 1));
      }
    }
  }

  // The next batch is read and decoded while the database works on this one.
  let writing = Promise.resolve();
  try {
    for await (const records of await batchesOf(inputs)) {
      const batch = new DecodedBatch(records);
      await writing;
      writing = write(batch);
      if (inputs.some(isLive)) await writing;
      else writing.catch(() => {});
    }
  } finally {
    await writing;
  }
  return {
    summaries: await runner.finish(),
    unmapped: runner.unmappedNotes,
    kept: runner.quarantine.store.location,
    reasons: Array.from(reasons, ([reason, times]) => ({ reason, records: Math.max(...times) })),
  };
}

const isLive = (input: string) => /^(?:-$|dynamodb:\/\/|kinesis:\/\/)/.test(input);

async function batchesOf(inputs: readonly string[]): Promise<AsyncIterable<StreamRecord[]>> {
  const [, service, name = ''] = /^(dynamodb|kinesis):\/\/(.*)$/.exec(inputs[0] ?? '') ?? [];
  if (!service) return inputs.some(isLive) ? readRecordBatches(inputs) : regrouped(readRecordBatches(inputs));
  const stop = new AbortController();
  process.once('SIGINT', () => stop.abort()).once('SIGTERM', () => stop.abort());
  const follow =
    service === 'dynamodb'
      ? (await import('../../sources/dynamodb/stream.js')).followTable
      : (await import('../../sources/kinesis.js')).followKinesis;
  return follow(name, { signal: stop.signal });
}

/** Batches as large as Lambda's, and the same ones whenever the same files are run. */
async function* regrouped(reads: AsyncIterable<StreamRecord[]>): AsyncIterable<StreamRecord[]> {
  let batch: StreamRecord[] = [];
  let bytes = 0;
  for await (const records of reads) {
    for (const record of records) {
      bytes += roughSize(record);
      if (batch.push(record) < BATCH_RECORDS && bytes < BATCH_BYTES) continue;
      yield batch;
      [batch, bytes] = [[], 0];
    }
  }
  if (batch.length) yield batch;
}

function roughSize(value: unknown, depth = 0): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || depth > MAX_DEPTH) return 1;
  let size = 1;
  for (const name in value) size += roughSize((value as Record<string, unknown>)[name], depth + 1);
  return size;
}
