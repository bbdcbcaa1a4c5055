import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import {
  type _Record,
  DescribeStreamCommand,
  DynamoDBStreamsClient,
  GetRecordsCommand,
  GetShardIteratorCommand,
} from '@aws-sdk/client-dynamodb-streams';
import type { DynamoRecord } from '../../decode/dynamodb.js';
import { SetupError } from '../../event/errors.js';
import { asBuffer } from '../../event/value.js';
import { type FollowOptions, followShards, type Shard, type ShardedStream } from '../shards.js';
import { describeInFirstEra } from './table.js';

export interface FollowTableOptions extends FollowOptions {
  readonly client?: DynamoDBClient;
  readonly streamsClient?: DynamoDBStreamsClient;
}

/** A table's changes as Lambda would deliver them, until `signal` aborts. `since` counts in whole seconds. */
export async function* followTable(name: string, options: FollowTableOptions = {}) {
  const { streamArn, viewType } = await describeInFirstEra(name, options.client);
  if (!streamArn || !viewType?.startsWith('NEW_')) {
    throw new SetupError(
      `${name} has no stream of new images`,
      'turn one on with the view type NEW_AND_OLD_IMAGES',
    );
  }
  yield* followShards(tableStream(name, streamArn, options), options);
}

function tableStream(name: string, StreamArn: string, options: FollowTableOptions): ShardedStream {
  const { streamsClient: client = new DynamoDBStreamsClient({}), signal: abortSignal } = options;
  const since = Math.floor((options.since?.getTime() ?? 0) / 1000);
  const ended = new Set<string>();
  return {
    name,
    busyInterval: 0,
    async list() {
      const shards: Shard[] = [];
      let ExclusiveStartShardId: string | undefined;
      let disabled = false;
      do {
        const command = new DescribeStreamCommand({ StreamArn, ExclusiveStartShardId });
        const { StreamDescription: page = {} } = await client.send(command, { abortSignal });
        shards.push(...(page.Shards ?? []));
        disabled = page.StreamStatus === 'DISABLED';
        ExclusiveStartShardId = page.LastEvaluatedShardId;
      } while (ExclusiveStartShardId);
      if (disabled && shards.every(({ ShardId = '' }) => ended.has(ShardId))) {
        throw new SetupError(
          `the stream of ${name} was turned off`,
          'turn it on, follow it again, then run tailrace verify --repair',
        );
      }
      return shards;
    },
    async open(ShardId, SequenceNumber) {
      const ShardIteratorType = SequenceNumber ? 'AFTER_SEQUENCE_NUMBER' : 'TRIM_HORIZON';
      const command = new GetShardIteratorCommand({ StreamArn, ShardId, ShardIteratorType, SequenceNumber });
      return (await client.send(command, { abortSignal })).ShardIterator;
    },
    async read(shardId, ShardIterator) {
      const page = await client.send(new GetRecordsCommand({ ShardIterator }), { abortSignal });
      if (!page.NextShardIterator) ended.add(shardId);
      return {
        records: (page.Records ?? [])
          .map((record) => asDynamoRecord(record, StreamArn))
          .filter(({ dynamodb }) => (dynamodb?.ApproximateCreationDateTime ?? since) >= since),
        lastSequence: page.Records?.at(-1)?.dynamodb?.SequenceNumber,
        next: page.NextShardIterator,
      };
    },
  };
}

/** Plain JSON, so that it can be quarantined and read back. */
function asDynamoRecord({ userIdentity, ...record }: _Record, eventSourceARN: string): DynamoRecord {
  const text = JSON.stringify(record, function (this: Record<string, unknown>, name, encoded) {
    const value = this[name];
    if (value instanceof Date) return value.getTime() / 1000;
    return value instanceof Uint8Array ? asBuffer(value).toString('base64') : encoded;
  });
  return {
    ...JSON.parse(text),
    eventSourceARN,
    ...(userIdentity && { userIdentity: { type: userIdentity.Type, principalId: userIdentity.PrincipalId } }),
  };
}
