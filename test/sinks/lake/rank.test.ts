import { describe, expect, it } from 'vitest';
import { sortable } from '../../../lib/event/position.js';
import { openParquet } from '../../../lib/files/parquet/reader.js';
import { parquetBytes } from '../../../lib/files/parquet/writer.js';
import { emptyTally } from '../../../lib/mapping/map-routes.js';
import { DecodedBatch } from '../../../lib/pipeline/deliver.js';
import { routeEvents } from '../../../lib/pipeline/routing.js';
import { compact } from '../../../lib/sinks/lake/compact.js';
import { lakeSink } from '../../../lib/sinks/lake/sink.js';
import { duckdb } from '../../support/duckdb.js';
import { itemChange, mappingsOf, testLake, write } from '../../support/lake.js';
import { binlog, debezium, maxwell, RANK_CASES, readAt, TICKETS, ticket } from './rank-cases.js';

const row = (v: string, id = 1) => ({ id, v });

async function current(lake) {
  const rows = await lake.query('SELECT id, v FROM orders_current ORDER BY ALL');
  return rows.map(({ id, v }) => `${id} ${v}`);
}

const history = (lake) => lake.query('FROM orders_history ORDER BY _position, _event_id');

async function expectCurrent(lake, rows: string[]) {
  const changes = await history(lake);
  expect(await current(lake)).toEqual(rows);
  expect((await compact(lake.store, await lake.tables())).failures).toEqual([]);
  expect([await current(lake), await history(lake)], 'after compaction').toEqual([rows, changes]);
  expect(await lake.query('SELECT _event_id FROM orders GROUP BY 1 HAVING count(*) > 1')).toEqual([]);
}

describe('_current', () => {
  it.each(Object.keys(RANK_CASES))('is the source table: %s', async (name) => {
    const { settings, batches, current: rows } = RANK_CASES[name];
    const lake = testLake(settings);
    for (const batch of batches) expect((await lake.write(...batch)).rejected).toEqual([]);
    await expectCurrent(lake, rows);
    await lake.write(...batches.flat().toReversed());
    expect(await current(lake), 'redelivered').toEqual(rows);
  });

  it("sorts a row's history by _position, with a load where it belongs", async () => {
    const lake = testLake();
    await lake.write(
      debezium('c', 0, { lsn: 1 }, row('a')),
      debezium('r', 5, { snapshot: 'incremental' }, row('b')),
      debezium('u', 9, { lsn: 2 }, row('c')),
    );
    const changes = await history(lake);
    expect(changes.map(({ v }) => v)).toEqual(['a', 'b', 'c']);
    expect(changes.map((each) => each._valid_to)).toEqual([
      ...changes.slice(1).map((each) => each._valid_from),
      null,
    ]);
  });

  it('shows the fuller of two deliveries of one delete', async () => {
    const [removal, other] = [
      itemChange(2, 'k', undefined, { oldImage: { v: 'a' } }),
      itemChange(1, 'm', {}),
    ];
    for (const [first, second] of [
      [{ columns: { id: 'id' } }, {}],
      [{}, { columns: { id: 'id' } }],
    ]) {
      const lake = testLake(first);
      await lake.write(removal);
      await write(lake.sink, mappingsOf(second), [removal, other]);
      await expectCurrent(lake, ['m null']);
      expect((await history(lake)).map(({ v }) => v)).toEqual([null, 'a']);
    }
  });

  it('fails, rather than misleads, when printed before the first load or shared key', async () => {
    for (const [first, second] of [
      [debezium('c', 0, { lsn: 1 }, row('a')), debezium('r', 5, readAt(9), row('b'))],
      [itemChange(1, '7', {}), itemChange(2, '007', {})],
    ]) {
      const lake = testLake({ columns: { id: { type: 'int' } } });
      await lake.write(first);
      const printed = await lake.views();
      await lake.write(second);
      await expect(duckdb(`${printed} FROM orders_current`)).rejects.toThrow('run tailrace views again');
    }
  });
});

/** The event with the position and id of format 1. */
function inFormat1(event) {
  const arrival = /zy(.*?)z[xy]/.exec(event.fields.offset)?.[1];
  if (!arrival) return event;
  const { lsn, file, pos, row: number } = event.fields.details();
  const log = (lsn ? [lsn, lsn] : file ? [1, pos, number] : []).map((part) => sortable(part)).join('');
  const [time, phase] = [sortable(event.time.toEpoch('microseconds')), event.op === 'snapshot' ? 0 : 1];
  return event.with({
    offset: (log ? `2${log}${phase}${time}` : `1${time}${phase}`) + arrival,
    repeat: undefined,
  });
}

