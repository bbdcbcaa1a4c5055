import { once } from 'node:events';
import {
  CreateStreamCommand,
  KinesisClient,
  PutRecordCommand,
  SplitShardCommand,
  waitUntilStreamExists,
} from '@aws-sdk/client-kinesis';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import kinesalite from 'kinesalite';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { decodeRecord } from '../../lib/decode/record.js';
import { readSample } from '../../lib/operations/sample.js';
import { followKinesis } from '../../lib/sources/kinesis.js';
import { maxwell } from '../decode/messages.js';

const server = kinesalite({ createStreamMs: 0, updateStreamMs: 0 });
let client: KinesisClient;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${server.address().port}`);
  client = new KinesisClient({ requestHandler: new NodeHttpHandler() });
});

afterAll(() => {
  vi.unstubAllEnvs();
  client.destroy();
  server.close();
});

const active = (StreamName: string) =>
  waitUntilStreamExists({ client, minDelay: 0.05, maxDelay: 0.1, maxWaitTime: 20 }, { StreamName });

async function create(StreamName: string) {
  await client.send(new CreateStreamCommand({ StreamName, ShardCount: 1 }));
  await active(StreamName);
  return (id: number) =>
    client.send(
      new PutRecordCommand({
        StreamName,
        PartitionKey: 'k',
        Data: Buffer.from(JSON.stringify(maxwell({ data: { id } }))),
      }),
    );
}

describe('followKinesis', () => {
  it('reads on through a split, until it is stopped', async () => {
    const put = await create('split');
    await put(1);
    const stop = new AbortController();
    const ids = [];
    for await (const records of followKinesis('split', { signal: stop.signal, pollInterval: 20 })) {
      ids.push(...records.flatMap(decodeRecord).map((event: any) => event.image.id));
      if (ids.length === 3) stop.abort();
      if (ids.length > 1) continue;
      await put(2);
      await client.send(
        new SplitShardCommand({
          StreamName: 'split',
          ShardToSplit: 'shardId-000000000000',
          NewStartingHashKey: '1000',
        }),
      );
      await active('split');
      await put(3);
    }
    expect(ids).toEqual([1, 2, 3]);
  });

  it('reports a gap after a pause longer than the stream keeps records', async () => {
    await (await create('paused'))(1);
    const batches = followKinesis('paused', { pollInterval: 1 })[Symbol.asyncIterator]();
    await batches.next();
    const now = Date.now;
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 25 * 3_600_000);
    await expect(batches.next()).rejects.toThrow(/verify --repair/);
    clock.mockRestore();
  });

  it('reports a gap when it falls behind by more than that', async () => {
    await (await create('slow'))(1);
    let behind = 23 * 3_600_000;
    const lagging: any = {
      async send(command) {
        const reply: any = await client.send(command);
        if (!reply.Records) return reply;
        behind += 1_800_000;
        return { ...reply, MillisBehindLatest: behind };
      },
    };
    const batches = followKinesis('slow', {
      pollInterval: 1,
      client: lagging,
      signal: AbortSignal.timeout(5000),
    });
    await batches.next();
    await expect(batches.next()).rejects.toThrow(/verify --repair/);
  });

  it('gives a sample, which ends at the present or at its limit', async () => {
    const put = await create('sampled');
    expect(await readSample(['kinesis://sampled'])).toMatchObject({ records: 0, cutShort: [] });
    for (const id of [1, 2, 3]) await put(id);
    const { events, cutShort } = await readSample(['kinesis://sampled']);
    expect([events.map(({ image }) => image.id), cutShort]).toEqual([[1, 2, 3], []]);
    expect(await readSample(['kinesis://sampled'], 2)).toMatchObject({
      records: 2,
      cutShort: ['kinesis://sampled'],
    });
  });

  it('names a missing stream', async () => {
    await expect(followKinesis('none')[Symbol.asyncIterator]().next()).rejects.toThrow(
      /no Kinesis stream none/,
    );
  });
});
