import { afterAll, describe, expect, it, vi } from 'vitest';
import {
  AvroSink,
  connect,
  DataStream,
  decodeRecord,
  LiveTable,
  OrcSink,
  ParquetSink,
  SqlLogger,
  SqlSink,
  SqlSource,
} from '../../lib/index.js';
import { validateMapping } from '../../lib/mapping/validate.js';
import { sqlSink } from '../../lib/sinks/sql/sink.js';
import { dynamoRecord, startLocalAws } from '../../lib/testing/index.js';
import { scratchFile, textRows } from '../support/files.js';
import { sqlSuite } from './sql-suite.js';

describe('through the Data API', () => {
  let aws;
  let database;
  afterAll(() => aws.close());

  sqlSuite(async () => {
    aws = await startLocalAws();
    for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
    const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE } = aws.env;
    database = await connect([TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE].join());
    return database;
  });

  it('appends once when the reply to the commit is lost', async () => {
    await aws.query('CREATE TABLE appended (n int)');
    const faults = [{ when: 'after', error: 'drop' }];
    aws.faults = ({ operation }) => (operation === 'CommitTransaction' ? faults.pop() : undefined);
    await DataStream.fromValues({ n: 'int' }, [[1], [1]]).to(SqlSink(database, 'appended'));
    expect(faults).toEqual([]);
    expect(await aws.query('SELECT n FROM appended')).toEqual([{ n: 1 }, { n: 1 }]);
  });

  it.each([
    ['timestamptz', 'infinity'],
    ['date', '10000-01-01'],
    ['numeric(5,2)', 'NaN'],
    ['date[]', '{-infinity}'],
    ['int[]', '{{1},{2}}'],
  ])('names the row and column of a %s that no typed file can hold', async (type, literal) => {
    await aws.query(`DROP TABLE IF EXISTS odd; CREATE TABLE odd (id int PRIMARY KEY, v ${type});
      INSERT INTO odd VALUES (1, NULL), (2, '${literal}')`);
    const rows = SqlSource(database, 'odd').toDataStream();
    for (const Sink of [ParquetSink, AvroSink, OrcSink]) {
      await expect(rows.to(Sink(scratchFile('out')))).rejects.toThrow(
        /^row 2, column "v": .*--types "v:string"/,
      );
      expect(await rows.cast({ v: 'string' }).to(Sink(scratchFile('out')))).toBe(2);
    }
  });

  it('says so when a row loses to one that a CDC feed wrote', async () => {
    await aws.query('CREATE TABLE fed (id text PRIMARY KEY)');
    const events = decodeRecord(
      dynamoRecord({ table: 'Fed', op: 'insert', keys: { id: 'a' }, newImage: {}, sequence: 1 }),
    );
    const mapping = validateMapping({ name: 'fed', source: 'Fed', sql: { table: 'fed' } });
    await sqlSink(database).write([{ mapping, table: events[0].table, events }]);
    const rows = DataStream.fromValues({ id: 'string' }, [['a'], ['b']]);
    await expect(rows.to(SqlSink(database, 'fed'))).rejects.toThrow(/another writer holds the key of 1/);
    expect(await aws.query('SELECT id FROM fed')).toEqual([{ id: 'a' }]);
  });
});

it('closes a database, a logger and a handle that are held by `await using`', async () => {
  const live = new LiveTable('live', { id: 'int' });
  const folder = scratchFile('db');
  {
    await using database = await connect(folder);
    await live.toDataStream().to(SqlSink(database, 'ids', { create: true, keyColumns: ['id'] }));
    await using logger = await SqlLogger.builder(database, 'ids').build();
    {
      await using _handle = await logger.logTable(live, { updates: true });
      live.add([1]);
    }
    live.add([2]);
  }
  expect(await textRows(SqlSource(folder, 'ids').toDataStream())).toEqual([['1']]);
});

it('shares an embedded folder between a logger, a source and a sink', async () => {
  const folder = scratchFile('db');
  const live = new LiveTable('live', { id: 'int' });
  await live.toDataStream().to(SqlSink(folder, 'ids', { create: true, keyColumns: ['id'] }));
  const logger = await SqlLogger.builder(folder, 'ids').build();
  const handle = await logger.logTable(live, { updates: true });
  live.add([1]);
  await handle.flush();
  const ids = SqlSource(folder, 'ids').toDataStream();
  await ids.map((row) => [Number(row.get('id')) + 1]).to(SqlSink(folder, 'ids'));
  expect(await textRows(ids)).toEqual([['1'], ['2']]);
  await logger.close();
});
