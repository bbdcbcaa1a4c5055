import { createHmac } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { planCommand } from '../../lib/cli/plan.js';
import { kinesisRecord, startHandler } from '../../lib/testing/index.js';
import { eventsFile, invoke, mappingsFile } from '../support/cli.js';
import { testLake } from '../support/lake.js';
import { debezium, dynamo, openRig } from '../support/rig.js';

const KEY = 'a key of more than sixteen bytes';
const { insert, update, remove } = dynamo();
const DDL = 'CREATE TABLE t (id int PRIMARY KEY, card text, password_hash text, note text, rest jsonb)';

const TARGETS = {
  'an existing table': { restColumn: 'rest', sql: { table: 't' } },
  'a created table': { sql: { table: 'made', create: true } },
  'soft deletes': { sql: { table: 'made', create: true, softDelete: { column: 'gone' } } },
  'a log': { sql: { table: 'made', create: true, mode: 'log', operationColumn: 'op' } },
  'the lake': { parquet: { prefix: 't' } },
};

describe.each(Object.entries(TARGETS))('in %s', (_, target: any) => {
  async function deployed(settings, ...broader) {
    const mappings = [{ name: 't', source: 't', keyColumns: ['id'], ...target, ...settings }, ...broader];
    const rig = await openRig('embedded', DDL, mappings);
    const { env } = rig.aws;
    rig.aws.putSecret('key', KEY);
    function coldHandler() {
      if (target.sql) return rig.coldHandler().send;
      const handler = startHandler('parquet-sink', { ...env, TAILRACE_GLUE_DATABASE: '' });
      onTestFinished(handler.close);
      return async (...Records) =>
        expect((await handler.invoke({ Records })).response).toEqual({ batchItemFailures: [] });
    }
    /** Every row that the target holds, with a log's and the lake's old values. */
    async function stored(): Promise<any[]> {
      if (target.sql) return rig.query(`SELECT * FROM ${target.sql.table}`);
      const lake = testLake();
      for (const { key, body } of rig.aws.objects(env.TAILRACE_LAKE_BUCKET)) await lake.store.put(key, body);
      return lake.query('SELECT * FROM t');
    }
    const ids = async () => [...new Set((await stored()).map(({ id }) => Number(id)))].sort();
    return { coldHandler, send: coldHandler(), stored, ids, reasons: rig.reasons };
  }

  it("a specific mapping keeps a wildcard's masks and excludes, but for the one it lifts", async () => {
    const hides = {
      mask: { card: 'hmac' },
      exclude: ['password_hash', 'note', 'token'],
      hashKeySecret: 'key',
    };
    const rig = await deployed(
      { mask: { note: 'none' } },
      { name: 'all', source: 'public.*', sql: {}, ...hides },
    );
    const row = (id) => ({ id, card: 'SECRET', password_hash: 'SECRET', token: 'SECRET', note: 'hello' });
    await rig.send(debezium('c', 1, null, row(1)), debezium('c', 2, null, row(2)));
    await rig.send(debezium('u', 3, row(1), row(1)), debezium('d', 4, row(2), null));
    const rows = await rig.stored();
    expect(JSON.stringify(rows)).not.toContain('SECRET');
    const card = createHmac('sha256', KEY).update('SECRET').digest('hex');
    expect(rows).toContainEqual(expect.objectContaining({ card, note: 'hello' }));
    expect(rig.reasons()).toEqual([]);
  });

  it('a misspelt exclude quarantines the records that have the real column, and no others', async () => {
    const rig = await deployed({ exclude: ['pasword_hash'] });
    const item = { id: 1, password_hash: 'SECRET' };
    await rig.send(insert(1, item), insert(2, { id: 2 }), update(3, { id: 1 }, item), remove(4, item));
    expect(await rig.ids()).toEqual([2]);
    expect(JSON.stringify(await rig.stored())).not.toContain('SECRET');
    expect(rig.reasons()).toEqual(Array(3).fill(expect.stringContaining('mask: { password_hash: none }')));
  });

  it.each(['together', 'in reverse', 'one by one', 'each to a cold handler'])(
    'records that lack a masked column have the same fate when sent %s',
    async (way) => {
      const rig = await deployed({ mask: { ssn: 'redact', pin: 'drop' } });
      const records = [
        insert(1, { id: 1, ssn: 'SECRET', pin: 'SECRET' }),
        insert(2, { id: 2, code: 'SECRET' }),
        insert(3, { id: 3, snn: 'SECRET' }),
        insert(4, { id: 4, pin_code: 'SECRET' }),
        kinesisRecord({ table: 't', database: 'd', type: 'insert', ts: 1, data: { id: 5, tax: 'SECRET' } }),
      ];
      if (way === 'together') await rig.send(...records);
      else if (way === 'in reverse') await rig.send(...records.reverse());
      else for (const record of records) await (way === 'one by one' ? rig.send : rig.coldHandler())(record);
      expect(await rig.ids()).toEqual([1]);
      expect(JSON.stringify(await rig.stored())).not.toContain('SECRET');
      expect(rig.reasons()).toHaveLength(4);
    },
  );
});

it('plan shows where a mask comes from, and reveals no value under it', async () => {
  const mappings = mappingsFile(
    { name: 'all', source: '*', mask: { card: 'redact' }, exclude: ['pin'], sql: {} },
    { name: 't', source: 't', sql: { create: true } },
  );
  const events = eventsFile(insert(1, { id: 1, card: 'SECRET', pin: 'SECRET' }));
  const { text } = await invoke(planCommand, events, '--mappings', mappings, '--reveal');
  expect(text).toContain('card: redact from "all"');
  expect(text).toContain('****');
  expect(text).not.toContain('SECRET');
});
