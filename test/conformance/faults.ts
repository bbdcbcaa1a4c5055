import { expect, it } from 'vitest';
import { kinesisRecord } from '../../lib/testing/events.js';
import { type Backend, debezium, dynamo, openRig, replica } from '../support/rig.js';

const { insert } = dynamo();
const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, a varchar(5) NOT NULL)';
const LOG = replica('t', { sql: { mode: 'log', create: true } });

/** Fails the calls that `fits`, as often as `times`. */
function failing(rig, fault, times = 1, fits: any = ({ service }) => service === 'rds-data') {
  let left = times;
  rig.aws.faults = (call) => (fits(call) && left-- > 0 ? fault : undefined);
}

export function faults(backend: Backend) {
  it('quarantines what does not fit without asking the database, and commits its neighbours', async () => {
    const rig = await openRig(backend, TABLE, replica());
    const clean = await rig
      .send(insert(1, { id: 1, a: 'x' }))
      .then(() => rig.send(insert(1, { id: 2, a: 'x' })));
    const bad = [
      insert(2, { id: 3, a: 'too long' }),
      insert(3, { id: 1.5, a: 'x' }),
      insert(4, { id: 4 }),
      kinesisRecord('not json'),
    ];
    expect(await rig.send(bad, insert(5, { id: 5, a: 'x' }))).toBe(clean);
    await rig.send(bad);
    expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([[1], [2], [5]]);
    expect(rig.kept('bad/').map(({ record }) => record)).toEqual(expect.arrayContaining(bad));
    expect(rig.kept()).toHaveLength(4);
  });

  it.each([
    ['a dropped table', 'DROP TABLE t', 'there is no table'],
    [
      'a new required column',
      'DELETE FROM t; ALTER TABLE t ADD b int NOT NULL',
      'nothing fills the required column',
    ],
  ])('holds the batch after %s', async (_, change, reason) => {
    const rig = await openRig(backend, TABLE, replica());
    await rig.send(insert(1, { id: 1, a: 'x' }));
    await rig.query(change);
    const log = await rig.hold(insert(2, { id: 2, a: 'x' }), insert(3, { id: 3, a: 'too long' }));
    expect(log).toContain(reason);
    expect(log).toContain('HeldBatches');
    expect(rig.kept()).toEqual([]);
  });

  it('holds a DynamoDB stream that no mapping names, but counts other unmapped tables', async () => {
    const rig = await openRig(backend, TABLE, replica());
    expect(await rig.hold(dynamo('other').insert(1, { id: 1 }))).toContain('no mapping has the source');
    await rig.send(debezium('c', 1, null, { id: 1 }, { table: 'other' }));
    expect(rig.log.at(-1)).toContain('"LeftOut":1');
  });

  it('holds the batch when quarantine cannot be written', async () => {
    const rig = await openRig(backend, TABLE, replica());
    failing(rig, { error: 'AccessDenied' }, 99, ({ service }) => service === 's3');
    expect(await rig.hold(insert(1, { id: 1, a: 'too long' }))).toContain('quarantine');
  });

  it("sets a paused mapping's records aside while the others flow", async () => {
    const rig = await openRig(backend, TABLE, [replica(), replica('broken', { paused: true })]);
    await rig.send(dynamo('broken').insert(1, { id: 1 }), insert(2, { id: 1, a: 'x' }));
    expect(await rig.rows('SELECT id FROM t')).toEqual([[1]]);
    expect(rig.reasons()).toEqual([expect.stringContaining('paused')]);
  });

  it.each(['DatabaseResumingException', 'ThrottlingException', 'DatabaseUnavailableException', 'drop'])(
    'gets past %s',
    async (error) => {
      const rig = await openRig(backend, TABLE, replica());
      failing(rig, { error }, 3);
      await rig.send(insert(1, { id: 1, a: 'x' }));
      expect(await rig.rows('SELECT id FROM t')).toEqual([[1]]);
    },
  );

  it('never doubles a log row, whichever reply is lost', async () => {
    const rig = await openRig(backend, '', LOG);
    await rig.send(insert(1, { id: 0 }));
    for (let lost = 1; lost <= 6; lost++) {
      let call = 0;
      failing(
        rig,
        { error: 'InternalServerErrorException', when: 'after' },
        1,
        ({ service }) => service === 'rds-data' && ++call === lost,
      );
      await rig.send(insert(lost + 1, { id: lost }));
    }
    expect(await rig.rows('SELECT count(*) AS a, count(DISTINCT id) AS b FROM t')).toEqual([[7, 7]]);
  });

  it('retries a statement that timed out in smaller ones', async () => {
    const rig = await openRig(backend, 'CREATE TABLE t (id int PRIMARY KEY, a text)', replica());
    failing(
      rig,
      { error: 'StatementTimeoutException' },
      99,
      ({ input }) => JSON.stringify(input).split('slow').length > 300,
    );
    await rig.send(Array.from({ length: 1000 }, (_, id) => insert(id + 1, { id, a: 'slow' })));
    expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[1000]]);
  });

  it('tells the first error when the rollback fails too', async () => {
    const rig = await openRig(backend, TABLE, replica());
    rig.aws.faults = ({ operation, input }) => {
      if (operation === 'RollbackTransaction')
        return { error: 'InternalServerErrorException', when: 'after' };
      return input.transactionId ? { error: 'HttpEndpointNotEnabledException' } : undefined;
    };
    expect(await rig.hold(insert(1, { id: 1, a: 'x' }))).toContain('Data API is off');
  });

  it('quarantines a row larger than a request', async () => {
    const rig = await openRig(
      backend,
      `CREATE TABLE t (id int PRIMARY KEY, a ${backend === 'mysql' ? 'longtext' : 'text'})`,
      replica(),
    );
    await rig.send(
      debezium('c', 1, null, { id: 1, a: '"'.repeat(1_100_000) }),
      debezium('c', 2, null, { id: 2, a: 'x'.repeat(3_000_000) }),
    );
    expect(await rig.rows('SELECT id, length(a) FROM t')).toEqual([[2, 3_000_000]]);
    expect(rig.reasons()).toEqual([expect.stringContaining('larger than one request')]);
  });

  it('lets no row value reach a log line, a metric or a reason', async () => {
    const ddl = `CREATE TABLE t (id varchar(20) PRIMARY KEY, u varchar(20) UNIQUE, n int, at date, c varchar(20) CHECK (c = ''))`;
    const rig = await openRig(backend, ddl, replica());
    const rows = [
      { u: 'MARKER' },
      { u: 'MARKER' },
      { n: 'MARKER' },
      { at: 'MARKER' },
      { c: 'MARKER' },
      { u: 'MARKER'.repeat(9) },
    ];
    await rig.send(
      rows.map((row, index) => insert(index + 1, { id: `MARKER${index}`, ...row })),
      kinesisRecord('{"op": MARKER'),
    );
    failing(rig, { error: 'DatabaseErrorException', message: 'ERROR: "MARKER" is odd; SQLState: XX000' }, 99);
    await rig.hold(insert(9, { id: 'MARKER' }));
    expect(rig.reasons()).toHaveLength(6);
    expect([...rig.log, ...rig.reasons()].join('\n')).not.toContain('MARKER');
  });
}
