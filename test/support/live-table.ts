import { once } from 'node:events';
import {
  CreateTableCommand,
  DeleteItemCommand,
  DynamoDBClient,
  PutItemCommand,
} from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { onTestFinished, vi } from 'vitest';
import { backfillCommand } from '../../lib/cli/backfill.js';
import { verifyCommand } from '../../lib/cli/verify.js';
import { toItem } from '../../lib/decode/attribute-value.js';
import { dynamoRecord } from '../../lib/testing/events.js';
import { invoke, mappingsFile } from './cli.js';
import { scratchFolder } from './duckdb.js';
import { type Backend, openRig } from './rig.js';

/** Runs the rest of the test in an empty folder, and gives its path. */
export function inScratchFolder() {
  const [before, folder] = [process.cwd(), scratchFolder()];
  process.chdir(folder);
  onTestFinished(() => process.chdir(before));
  return folder;
}

/** A table on dynalite, keyed by text. It has no stream, so each write gives its own record. */
export async function liveTable(TableName = 'Orders', key = ['id']) {
  const server = dynalite({ createTableMs: 0 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  const client = new DynamoDBClient({ endpoint });
  onTestFinished(() => {
    client.destroy();
    server.closeAllConnections();
    server.close();
  });
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: key.map((AttributeName, place) => ({ AttributeName, KeyType: place ? 'RANGE' : 'HASH' })),
      AttributeDefinitions: key.map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    }),
  );
  const items = new Map<string, any>();
  let sequence = 10n ** 20n;
  const keysOf = (values: string[]) => Object.fromEntries(key.map((name, place) => [name, values[place]]));
  function recordOf(values: string[], newImage?) {
    const id = values.join(' ');
    const oldImage = items.get(id);
    if (newImage) items.set(id, newImage);
    else items.delete(id);
    const op = !newImage ? 'delete' : oldImage ? 'update' : 'insert';
    return dynamoRecord({
      table: TableName,
      op,
      keys: keysOf(values),
      newImage,
      oldImage,
      sequence: ++sequence,
    });
  }
  return {
    endpoint,
    items,
    async put(item) {
      await client.send(new PutItemCommand({ TableName, Item: toItem(item) as any }));
      return recordOf(
        key.map((name) => item[name]),
        item,
      );
    },
    async remove(...values: string[]) {
      await client.send(new DeleteItemCommand({ TableName, Key: toItem(keysOf(values)) as any }));
      return recordOf(values);
    },
  };
}

/** A live table, the SQL handler and both commands, all writing through the local Data API. */
export async function backfillRig(backend: Backend, ddl: string, ...mappings: object[]) {
  const named = mappings.map((each, index) => ({ name: `m${index}`, source: 'Orders', ...each }));
  const [rig, table] = [await openRig(backend, ddl, named), await liveTable()];
  const env = { ...rig.aws.env, AWS_ENDPOINT_URL_DYNAMODB: table.endpoint };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const folder = inScratchFolder();
  const db = [
    env.TAILRACE_CLUSTER_ARN,
    env.TAILRACE_SECRET_ARN,
    env.TAILRACE_DATABASE,
    env.TAILRACE_ENGINE,
  ].join();
  const places = ['--mappings', mappingsFile(...named), '--db', db, '--json'];
  const sourceIn = (words: string[]) =>
    words[0] === undefined || words[0].startsWith('--')
      ? ['dynamodb://Orders', '--read-capacity', '100000', ...words]
      : words;
  return {
    ...rig,
    ...table,
    env,
    folder,
    places,
    putAll: async (...items) => {
      const records: any[] = [];
      for (const item of items.flat()) records.push(await table.put(item));
      return records;
    },
    /** Both take a source first, or else read the live table. */
    backfill: async (...words: string[]) =>
      (await invoke(backfillCommand, ...places, ...sourceIn(words))).json,
    async verify(...words: string[]) {
      const { json, code } = await invoke(verifyCommand, ...places, '--wait', '0', ...sourceIn(words));
      return { ...json[0], all: json, code };
    },
  };
}
