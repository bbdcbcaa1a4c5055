import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { tailraceProgram } from '../../lib/cli/program.js';
import { folderStore } from '../../lib/files/folder-store.js';
import { compact } from '../../lib/sinks/lake/compact.js';
import { listTables, readLakeTable, saveLakeTable } from '../../lib/sinks/lake/table.js';
import { type LocalAws, type LocalHandler, startHandler, startLocalAws } from '../../lib/testing/index.js';
import { invoke } from '../support/cli.js';
import { hostHandler } from '../support/handler-process.js';
import { queryIceberg } from '../support/iceberg.js';
import { type Backend, openRig } from '../support/rig.js';
import { withTrino } from '../support/trino.js';
import { compactLake, viewsOnTrino } from './lake-on-trino.js';
import { lakeFolder, lakeViews } from './lake-reader.js';
import type { Table } from './sinks-cases.js';

/** Gives a table's current rows, in key order. */
export type ReadTable = (table: Table) => Promise<unknown[][]>;

export interface SinkUnderTest {
  readonly kind: 'sql' | 'parquet';
  /** Delivers the batches to the built handler, and gives the stand-ins that hold what it wrote. */
  write(tables: Table[], batches: object[][]): Promise<LocalAws>;
  /** Each way to read that, taken in this order. */
  readonly readers: Record<string, (aws: LocalAws) => Promise<ReadTable>>;
}

const select = ({ columns, key }: Table, from: string) =>
  `SELECT ${Object.keys(columns)} FROM ${from} ORDER BY ${key}`;

function createTable({ name, columns, key }: Table) {
  const typed = Object.entries(columns).map(
    ([column, { type }]) => `${column} ${type === 'int' ? type : 'text'}`,
  );
  return `CREATE TABLE ${name} (${typed}, PRIMARY KEY (${key}))`;
}

const replicas = (backend: Backend): SinkUnderTest => ({
  kind: 'sql',
  async write(tables, batches) {
    const mappings = tables.map(({ name, mapping }) => ({ ...mapping, sql: { table: name } }));
    const rig = await openRig(backend, tables.map(createTable).join(';'), mappings);
    for (const batch of batches) await rig.send(batch);
    await rig.invoke({ tailrace: 'retry' });
    return rig.aws;
  },
  readers: {
    'the replica': async (aws) => async (table) =>
      (await aws.query(select(table, table.name))).map(Object.values),
  },
});

async function currentViews(folder: string): Promise<ReadTable> {
  const query = await lakeViews(folder);
  return (table) => query(select(table, `${table.name}_current`));
}

async function writeLake(mappings: object[], batches: object[][], afterEach?: (aws: LocalAws) => unknown) {
  const aws = await startLocalAws({ database: false });
  aws.putMapping(mappings);
  const handler = hostHandler('parquet-sink', aws.env);
  onTestFinished(() => handler.close().then(aws.close));
  for (const Records of batches) {
    const { response, log } = await handler.invoke({ Records });
    expect(response, log.join('\n')).toEqual({ batchItemFailures: [] });
    await afterEach?.(aws);
  }
  return aws;
}

const lake: SinkUnderTest = {
  kind: 'parquet',
  write: (tables, batches) =>
    writeLake(
      tables.map(({ mapping }) => ({ ...mapping, parquet: {} })),
      batches,
    ),
  readers: {
    DuckDB: (aws) => currentViews(lakeFolder(aws)),
    async 'DuckDB, after compaction'(aws) {
      const folder = lakeFolder(aws);
      const { json } = await invoke(tailraceProgram, 'compact', '--lake', folder, '--json');
      expect(json.failures).toEqual([]);
      expect(json.repeatsDropped).toBeGreaterThan(0);
      return currentViews(folder);
    },
  },
};

/** Trino takes a second or more to plan a view, so the tables whose views would be alike share a prefix. */
function sharedPrefix({ mapping, feed, truncates }: Table) {
  const kinds = ['explode' in mapping && 'elements', feed.partial && 'partial', truncates && 'truncates'];
  return ['rows', ...kinds.filter(Boolean)].join('_');
}

