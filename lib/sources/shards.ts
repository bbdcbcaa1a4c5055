import { setTimeout as sleep } from 'node:timers/promises';
import type { StreamRecord } from '../decode/record.js';
import { SetupError } from '../event/errors.js';

export interface FollowOptions {
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal;
  /** Leaves out records that entered the stream before this. By default, all that it holds are read. */
  readonly since?: Date;
  /** Ends once each shard has been read up to the present. */
  readonly catchUpOnly?: boolean;
  /** The pause between reads of one shard, in milliseconds. */
  readonly pollInterval?: number;
}

/** As both services list it. Only a closed shard has an ending sequence number. */
export interface Shard {
  readonly ShardId?: string;
  readonly ParentShardId?: string;
  readonly AdjacentParentShardId?: string;
  readonly SequenceNumberRange?: { readonly EndingSequenceNumber?: string };
}

interface ShardPage {
  readonly records: StreamRecord[];
  readonly lastSequence?: string;
  /** Nothing follows it for now, where the service says so. */
  readonly isLatest?: boolean;
  /** Undefined at the shard's end. */
  readonly next?: string;
}

/** What DynamoDB Streams and Kinesis have in common. */
export interface ShardedStream {
  readonly name: string;
  list(): Promise<Shard[]>;
  /** An iterator after `sequence`, or at the shard's start. */
  open(shardId: string, sequence: string | undefined): Promise<string | undefined>;
  read(shardId: string, iterator: string): Promise<ShardPage>;
  /** The pause after a page that is known not to be the last, for a service that limits reads. */
  readonly busyInterval: number;
}

interface Reader {
  id: string;
  shard: Shard;
  /** It was there at the start and is still unread, so the expiry of its oldest records is no gap. */
  original: boolean;
  iterator?: string;
  sequence?: string;
  due: number;
}

const LIST_EVERY_POLLS = 10;
const THROTTLED = ['ProvisionedThroughputExceededException', 'LimitExceededException', 'ThrottlingException'];
const GONE = ['TrimmedDataAccessException', 'ResourceNotFoundException'];

export function gap(stream: string): SetupError {
  return new SetupError(
    `changes to ${stream} left the stream before they were read`,
    'follow it again, then run tailrace verify --repair or load the source again',
  );
}

/** Reads every shard, each after its parents. A batch comes from one shard, in order. */
export async function* followShards(stream: ShardedStream, options: FollowOptions) {
  const { signal, catchUpOnly, pollInterval = 1000 } = options;
  const readers = new Map<string, Reader>();
  let finished = new Set<string>();
  let listDue = 0;
  let original = true;

  async function discover(): Promise<void> {
    const shards = await stream.list();
    finished = new Set(shards.map(({ ShardId = '' }) => ShardId).filter((id) => finished.has(id)));
    for (const { ShardId: id = '', ...shard } of shards) {
      if (!finished.has(id)) readers.set(id, { id, original, due: 0, ...readers.get(id), shard });
    }
    original = false;
    listDue = Date.now() + pollInterval * (readers.size > 0 ? LIST_EVERY_POLLS : 1);
  }

  try {
    while (!signal?.aborted) {
      if (Date.now() >= listDue) await discover();
      if (catchUpOnly && !readers.size) return;
      const ready = [...readers.values()].filter(
        ({ shard }) =>
          ![shard.ParentShardId, shard.AdjacentParentShardId].some((id) => id && readers.has(id)),
      );
      for (const reader of ready.filter(({ due }) => due <= Date.now())) {
        const page = await nextPage(stream, reader);
        const busy =
          page && (page.records.length > 0 || reader.shard.SequenceNumberRange?.EndingSequenceNumber);
        reader.due = Date.now() + (busy ? Math.min(stream.busyInterval, pollInterval) : pollInterval);
        if (page?.records.length) yield page.records;
        if (signal?.aborted) return;
        if (page && (!page.next || (catchUpOnly && page.isLatest))) {
          readers.delete(reader.id);
          finished.add(reader.id);
          listDue = 0;
        }
      }
      const wait = Math.min(listDue, ...ready.map(({ due }) => due)) - Date.now();
      if (wait > 0) await sleep(wait, undefined, { signal });
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

/** Undefined when the read must be tried again. */
async function nextPage(stream: ShardedStream, reader: Reader): Promise<ShardPage | undefined> {
  try {
    reader.iterator ??= await stream.open(reader.id, reader.sequence);
    if (!reader.iterator) return { records: [] };
    const page = await stream.read(reader.id, reader.iterator);
    reader.original = false;
    reader.iterator = page.next;
    reader.sequence = page.lastSequence ?? reader.sequence;
    return page;
  } catch (error) {
    const { name } = error as Error;
    if (THROTTLED.includes(name)) return undefined;
    if (GONE.includes(name)) {
      if (!reader.original) throw gap(stream.name);
      if (name === 'ResourceNotFoundException') return { records: [] };
    } else if (name !== 'ExpiredIteratorException') throw error;
    reader.iterator = undefined;
    return undefined;
  }
}
