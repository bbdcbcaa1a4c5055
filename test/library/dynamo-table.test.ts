import { once } from 'node:events';
import {
  DescribeKinesisStreamingDestinationCommand,
  DescribeTableCommand,
  DynamoDBClient,
  ScanCommand,
} from '@aws-sdk/client-dynamodb';
import {
  DescribeStreamCommand,
  DynamoDBStreamsClient,
  GetRecordsCommand,
  GetShardIteratorCommand,
} from '@aws-sdk/client-dynamodb-streams';
import { mockClient } from 'aws-sdk-client-mock';
import { expect, it, onTestFinished } from 'vitest';
import { connect, DynamoTable, SqlLogger, SqlSource, sql } from '../../lib/index.js';
import { textRows } from '../support/files.js';

const item = (id, n) => ({ id: { S: id }, n: { N: n } });
const change = (eventName, SequenceNumber, NewImage) => ({
  eventName,
  eventSource: 'aws:dynamodb',
  dynamodb: {
    SequenceNumber,
    StreamViewType: 'NEW_IMAGE',
    Keys: { id: NewImage.id },
    ...(eventName === 'REMOVE' ? {} : { NewImage }),
  },
});

it('logs a scan, then the stream, and ends at an item that does not fit', async () => {
  const [dynamo, streams] = [mockClient(DynamoDBClient), mockClient(DynamoDBStreamsClient)];
  const Table = {
    KeySchema: [{ AttributeName: 'id' }],
    StreamSpecification: { StreamEnabled: false, StreamViewType: 'NEW_IMAGE' },
    LatestStreamArn: 'arn:aws:dynamodb:us-east-1:111122223333:table/Items/stream/2024-01-01T00:00:00.000',
  };
  const pages = [
    [],
    [change('MODIFY', '100', item('a', '6705362103919221351')), change('REMOVE', '101', item('b', '2'))],
  ];
  dynamo.on(DescribeTableCommand).resolves({ Table });
  dynamo.on(DescribeKinesisStreamingDestinationCommand).resolves({});
  dynamo.on(ScanCommand).resolves({ Items: [item('a', '1'), item('b', '2')] });
  streams.on(DescribeStreamCommand).resolves({ StreamDescription: { Shards: [{ ShardId: 's' }] } });
  streams.on(GetShardIteratorCommand).resolves({ ShardIterator: 'i' });
  streams.on(GetRecordsCommand).callsFake(() => ({ Records: pages.shift(), NextShardIterator: 'i' }));

  const database = await connect('memory:');
  await database.query(sql`CREATE TABLE items (id text PRIMARY KEY, n bigint)`);
  const rows = () => textRows(SqlSource(database, 'items').toDataStream());
  const logger = await SqlLogger.builder(database, 'items').build();
  onTestFinished(() => logger.close().then(database.close));
  const source = new DynamoTable('Items', { pollInterval: 5 });

  await expect(logger.logTable(source, { updates: true })).rejects.toThrow(/turn its stream on/);
  await logger.logTable(source);
  expect(await rows()).toEqual([
    ['a', '1'],
    ['b', '2'],
  ]);

  Table.StreamSpecification.StreamEnabled = true;
  const handle = await logger.logTable(source, { updates: true });
  await expect.poll(rows, { timeout: 30_000 }).toEqual([['a', '6705362103919221351']]);

  pages.push([change('INSERT', '102', item('c', '1.5'))]);
  const [error] = await once(handle, 'error');
  expect(error.message).toMatch(/an item of "Items": .*fraction/);
});