function sharedRows(rowsIn: (prefix: string) => any[]): ReadTable {
  return async (table) =>
    rowsIn(sharedPrefix(table))
      .filter((row) => row._source_table.split('.').at(-1) === table.name)
      .map((row) => Object.keys(table.columns).map((column) => row[column]))
      .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
}

async function sharedViews(aws: LocalAws): Promise<ReadTable> {
  const views = await viewsOnTrino(aws);
  return sharedRows((prefix) => views[`${prefix}_current`]);
}

const lakeOnTrino: SinkUnderTest = {
  kind: 'parquet',
  write: (tables, batches) =>
    writeLake(
      tables.map((table) => ({ ...table.mapping, parquet: { prefix: sharedPrefix(table) } })),
      batches,
    ),
  readers: {
    Trino: sharedViews,
    async 'Trino, after compaction'(aws) {
      expect((await compactLake(aws)).repeatsDropped).toBeGreaterThan(0);
      return sharedViews(aws);
    },
  },
};

/** The built merger runs after each batch, so that most changes meet rows that are already stored. */
function writeIceberg(tables: Table[], batches: object[][]) {
  const mappings = tables.map((table) => ({
    ...table.mapping,
    parquet: { prefix: sharedPrefix(table), iceberg: true },
  }));
  let merger: LocalHandler | undefined;
  onTestFinished(() => merger?.close());
  return writeLake(mappings, batches, async ({ env }) => {
    merger ??= startHandler('merge', env);
    const { response, error } = await merger.invoke({});
    expect(response, error).toMatchObject({ finished: true });
  });
}

async function icebergTables(aws: LocalAws, read: (prefix: string) => Promise<any[]>): Promise<ReadTable> {
  const tables = {};
  for (const prefix of aws.glueTables().flatMap(({ Name }) => /^(.*)_iceberg$/.exec(Name)?.[1] ?? []))
    tables[prefix] = await read(prefix);
  return sharedRows((prefix) => tables[prefix]);
}

const iceberg: SinkUnderTest = {
  kind: 'parquet',
  write: writeIceberg,
  readers: {
    DuckDB(aws) {
      const folder = lakeFolder(aws);
      return icebergTables(aws, (prefix) => queryIceberg(folder, prefix, '*'));
    },
    async 'DuckDB, rebuilt from compacted files'(aws) {
      const folder = lakeFolder(aws);
      rmSync(join(folder, '_tailrace/iceberg'), { recursive: true });
      const store = folderStore(folder);
      const tables = await listTables(store);
      for (const { prefix } of tables) {
        const { table, version } = await readLakeTable(store, prefix);
        await saveLakeTable(store, {
          table: { ...table, iceberg: { ...table.iceberg, database: undefined } },
          version,
        });
      }
      expect((await compact(store, tables)).failures).toEqual([]);
      expect((await invoke(tailraceProgram, 'merge', '--lake', folder, '--json')).json.failures).toEqual([]);
      return icebergTables(aws, (prefix) => queryIceberg(folder, prefix, '*'));
    },
  },
};

const icebergOnTrino: SinkUnderTest = {
  kind: 'parquet',
  write: writeIceberg,
  readers: {
    Trino: (aws) =>
      withTrino(aws, (query) =>
        icebergTables(aws, async (prefix) => {
          const { columns, rows } = await query(`SELECT * FROM iceberg.lake.${prefix}_iceberg`);
          return rows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])));
        }),
      ),
  },
};

/** Another sink is one more entry here, and another query engine one more reader. */
export const SINKS = {
  'embedded PostgreSQL': replicas('embedded'),
  PostgreSQL: replicas('postgres'),
  MySQL: replicas('mysql'),
  'the lake': lake,
  'the lake, on Trino': lakeOnTrino,
  Iceberg: iceberg,
  'Iceberg, on Trino': icebergOnTrino,
};
