import { loadedRecord } from '../../decode/loaded.js';
import type { StreamRecord } from '../../decode/record.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Mapping } from '../../mapping/settings.js';
import { DecodedBatch } from '../../pipeline/deliver.js';
import type { Pipeline, Processed } from '../../pipeline/pipeline.js';
import { interleave, type Part, type Source } from '../../sources/source.js';

/** How far each part has been written, by its id. Plain data, whose cursors may hold rows' keys. */
export type Checkpoints = Record<string, { readonly cursor?: unknown; readonly done?: boolean }>;

export interface LoadOptions {
  readonly pipelines: readonly Pipeline[];
  readonly mappings: readonly Mapping[];
  /** The most pages that are written at once. */
  readonly concurrency: number;
  /** Where to begin. It is kept up to date. */
  readonly checkpoints: Checkpoints;
  /** When to take no more pages, in epoch milliseconds. */
  readonly deadline?: number;
  /** Hears what became of a page in each pipeline, once `checkpoints` covers it. */
  onPage(results: readonly Processed[]): Promise<void>;
}

/** Events that came in no record. Records are made for them only when some must be kept. */
class LoadedBatch extends DecodedBatch {
  constructor(events: readonly WAEvent[]) {
    super([]);
    for (const event of events) this.events.push(event);
  }

  override recordsByEvent(): Map<WAEvent, StreamRecord> {
    return new Map(this.events.map((event) => [event, loadedRecord(event)]));
  }
}

interface Step {
  readonly id: string;
  readonly events: readonly WAEvent[];
  readonly reached: Checkpoints[string];
}

/** Writes a source through the pipelines, reading on meanwhile. False if the deadline cut it short. */
export async function load(source: Pick<Source, 'parts' | 'width'>, options: LoadOptions): Promise<boolean> {
  const { checkpoints, concurrency, deadline = Number.POSITIVE_INFINITY } = options;
  const isLeft = ({ id }: Part) => !checkpoints[id]?.done;
  const streams = source.parts.filter(isLeft).map((part) => stepsOf(part, checkpoints[part.id]?.cursor));
  const writes: ReturnType<typeof write>[] = [];
  // The first page goes alone, since it may create tables and columns that the others would race for.
  let room = 1;

  // In the order of reading, so that a checkpoint never passes a page that is not written.
  async function finishOldest(): Promise<void> {
    const { id, reached, results } = await (writes.shift() as ReturnType<typeof write>);
    checkpoints[id] = reached;
    await options.onPage(results);
    room = concurrency;
  }

  try {
    for await (const step of interleave(streams, source.width)) {
      if (writes.length >= room) await finishOldest();
      writes.push(write(step, options));
      writes.at(-1)?.catch(() => {});
      if (Date.now() >= deadline) break;
    }
    while (writes.length > 0) await finishOldest();
  } finally {
    await Promise.allSettled(writes);
  }
  return !source.parts.some(isLeft);
}

async function* stepsOf({ id, read }: Part, from: unknown): AsyncIterable<Step> {
  for await (const { events, cursor } of read(from)) {
    yield { id, events, reached: cursor === undefined ? { done: true } : { cursor } };
    if (cursor === undefined) return;
  }
  yield { id, events: [], reached: { done: true } };
}

async function write({ id, events, reached }: Step, { pipelines, mappings }: LoadOptions) {
  const results: Processed[] = [];
  for (const pipeline of events.length > 0 ? pipelines : []) {
    const batch = new LoadedBatch(pipeline.parts.sink.name === 'parquet' ? events.map(forLake) : events);
    const { summary, problems } = await pipeline.process(batch, mappings);
    results.push({ summary: { ...summary, records: events.length }, problems });
  }
  return { id, reached, results };
}

/** The lake keeps the first row of an id, so a row that has changed since an earlier load needs a new one. */
function forLake(event: WAEvent): WAEvent {
  return event.op === 'snapshot' ? event.with({ identityIsShared: true }) : event;
}
