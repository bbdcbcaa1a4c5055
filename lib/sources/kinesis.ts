import {
  DescribeStreamSummaryCommand,
  GetRecordsCommand,
  GetShardIteratorCommand,
  KinesisClient,
  ListShardsCommand,
} from '@aws-sdk/client-kinesis';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { asLambdaRecord } from '../decode/kinesis.js';
import { SetupError } from '../event/errors.js';
import { unlessError } from '../event/promises.js';
import { type FollowOptions, followShards, gap, type Shard, type ShardedStream } from './shards.js';

/** A shard allows five reads a second. */
const BUSY_INTERVAL = 250;
/** What a reader may fall behind while it writes one batch. */
const GRACE = 10_000;
const HOUR = 3_600_000;

/** A Kinesis stream's records as Lambda would deliver them, until `signal` aborts. */
export async function* followKinesis(name: string, options: FollowOptions & { client?: KinesisClient } = {}) {
  // Only SubscribeToShard needs the client's default of HTTP/2, which proxies and emulators often lack.
  const client = options.client ?? new KinesisClient({ requestHandler: new NodeHttpHandler() });
  try {
    yield* followShards(await kinesisStream(client, name, options), options);
  } finally {
    if (!options.client) client.destroy();
  }
}

async function kinesisStream(
  client: KinesisClient,
  name: string,
  options: FollowOptions,
): Promise<ShardedStream> {
  const { since, signal: abortSignal } = options;
  const describe = new DescribeStreamSummaryCommand({ StreamName: name });
  const found = await unlessError('ResourceNotFoundException', client.send(describe));
  if (!found) {
    throw new SetupError(`there is no Kinesis stream ${name}`, 'check its name, the region and the account');
  }
  const summary = found.StreamDescriptionSummary;
  const retention = (summary?.RetentionPeriodHours ?? 24) * HOUR;
  const readUpTo = new Map<string, number>();
  /** How far behind each shard's reader was after its first records. */
  const firstLag = new Map<string, number>();
  const lagIn = (shardId: string) => Date.now() - (readUpTo.get(shardId) ?? Date.now());
  return {
    name,
    busyInterval: BUSY_INTERVAL,
    async list() {
      const shards: Shard[] = [];
      let NextToken: string | undefined;
      do {
        const command = new ListShardsCommand(NextToken ? { NextToken } : { StreamName: name });
        const page = await client.send(command, { abortSignal });
        shards.push(...(page.Shards ?? []));
        NextToken = page.NextToken;
      } while (NextToken);
      return shards;
    },
    async open(ShardId, sequence) {
      // Kinesis passes over expired records without a word.
      if (lagIn(ShardId) > retention) throw gap(name);
      const start = sequence
        ? ({ ShardIteratorType: 'AFTER_SEQUENCE_NUMBER', StartingSequenceNumber: sequence } as const)
        : ({ ShardIteratorType: since ? 'AT_TIMESTAMP' : 'TRIM_HORIZON', Timestamp: since } as const);
      const command = new GetShardIteratorCommand({ StreamName: name, ShardId, ...start });
      return (await client.send(command, { abortSignal })).ShardIterator;
    },
    async read(shardId, ShardIterator) {
      // A reader that starts at the oldest record is at the edge, and is safe for as long as it gains on it.
      if (lagIn(shardId) > Math.max(retention, firstLag.get(shardId) ?? Number.POSITIVE_INFINITY) + GRACE)
        throw gap(name);
      const page = await client.send(new GetRecordsCommand({ ShardIterator }), { abortSignal });
      readUpTo.set(shardId, Date.now() - (page.MillisBehindLatest ?? 0));
      if (page.Records?.length && !firstLag.has(shardId)) firstLag.set(shardId, lagIn(shardId));
      return {
        records: (page.Records ?? []).map((record) => asLambdaRecord(record, shardId, summary?.StreamARN)),
        lastSequence: page.Records?.at(-1)?.SequenceNumber,
        isLatest: page.MillisBehindLatest === 0,
        next: page.NextShardIterator,
      };
    },
  };
}
