import {
  DescribeKinesisStreamingDestinationCommand,
  DescribeTableCommand,
  DynamoDBClient,
} from '@aws-sdk/client-dynamodb';
import {
  DescribeStreamCommand,
  DynamoDBStreamsClient,
  GetRecordsCommand,
  GetShardIteratorCommand,
} from '@aws-sdk/client-dynamodb-streams';
import { mockClient } from 'aws-sdk-client-mock';
import { beforeEach, describe, expect, it } from 'vitest';
import { decodeRecord } from '../../../lib/decode/record.js';
import { followTable } from '../../../lib/sources/dynamodb/stream.js';
import { describeTable } from '../../../lib/sources/dynamodb/table.js';

const tables = mockClient(DynamoDBClient);
const streams = mockClient(DynamoDBStreamsClient);
const LatestStreamArn = 'arn:aws:dynamodb:us-east-1:111122223333:table/Orders/stream/2024-01-01T00:00:00.000';

function tableWith(StreamViewType: any) {
  const StreamSpecification = { StreamEnabled: true, StreamViewType };
  tables
    .on(DescribeTableCommand)
    .resolves({ Table: { TableName: 'Orders', LatestStreamArn, StreamSpecification } });
}

const change = (n: number) => ({
  eventName: 'REMOVE',
  userIdentity: { Type: 'Service', PrincipalId: 'dynamodb.amazonaws.com' },
  dynamodb: {
    Keys: { id: { B: Uint8Array.of(n) } },
    SequenceNumber: String(n),
    ApproximateCreationDateTime: new Date(n * 1000),
  },
});

/** Each shard's reads in turn: sequence numbers, or an error's name. A shard ends with its script. */
function serve(
  scripts: Record<string, (number[] | string)[]>,
  listings: [id: string, parent?: string][][],
  StreamStatus = 'ENABLED',
) {
  let listed = 0;
  streams.on(DescribeStreamCommand).callsFake(({ ExclusiveStartShardId }) => {
    if (!ExclusiveStartShardId) listed = Math.min(listed + 1, listings.length);
    const shards = listings[listed - 1];
    const index = shards.findIndex(([id]) => id === ExclusiveStartShardId) + 1;
    const [ShardId, ParentShardId] = shards[index];
    const LastEvaluatedShardId = index < shards.length - 1 ? ShardId : undefined;
    return {
      StreamDescription: { StreamStatus, Shards: [{ ShardId, ParentShardId }], LastEvaluatedShardId },
    };
  });
  streams.on(GetShardIteratorCommand).callsFake(({ ShardId }) => ({ ShardIterator: ShardId }));
  streams.on(GetRecordsCommand).callsFake(({ ShardIterator }) => {
    const step = scripts[ShardIterator].shift();
    if (typeof step === 'string') throw Object.assign(new Error(step), { name: step });
    return {
      Records: step.map(change),
      NextShardIterator: scripts[ShardIterator].length ? ShardIterator : undefined,
    };
  });
}

async function follow(count: number, options = {}) {
  const stop = new AbortController();
  const events: any[] = [];
  for await (const records of followTable('Orders', { signal: stop.signal, pollInterval: 1, ...options })) {
    events.push(...JSON.parse(JSON.stringify(records)).flatMap(decodeRecord));
    if (events.length >= count) stop.abort();
  }
  return events;
}
const numbersOf = (events: any[]) => events.map(({ image }) => image.id[0]);

beforeEach(() => {
  tables.reset();
  streams.reset();
  tableWith('NEW_AND_OLD_IMAGES');
});

describe('followTable', () => {
  it('reads parents first, past empty pages, and finds new shards', async () => {
    const listing: any = [
      ['child', 'parent'],
      ['parent', 'trimmed'],
    ];
    serve({ parent: [[1], [], [], [2]], child: [[3]], late: [[4]] }, [
      listing,
      listing,
      listing,
      [...listing, ['late', 'child']],
    ]);
    const events = await follow(4);
    expect(numbersOf(events)).toEqual([1, 2, 3, 4]);
    expect(events[0].fields).toMatchObject({ expired: true, era: Date.UTC(2024, 0) });
  });

  it('goes on after the last record when an iterator expires or reads are throttled', async () => {
    serve({ a: [[1, 2], 'ExpiredIteratorException', 'LimitExceededException', [3]] }, [[['a']]]);
    expect(numbersOf(await follow(3))).toEqual([1, 2, 3]);
    expect(streams.commandCalls(GetShardIteratorCommand).map(({ args }) => args[0].input)).toMatchObject([
      { ShardIteratorType: 'TRIM_HORIZON' },
      { ShardIteratorType: 'AFTER_SEQUENCE_NUMBER', SequenceNumber: '2' },
    ]);
  });

  it('takes trimming for a gap only once it has begun to read', async () => {
    serve({ a: ['TrimmedDataAccessException', [1], 'TrimmedDataAccessException'] }, [[['a']]]);
    await expect(follow(2)).rejects.toThrow(/left the stream before they were read.*verify --repair/);
    expect(streams.commandCalls(GetRecordsCommand)).toHaveLength(3);
  });

  it('leaves out what is older than since', async () => {
    serve({ a: [[1, 2, 3]] }, [[['a']]]);
    expect(numbersOf(await follow(2, { since: new Date(2500) }))).toEqual([2, 3]);
  });

  it('fails when the stream is turned off, or has no new images', async () => {
    serve({ a: [[1]] }, [[['a']]], 'DISABLED');
    await expect(follow(2)).rejects.toThrow(/was turned off/);
    tableWith('KEYS_ONLY');
    await expect(follow(1)).rejects.toThrow(/NEW_AND_OLD_IMAGES/);
  });
});

describe('describeTable', () => {
  it("gives the stream's era, unless changes may also come through Kinesis", async () => {
    tables
      .on(DescribeKinesisStreamingDestinationCommand)
      .resolvesOnce({})
      .resolves({ KinesisDataStreamDestinations: [{ DestinationStatus: 'ACTIVE' }] });
    expect((await describeTable('Orders')).era).toBe(Date.UTC(2024, 0));
    expect((await describeTable('Orders')).era).toBe(0);
  });
});
