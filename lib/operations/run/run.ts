import type { Locations } from '../../cli/support/locations.js';
import { count, progress, report } from '../../cli/support/output.js';
import type { StreamRecord } from '../../decode/record.js';
import { MAX_DEPTH } from '../../event/value.js';
import { loadMappings } from '../../mapping/load.js';
import { DecodedBatch } from '../../pipeline/deliver.js';
import type { Problem } from '../../pipeline/quarantine.js';
import { addTo, emptySummary, type Summary } from '../../pipeline/summary.js';
import { readRecordBatches } from '../../sources/event-file.js';
import { summaryTable, withDestinations } from '../destinations.js';

const BATCH_RECORDS = 5000;
const BATCH_BYTES = 6_000_000;
const MAX_REASONS_SHOWN = 10;

export async function runInputs(
  inputs: readonly string[],
  locations: Locations & { mappings: string },
  options: { json?: boolean },
): Promise<void> {
  const mappings = await loadMappings(locations.mappings);
  await withDestinations(locations, mappings, async ({ pipelines, quarantine }) => {
    const totals = pipelines.map(emptySummary);
    // Counted for each sink, so that a record that both refuse is not reported as two.
    const reasons = new Map<string, number[]>();
    const meter = progress('records');
    async function write(batch: DecodedBatch): Promise<void> {
      for (const [index, pipeline] of pipelines.entries()) {
        const { summary, problems } = await pipeline.process(batch, mappings);
        meter.update(addTo(totals[index] as Summary, summary).records);
        for (const line of problems.filter((problem) => !problem.waiting).map(describeProblem)) {
          const times = reasons.get(line) ?? pipelines.map(() => 0);
          reasons.set(line, times.with(index, (times[index] as number) + 1));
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
      await writing.finally(meter.done);
    }

    for (const [index, pipeline] of pipelines.entries()) {
      const total = totals[index] as Summary;
      if (total.waiting === 0) continue;
      total.waiting = 0;
      addTo(total, await pipeline.retryWaiting(mappings));
    }
    const summaries = Object.fromEntries(
      pipelines.map(({ parts }, index) => [parts.sink.name, totals[index] as Summary]),
    );
    const lines = [summaryTable(summaries)];
    if (totals.some(({ quarantined, waiting }) => quarantined + waiting > 0)) {
      lines.push(
        `\nSome records were not written. They are kept in ${quarantine.store.location}; see tailrace quarantine list.`,
      );
      for (const [line, times] of [...reasons].slice(0, MAX_REASONS_SHOWN))
        lines.push(`  ${count(Math.max(...times))} × ${line}`);
    }
    report(options, summaries, lines.join('\n'));
  });
}

function describeProblem({ table, reason }: Problem): string {
  return table === undefined ? reason : `${table}: ${reason}`;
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
