import { messageOf } from '../../lib/event/errors.js';
import { folderStore } from '../../lib/files/folder-store.js';
import { parseMappings } from '../../lib/mapping/load.js';
import { emptyTally } from '../../lib/mapping/map-routes.js';
import { DecodedBatch } from '../../lib/pipeline/deliver.js';
import { routeEvents } from '../../lib/pipeline/routing.js';
import { duckdbViews } from '../../lib/sinks/lake/duckdb-views.js';
import { type LakeSinkOptions, lakeSink } from '../../lib/sinks/lake/sink.js';
import { listTables } from '../../lib/sinks/lake/table.js';
import { dynamoRecord, kinesisRecord } from '../../lib/testing/events.js';
import { duckdb, scratchFolder } from './duckdb.js';

/** Noon on 2024-03-01, in epoch seconds. */
export const NOON = Date.UTC(2024, 2, 1, 12) / 1000;

export const mappingsOf = (...settings) =>
  parseMappings(
    JSON.stringify(settings.map((each) => ({ name: 'orders', source: 'orders', parquet: {}, ...each }))),
    'test',
  );

export async function write(sink, mappings, records) {
  const routing = emptyTally();
  const result = await sink.write(
    routeEvents(new DecodedBatch(records).events, mappings, sink.name, routing),
  );
  const rejected = [...routing.rejected, ...result.rejected].map((each) => ({
    ...each,
    reason: messageOf(each.reason),
  }));
  return { ...result, leftOut: result.leftOut + routing.leftOut, rejected };
}

/** A DynamoDB change to the item `id`. No `item` is a delete. */
export function itemChange(sequence, id, item?, more = {}) {
  const op = item ? 'update' : 'delete';
  return dynamoRecord({
    table: 'orders',
    op,
    keys: { id },
    newImage: item,
    sequence,
    time: NOON + sequence,
    ...more,
  });
}

/** A GoldenGate change, whose updates hold only some columns. */
export function trailChange(sequence, op_type, images, more = {}) {
  const op_ts = new Date((NOON + sequence) * 1000).toISOString();
  const message = { table: 'shop.orders', op_type, op_ts, pos: String(sequence), primary_keys: ['id'] };
  return kinesisRecord({ ...message, ...images, ...more });
}

/** A lake in a folder that lasts until the test ends. */
export function testLake(settings = {}, options: LakeSinkOptions = {}) {
  const store = folderStore(scratchFolder());
  const mappings = mappingsOf(settings);
  const notices: string[] = [];
  const sink = lakeSink(store, { onNotice: (notice) => notices.push(messageOf(notice)), ...options });
  const views = async () =>
    duckdbViews(store.location, await listTables(store))
      .map(({ sql }) => sql)
      .join('\n');
  return {
    store,
    sink,
    mappings,
    notices,
    views,
    tables: () => listTables(store),
    write: (...records) => write(sink, mappings, records),
    query: async (sql: string) => duckdb(`${await views()}\n${sql}`),
    async files() {
      const keys: string[] = [];
      for await (const { key } of store.list('')) if (!key.startsWith('_tailrace/')) keys.push(key);
      return keys;
    },
  };
}

/** The query and the declared columns of a view in Glue. */
export const definitionIn = ({ ViewOriginalText = '' }) =>
  JSON.parse(Buffer.from(ViewOriginalText.split(' ')[3], 'base64').toString());
