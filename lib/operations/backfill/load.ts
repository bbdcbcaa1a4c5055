import { SetupError, throwAny } from '../../event/errors.js';
import { qualifiedName, type SourceTable } from '../../event/wa-event.js';
import { mappingsFor, type SinkName, unnamedStreams } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { DecodedBatch } from '../../pipeline/deliver.js';
import type { Processed, Runner } from '../../pipeline/pipeline.js';
import { interleave, type Part, type Source } from '../../sources/source.js';

/** How far each part has been written, by its id. Plain data, whose cursors may hold rows' keys. */
export type Checkpoints = Record<string, { readonly cursor?: unknown; readonly done?: boolean }>;

export interface LoadOptions {
  readonly runner: Pick<Runner, 'write'>;
  /** The most pages that are written at once. */
  readonly concurrency: number;
  /** Where to begin. It is kept up to date. */
  readonly checkpoints: Checkpoints;
  /** When to take no more pages, in epoch milliseconds. */
  readonly deadline?: number;
  /** Hears what became of a page in each sink, once `checkpoints` covers it. */
  onPage(results: readonly Processed[]): Promise<void>;
}

/** Writes a source to the sinks, reading on meanwhile. False if the deadline cut it short. */
export async function load(source: Pick<Source, 'parts' | 'width'>, options: LoadOptions): Promise<boolean> {
  const { runner, checkpoints, concurrency, deadline = Number.POSITIVE_INFINITY } = options;
  const isLeft = ({ id }: Part) => !checkpoints[id]?.done;
  const streams = source.parts.filter(isLeft).map((part) => pagesOf(part, checkpoints[part.id]?.cursor));
  const writes: { id: string; reached: Checkpoints[string]; results: Promise<Processed[]> }[] = [];
  // The first page goes alone, since it may create tables and columns that the others would race for.
  let room = 1;

  // In the order of reading, so that a checkpoint never passes a page that is not written.
  async function finishOldest(): Promise<void> {
    const { id, reached, results } = writes.shift() as (typeof writes)[number];
    const written = await results;
    checkpoints[id] = reached;
    await options.onPage(written);
    room = concurrency;
  }

  try {
    for await (const { id, events, reached } of interleave(streams, source.width)) {
      if (writes.length >= room) await finishOldest();
      const results = events.length ? runner.write(new DecodedBatch([], events)) : Promise.resolve([]);
      results.catch(() => {});
      writes.push({ id, reached, results });
      if (Date.now() >= deadline) break;
    }
    while (writes.length > 0) await finishOldest();
  } finally {
    await Promise.allSettled(writes.map(({ results }) => results));
  }
  return !source.parts.some(isLeft);
}

async function* pagesOf({ id, read }: Part, from: unknown) {
  for await (const { events, cursor } of read(from)) {
    yield { id, events, reached: cursor === undefined ? { done: true } : { cursor } };
    if (cursor === undefined) return;
  }
  yield { id, events: [], reached: { done: true } };
}

/** Refuses a backfill that would read a whole table and write none of it. */
export function checkMapped(tables: readonly SourceTable[], mappings: readonly Mapping[], sinks: SinkName[]) {
  const takers = tables.flatMap((table) => sinks.flatMap((sink) => mappingsFor(table, mappings, sink)));
  const paused = takers.find((mapping) => mapping.paused);
  if (paused)
    throw new SetupError(
      `mapping "${paused.name}" is paused, so every row would be set aside`,
      'remove paused',
    );
  if (takers.length > 0) return;
  throwAny(unnamedStreams(tables, mappings));
  throw new SetupError(
    `no mapping takes "${tables.map(qualifiedName).join('", "')}" to the destinations given`,
    'give --db for sql, and --lake for parquet',
  );
}
