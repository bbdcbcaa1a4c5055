import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { eraseCommand } from '../../../lib/cli/erase.js';
import { runCommand } from '../../../lib/cli/run.js';
import { folderStore } from '../../../lib/files/folder-store.js';
import { duckdbViews } from '../../../lib/sinks/lake/duckdb-views.js';
import { listTables } from '../../../lib/sinks/lake/table.js';
import { dynamoRecord, kinesisRecord } from '../../../lib/testing/events.js';
import { eventsFile, invoke, mappingsFile } from '../../support/cli.js';
import { duckdb, scratchFolder } from '../../support/duckdb.js';

/** Long past, so that the ledger's tombstones would have been pruned. */
export const THEN = Date.UTC(2024, 2, 1) / 1000;

/** A text, and whatever its runs of base64 stand for, at any depth. */
export function decoded(text: string, depth = 3): string {
  const runs = depth ? (text.match(/[\w+/]{16,}/g) ?? []) : [];
  return [text, ...runs.map((run) => decoded(Buffer.from(run, 'base64').toString('latin1'), depth - 1))].join(
    '\n',
  );
}

export function filesIn(folder: string): string[] {
  const entries = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

/** Every name and byte under some folders, decompressed and decoded. DuckDB reads the Parquet. */
export async function storedIn(...folders: string[]): Promise<string> {
  const paths = folders.flatMap(filesIn);
  const bytesOf = (path: string) =>
    path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path);
  const texts = paths.map((path) => path + bytesOf(path).toString('latin1'));
  for (const path of paths.filter((each) => each.endsWith('.parquet')))
    texts.push(JSON.stringify(await duckdb(`FROM read_parquet('${path}')`)));
  return decoded(texts.join('\n'));
}

/** The commands, over a lake and a quarantine of their own, and `db` if there is one. */
export function openPlaces(mappings: object[], db?: string) {
  const [lake, quarantine] = [scratchFolder(), scratchFolder()];
  const places = ['--lake', lake, '--quarantine', quarantine, ...(db ? ['--db', db] : [])];
  const site = {
    lake,
    quarantine,
    mappings: mappingsFile(...mappings),
    command: (command, ...words: string[]) =>
      invoke(command, '--mappings', site.mappings, ...places, ...words),
    run: async (...records) => (await site.command(runCommand, '--json', eventsFile(...records))).json,
    erase: (table: string, ...words: (string | object)[]) =>
      site.command(
        eraseCommand,
        '--table',
        table,
        ...words.flatMap((word) => (typeof word === 'string' ? word : ['--key', JSON.stringify(word)])),
      ),
    stored: () => storedIn(lake, quarantine),
    async inLake(sql: string) {
      const views = duckdbViews(lake, await listTables(folderStore(lake)));
      return (await duckdb([...views.map((view) => view.sql), sql].join('\n'))).map((row) =>
        Object.values(row).join(),
      );
    },
  };
  return site;
}

/** The rows that a report gives for each table and prefix. */
export const countsIn = ({ found }) =>
  Object.fromEntries(
    found.map(({ kind, name, rows }) => [
      /^(?:quar|fail)/.test(kind) ? kind : `${kind} ${name.split('.').at(-1)}`,
      rows,
    ]),
  );

let sequence = 0;

export function item(op, keys, newImage?, more = {}) {
  sequence++;
  return dynamoRecord({ table: 'App', op, keys, newImage, sequence, time: THEN + sequence, ...more });
}

/** Debezium's message, with no old row unless one is given. */
export function rowMessage(op, after, { before = null, table = 'people', time = undefined }: any = {}) {
  sequence++;
  const ts_ms = (time ?? THEN + sequence) * 1000;
  const source = {
    connector: 'postgresql',
    db: 'db',
    schema: 'shop',
    table,
    lsn: sequence,
    txId: sequence,
    ts_ms,
  };
  return { op, before, after, source };
}

export function row(op, after, more: any = {}) {
  const partitionKey = JSON.stringify({ id: (after ?? more.before).id });
  return kinesisRecord(rowMessage(op, after, more), { partitionKey, arrival: more.time ?? THEN });
}

const USER = { PK: 'USER#{userId}', SK: 'PROFILE' };
const ORDER = { PK: 'USER#{userId}', SK: 'ORDER#{orderId}' };
const text = { type: 'string' };

export function mapping(name: string, settings: any, sql = {}) {
  return {
    name,
    source: 'App',
    parquet: { prefix: name },
    sql: { table: name, create: true, ...sql },
    ...settings,
  };
}

/** A single-table design: soft-deleted users, their orders with a log, and the orders' lines. */
export const APP = [
  mapping(
    'users',
    {
      keyTemplates: USER,
      keyColumns: ['userId'],
      columns: { userId: text, name: text, age: { type: 'int' } },
    },
    { softDelete: { column: 'gone' } },
  ),
  mapping('orders', { keyTemplates: ORDER, keyColumns: ['orderId'], columns: { orderId: text, note: text } }),
  mapping(
    'order_log',
    {
      keyTemplates: ORDER,
      keyColumns: ['orderId'],
      columns: { orderId: text, note: text },
      parquet: undefined,
    },
    { mode: 'log' },
  ),
  mapping('order_lines', {
    keyTemplates: ORDER,
    explode: 'lines',
    keyColumns: ['userId', 'orderId', 'item_index'],
    columns: { userId: text, orderId: text, item_index: { type: 'int' }, sku: { from: 'item', ...text } },
  }),
];

export const profileOf = (who: string) => ({ PK: `USER#${who}`, SK: 'PROFILE' });
export const orderOf = (who: string) => ({ PK: `USER#${who}`, SK: `ORDER#of-${who}` });

/** Every value of a person holds their name. One record of each is bad. */
export const historyOf = (who: string) => [
  item('insert', profileOf(who), { name: `${who} first` }),
  item(
    'update',
    profileOf(who),
    { name: `${who} bad`, age: 'unknown' },
    { oldImage: { name: `${who} first` } },
  ),
  item('update', profileOf(who), { name: `${who} last` }, { oldImage: { name: `${who} bad` } }),
  item('insert', orderOf(who), { note: `${who} note`, lines: [`${who} a`, `${who} b`] }),
];
