import { once } from 'node:events';
import { CreateTableCommand, DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { decodeRecord } from '../../../lib/decode/record.js';
import { getItems, ReadCapacity, scanSegment } from '../../../lib/sources/dynamodb/scan.js';
import { describeTable, type TableDescription } from '../../../lib/sources/dynamodb/table.js';
import { dynamoRecord } from '../../../lib/testing/events.js';

const COUNT = 120;
const server = dynalite({ createTableMs: 0 });
const keyOf = (n: number) => ({ pk: 10n ** 30n + BigInt(n), at: Buffer.from([n, 255]) });
let client: DynamoDBClient;
let source: TableDescription;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  client = new DynamoDBClient({ endpoint: `http://127.0.0.1:${server.address().port}` });
  await client.send(
    new CreateTableCommand({
      TableName: 'Orders',
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [
        { AttributeName: 'pk', KeyType: 'HASH' },
        { AttributeName: 'at', KeyType: 'RANGE' },
      ],
      AttributeDefinitions: [
        { AttributeName: 'pk', AttributeType: 'N' },
        { AttributeName: 'at', AttributeType: 'B' },
      ],
    }),
  );
  source = JSON.parse(JSON.stringify(await describeTable('Orders', client)));
  for (let n = 0; n < COUNT; n++) {
    const { pk, at } = keyOf(n);
    await client.send(
      new PutItemCommand({ TableName: 'Orders', Item: { pk: { N: String(pk) }, at: { B: at } } }),
    );
  }
});

afterAll(() => {
  client.destroy();
  server.close();
});

async function scan(options: object) {
  const pages = [];
  for await (const page of scanSegment(source, { startedAt: 1000, client, ...options })) pages.push(page);
  return pages;
}
const eventsOf = (pages: any[]) => pages.flatMap(({ events }) => events);
const idsOf = (pages: any[]) => eventsOf(pages).map(({ id }) => id);

describe('a DynamoDB table', () => {
  it('is read once by its segments together, with the same ids each time', async () => {
    const segments = await Promise.all(
      [0, 1, 2].map((segment) => scan({ segment, totalSegments: 3, pageSize: 25 })),
    );
    const ids = idsOf(segments.flat());
    expect(new Set(ids).size).toBe(COUNT);
    expect(ids.sort()).toEqual(idsOf(await scan({ startedAt: 2000 })).sort());
  });

  it('resumes from a cursor that has been through JSON', async () => {
    const [first, ...rest] = await scan({ pageSize: 50 });
    expect(idsOf(await scan({ cursor: JSON.parse(JSON.stringify(first.cursor)) }))).toEqual(idsOf(rest));
    expect(rest.at(-1).cursor).toBeUndefined();
  });

  it("ranks below the stream's changes, under the same key", async () => {
    const [snapshot] = eventsOf(await scan({ startedAt: Date.now() }));
    const [change]: any = decodeRecord(
      dynamoRecord({ table: 'Orders', op: 'delete', keys: keyOf(1), sequence: 0 }),
    );
    expect(snapshot.fields.offset < change.fields.offset).toBe(true);
    expect(snapshot.table.key).toEqual(change.table.key);
  });

  it('books what each page uses, in pages that the cap affords', async () => {
    const capacity = new ReadCapacity(40);
    const reserve = vi.spyOn(capacity, 'reserve').mockResolvedValue();
    const pages = await scan({ capacity });
    expect(pages[0].events).toHaveLength(40);
    expect(reserve).toHaveBeenCalledTimes(pages.length);
  });

  it('gives the items that exist for any number of keys', async () => {
    const keys = Array.from({ length: COUNT + 30 }, (_, n) => keyOf(n));
    const events = await getItems(source, [...keys, keyOf(0)], client);
    expect(events.map(({ id }) => id).sort()).toEqual(idsOf(await scan({})).sort());
  });

  it('is named when it is missing', async () => {
    await expect(describeTable('Nothing', client)).rejects.toThrow(/no DynamoDB table Nothing/);
  });
});

describe('ReadCapacity', () => {
  it('makes a reader wait for what others have used', async () => {
    const capacity = new ReadCapacity(1);
    await capacity.reserve(1);
    capacity.adjust(3600);
    await expect(capacity.reserve(1, AbortSignal.abort())).rejects.toThrow(/abort/);
    capacity.adjust(-3602);
    await expect(capacity.reserve(1, AbortSignal.abort())).resolves.toBeUndefined();
  });
});
