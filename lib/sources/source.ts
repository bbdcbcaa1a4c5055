import { setImmediate } from 'node:timers/promises';
import type { Struct } from '../event/value.js';
import type { SourceTable, WAEvent } from '../event/wa-event.js';

export interface Page {
  readonly events: readonly WAEvent[];
  /** Where to go on after this page; undefined if none follows. It survives JSON, and may hold a key. */
  readonly cursor?: unknown;
}

/** A share of a source that can be read by itself: a scan's segment, an export's file or a SQL table. */
export interface Part {
  /** The same whenever the same share is planned. */
  readonly id: string;
  read(cursor?: unknown): AsyncIterable<Page>;
}

/**
 * Existing rows, as events of era 0. So they rank below every change that a stream brings, and among
 * themselves by time, whatever was known of the stream when each was read.
 */
export interface Source {
  readonly tables: readonly SourceTable[];
  readonly parts: readonly Part[];
  /** How many parts are worth reading at once. */
  readonly width: number;
  /** Roughly. */
  readonly rowCount?: number;
  /** A SQL source's tables, each as a source of its own, parents first. */
  readonly members?: readonly TableSource[];
  /** The rows that exist now under these keys, where the source can tell. */
  lookUp?(keys: readonly Struct[]): Promise<WAEvent[]>;
}

export interface TableSource extends Source {
  readonly table: SourceTable;
}

/** Takes an item from each of `width` streams in turn, while the next of each is being read. */
export async function* interleave<T>(streams: readonly AsyncIterable<T>[], width: number): AsyncIterable<T> {
  const unopened = streams.values();
  const reads: Promise<[AsyncIterator<T>, IteratorResult<T>]>[] = [];
  function readOn(stream: AsyncIterator<T> | undefined): void {
    const read = stream?.next().then((result): [AsyncIterator<T>, IteratorResult<T>] => [stream, result]);
    read?.catch(() => {});
    if (read) reads.push(read);
  }
  const open = () => readOn(unopened.next().value?.[Symbol.asyncIterator]());
  for (let count = 0; count < width; count++) open();
  try {
    for (let read = reads.shift(); read; read = reads.shift()) {
      const [stream, result] = await read;
      if (result.done) open();
      else {
        readOn(stream);
        // Its request has to leave before the taker keeps this thread busy.
        await setImmediate();
        yield result.value;
      }
    }
  } finally {
    await Promise.allSettled(reads.map(async (read) => (await read)[0].return?.()));
  }
}
