import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { Decimal } from '../../../lib/event/decimal.js';
import { startLocalAws } from '../../../lib/testing/index.js';
import { bundleOf, forkHandler, hostHandler } from '../../support/handler-process.js';
import { dynamo, openRig, replica } from '../../support/rig.js';

const { insert, update } = dynamo();
const UUID = '11111111-2222-4333-8444-555555555555';

it('takes types from the catalogue, and keeps every digit and byte', async () => {
  const rig = await openRig(
    'postgres',
    `CREATE SCHEMA "My shop"; CREATE TYPE "My shop".mood AS ENUM ('sad', 'ok'); CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'bad');
     CREATE TABLE "My shop"."T" (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n numeric(38,5), at timestamptz, mood "My shop".mood,
       moods "My shop".mood[], code code, tags text[], blobs bytea[], doc jsonb, u uuid, b bytea, f real, addr inet, flags bit(4))`,
    replica('t', { sql: { table: 'My shop.T' } }),
  );
  const row = {
    id: 2n ** 63n - 1n,
    n: new Decimal('123456789012345678901234567890123.123455'),
    at: '1969-12-31T23:59:59.999999-02:00',
    mood: 'ok',
    moods: ['sad', 'ok'],
    code: 'abc',
    tags: ['a,b', 'NULL', null, '"\\', ''],
    blobs: new Set([new Uint8Array([0, 255])]),
    doc: { n: new Decimal('0.10000000000000000000000001') },
    u: UUID.toUpperCase(),
    b: new Uint8Array([0, 92, 255]),
    f: 0.1,
    addr: '192.0.2.1',
    flags: 5,
  };
  await rig.send(insert(1, { id: row.id }));
  await rig.send(update(2, row));
  expect(
    await rig.rows(
      `SELECT id, n, at = '1970-01-01 01:59:59.999999Z' AS at, mood, moods, code, tags, blobs, doc, u, b, f::text, addr, flags::text FROM "My shop"."T"`,
    ),
  ).toEqual([
    [
      row.id,
      '123456789012345678901234567890123.12346',
      true,
      'ok',
      '{sad,ok}',
      'abc',
      '{"a,b","NULL",NULL,"\\"\\\\",""}',
      '{"\\\\x00ff"}',
      '{"n": 0.10000000000000000000000001}',
      UUID,
      Buffer.from(row.b),
      '0.1',
      '192.0.2.1',
      '0101',
    ],
  ]);

  const misfits = [
    { code: 'abcd' },
    { code: 'bad' },
    { mood: 'glad' },
    { at: 'yesterday' },
    { at: 1700000000 },
    { n: 1e40 },
    { addr: 'x' },
    { f: 1e39 },
  ];
  await rig.send(misfits.map((misfit, id) => insert(3, { id, ...misfit })));
  expect(rig.kept('bad/')).toHaveLength(misfits.length);
  expect(await rig.rows('SELECT count(*) FROM "My shop"."T"')).toEqual([[1]]);
});

it('writes a partitioned table, and one whose trigger skips updates', async () => {
  const rig = await openRig(
    'postgres',
    `CREATE TABLE t (id int PRIMARY KEY, a text) PARTITION BY HASH (id);
     CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
     CREATE TRIGGER skip BEFORE UPDATE ON t0 FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()`,
    replica(),
  );
  await rig.send(insert(1, { id: 1, a: 'x' }));
  await rig.send(update(2, { id: 1, a: 'x' }), insert(3, { id: 2, a: 'y' }));
  expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
    [1, 'x'],
    [2, 'y'],
  ]);
  expect(rig.kept()).toEqual([]);
});

it('keeps the neighbours of a row that only a deferred constraint refuses', async () => {
  const rig = await openRig(
    'postgres',
    'CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t DEFERRABLE INITIALLY DEFERRED)',
    replica(),
  );
  await rig.send(insert(1, { id: 1, boss: 2 }), insert(2, { id: 2 }), insert(3, { id: 3, boss: 9 }));
  expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([[1], [2]]);
  expect(rig.kept('waiting/')).toHaveLength(1);
});

it('logs for a role that may only insert, and holds the batch once that grant is revoked', async () => {
  const role = `role_${randomUUID().slice(0, 8)}`;
  const owner = await openRig(
    'postgres',
    `CREATE ROLE ${role} LOGIN; CREATE TABLE t (id int, a text); GRANT INSERT ON t TO ${role}; CREATE SCHEMA tailrace AUTHORIZATION ${role}`,
    [],
  );
  const aws = await startLocalAws({ database: owner.url.replace('postgres@', `${role}@`) });
  aws.putMapping(replica('t', { sql: { mode: 'log' } }));
  const handler = hostHandler('sql-sink', aws.env);
  await handler.invoke({ Records: [insert(1, { id: 1, a: 'x' })] });
  await owner.query(`REVOKE INSERT ON t FROM ${role}`);
  const { response, log } = await handler.invoke({ Records: [insert(2, { id: 2 })] });
  await handler.close().then(aws.close);
  expect(await owner.rows('SELECT * FROM t')).toEqual([[1, 'x']]);
  expect(response?.batchItemFailures).toHaveLength(1);
  expect(log.join()).toContain('lacks a grant');
});

it('is not wedged by the locks of a handler that died in its transaction', async () => {
  const rig = await openRig('postgres', 'CREATE TABLE t (id int PRIMARY KEY, a text)', replica());
  await rig.send(insert(1, { id: -1, a: 'x' }));
  const records = Array.from({ length: 50 }, (_, id) => insert(2, { id, a: 'x'.repeat(100_000) }));
  const doomed = forkHandler(bundleOf('sql-sink'), rig.aws.env);
  rig.aws.faults = async ({ operation }) => {
    if (operation !== 'CommitTransaction') return undefined;
    rig.aws.faults = undefined;
    await doomed.kill();
    return { error: 'drop' };
  };
  expect(await doomed.invoke(JSON.stringify({ Records: records }))).toBeUndefined();
  await rig.send(records);
  expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[51]]);
});

it('refuses bookkeeping of a later format', async () => {
  const rig = await openRig('postgres', 'CREATE TABLE t (id int PRIMARY KEY)', replica());
  await rig.send(insert(1, { id: 1 }));
  await rig.query(`UPDATE tailrace.meta SET number = 3 WHERE name = 'format'`);
  expect(await rig.coldHandler().hold(insert(2, { id: 2 }))).toContain('upgrade Tailrace');
});