/** A lake that holds these records as format 1 stored them. */
async function upgradedLake(records: any[], settings = {}) {
  const lake = testLake(settings);
  const { store, mappings } = lake;
  const events = new DecodedBatch(records).events.map(inFormat1);
  await lakeSink(store).write(routeEvents(events, mappings, 'parquet', emptyTally()));
  for (const key of await lake.files()) {
    const reader = await openParquet(store, key);
    const columns = reader.schema.columns.filter(({ name }) => !name.startsWith('tailrace_'));
    const rows: any[] = [];
    for await (const batch of reader.batches()) rows.push(...batch);
    await store.put(
      key,
      parquetBytes(
        { columns },
        rows.map((cells) => cells.slice(0, columns.length)),
      ),
    );
  }
  const [table] = await lake.tables();
  await store.put('_tailrace/tables/orders/table.json', JSON.stringify({ ...table, features: [] }));
  return lake;
}

describe('beside rows of format 1, _current', () => {
  it('takes the rest of a transaction, a change that was open during a snapshot, and a reload', async () => {
    const early = debezium('u', 0, binlog(400), row('early', 2));
    const onMysql = await upgradedLake(
      [1, 2].map((id) => debezium('u', 0, binlog(400, 1), row('stored', id))),
    );
    await onMysql.write(early, debezium('u', 0, binlog(400), row('next')));
    await expectCurrent(onMysql, ['1 next', '2 stored']);

    const onPostgres = await upgradedLake([
      ...[1, 2].map((id) => debezium('r', 5, readAt(1000), row('read', id))),
      ...[3, 4].map((id) => debezium('u', 9, { lsn: 1100 + id }, row('stored', id))),
    ]);
    await onPostgres.write(
      debezium('u', 6, { lsn: 900 }, row('was open')),
      debezium('u', 1, { lsn: 800 }, row('late', 2)),
      debezium('r', 20, { snapshot: 'incremental' }, row('reloaded', 3)),
      debezium('r', 7, { snapshot: 'incremental' }, row('late', 4)),
    );
    await expectCurrent(onPostgres, ['1 was open', '2 read', '3 reloaded', '4 stored']);
  });

  it('goes by the clock, since format 1 did not note the shard', async () => {
    const early = maxwell('update', 1, row('early', 2));
    const lake = await upgradedLake([1, 2, 3].map((id) => maxwell('insert', 5, row('stored', id))));
    await lake.write(maxwell('update', 6, row('later')), early, maxwell('update', -900, row('old', 3)));
    await expectCurrent(lake, ['1 later', '2 stored', '3 stored']);
  });

  it('shows a change once that was stored under its former id', async () => {
    const copied = (total_order: number) =>
      debezium('c', 0, { lsn: 64 }, row('same'), undefined, { transaction: { total_order } });
    const lake = await upgradedLake([copied(1)]);
    await lake.write(copied(1));
    expect(await history(lake)).toHaveLength(1);
    await lake.write(copied(2));
    expect(await history(lake)).toHaveLength(2);
    await expectCurrent(lake, ['1 same']);
  });

  it('gives rows with no owner to the next that writes their key', async () => {
    const stored = [1, 2, 3].map((id) => ticket(id, 'insert', `open#${id}`));
    const lake = await upgradedLake(stored, TICKETS);
    await lake.write(
      ticket(4, 'insert', 'paid#1'),
      ticket(5, 'delete', 'open#1'),
      ticket(6, 'delete', 'open#2'),
    );
    await expectCurrent(lake, ['1 paid', '3 open']);
  });

  it('refuses an update whose old row it could not find', async () => {
    const lake = await upgradedLake([debezium('c', 0, { lsn: 1 }, row('a'))], { keyColumns: ['id', 'v'] });
    const { rejected } = await lake.write(debezium('u', 1, { lsn: 2 }, row('b')));
    expect(rejected.map(({ reason }) => reason)).toEqual([expect.stringContaining('use a new prefix')]);
    await lake.write(debezium('u', 1, { lsn: 2 }, row('b'), row('a')));
    await expectCurrent(lake, ['1 b']);
  });
});
