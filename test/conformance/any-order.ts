import { expect, it } from 'vitest';
import { formats, HISTORY_MAPPINGS, HISTORY_TABLES, randomHistory } from '../support/histories.js';
import { seeded } from '../support/random.js';
import { type Backend, debezium, dynamo, goldenGate, openRig, replica } from '../support/rig.js';

const SEEDS = Number(process.env.TAILRACE_TEST_SEEDS ?? 1);

export function anyOrder(backend: Backend) {
  const cases = Object.keys(formats).flatMap((format, index) =>
    Array.from({ length: SEEDS }, (_, round) => ({ format, seed: round * 100 + index })),
  );

  it.each(cases)(
    'ends with the source and one log row a change: $format, seed $seed',
    async ({ format, seed }) => {
      const random = seeded(seed);
      const rig = await openRig(backend, HISTORY_TABLES, HISTORY_MAPPINGS);
      const { changes, rows } = randomHistory(random, 160, 10, {
        keyChanges: !format.startsWith('dynamodb'),
      });
      // Canal has no position, so its own resend cannot be told from a second change.
      const resent = changes.filter(() => format !== 'canal' && random.chance(0.3));
      const dress = (some) => some.map((change) => formats[format](change));
      const sent = [...changes, ...resent];
      // Only arrival orders Canal's changes, so they are shuffled once they are on the stream.
      const records = format === 'canal' ? random.shuffle(dress(sent)) : dress(random.shuffle(sent));
      const batches = random.batches([...records, ...records.filter(() => random.chance(0.1))], 25);
      const handlers =
        backend === 'embedded' ? [rig] : [rig, rig.coldHandler(), rig.coldHandler(), rig.coldHandler()];
      await Promise.all(
        handlers.map(async (handler) => {
          for (let batch = batches.shift(); batch; batch = batches.shift()) await handler.send(batch);
        }),
      );
      await rig.invoke({ tailrace: 'retry' });

      expect(rig.reasons()).toEqual([]);
      expect(await rig.query('SELECT * FROM t ORDER BY id')).toEqual(rows);
      const operation = ({ before, after }) => (!before ? 'Added' : after ? 'ModifiedNew' : 'Removed');
      expect(await rig.rows('SELECT id, operation FROM t_log ORDER BY pos')).toEqual(
        changes.map((change) => [(change.after ?? change.before)?.id, operation(change)]),
      );
    },
  );

  const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, a text, b text)';
  const { insert, update, remove } = dynamo();

  it('keeps a row deleted when its insert comes late or again', async () => {
    const rig = await openRig(backend, TABLE, replica());
    await rig.send(remove(2, { id: 1 }));
    await rig.send(insert(1, { id: 1, a: 'x' }), insert(3, { id: 2, a: 'y' }));
    expect(await rig.rows('SELECT id FROM t')).toEqual([[2]]);
  });

  it('refills an emptied table from a replay', async () => {
    const rig = await openRig(backend, TABLE, replica());
    const records = [insert(1, { id: 1, a: 'x' }), update(2, { id: 1, a: 'y' })];
    await rig.send(records);
    await rig.query('DELETE FROM t');
    for (const record of records) await rig.send(record);
    expect(await rig.rows('SELECT a FROM t')).toEqual([['y']]);
  });

  it('takes 2.20 and 2.2 for one key', async () => {
    const rig = await openRig(backend, 'CREATE TABLE t (id decimal(5,2) PRIMARY KEY, a text)', replica());
    await rig.send(debezium('d', 2, { id: '2.20' }, null));
    await rig.send(debezium('c', 1, null, { id: '2.2', a: 'x' }));
    expect(await rig.rows('SELECT a FROM t')).toEqual([]);
  });

  it('carries unchanged columns to a new key, and follows the row with a late change', async () => {
    const rig = await openRig(backend, TABLE, replica('t', { source: 'T' }));
    await rig.send(goldenGate('I', 1, undefined, { id: 1, a: 'old', b: 'long '.repeat(9000) }));
    await rig.send(goldenGate('U', 3, { id: 1 }, { id: 2 }));
    await rig.send(goldenGate('U', 2, { id: 1 }, { id: 1, a: 'late' }));
    expect(await rig.rows('SELECT * FROM t')).toEqual([[2, 'late', 'long '.repeat(9000)]]);
  });

  it('says so when a key was used again before the change that left it arrived', async () => {
    const rig = await openRig(backend, TABLE, replica());
    await rig.send(goldenGate('I', 1, undefined, { id: 1, a: 'first', b: 'first' }));
    await rig.send(goldenGate('I', 3, undefined, { id: 1, a: 'second', b: 'second' }));
    await rig.send(goldenGate('U', 2, { id: 1 }, { id: 2, a: 'moved' }));
    expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
      [1, 'second', 'second'],
      [2, 'moved', null],
    ]);
    expect(rig.reasons()).toEqual([expect.stringContaining('used again')]);
  });

  it('quarantines a restarted position, and takes it once restartedAt opens an era', async () => {
    const rig = await openRig(backend, TABLE, replica());
    const restarted = debezium('u', 5, null, { id: 1, a: 'after' }, { seconds: 1_700_003_600 });
    await rig.send(debezium('c', 900, null, { id: 1, a: 'before' }));
    await rig.send(restarted);
    expect(rig.reasons()).toEqual([expect.stringContaining('restartedAt')]);

    rig.aws.putMapping(replica('t', { restartedAt: '2023-11-14T23:00:00Z' }));
    const handler = rig.coldHandler();
    await handler.send(restarted);
    await handler.send(debezium('u', 901, null, { id: 1, a: 'late, from the old era' }));
    expect(await rig.rows('SELECT a FROM t')).toEqual([['after']]);
  });

  it('applies a truncate as a tombstone for the whole table', async () => {
    const rig = await openRig(backend, TABLE, replica('t', { onTruncate: 'apply' }));
    const other = rig.coldHandler();
    await other.send(debezium('c', 1, null, { id: 1 }), debezium('c', 9, null, { id: 9 }));
    await rig.send(
      debezium('c', 2, null, { id: 2 }),
      debezium('t', 5, null, null),
      debezium('c', 6, null, { id: 6 }),
    );
    await other.send(debezium('c', 3, null, { id: 3 }));
    expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([[6], [9]]);
    expect(rig.kept()).toEqual([]);
  });

  it('quarantines a truncate by default', async () => {
    const rig = await openRig(backend, TABLE, replica());
    await rig.send(debezium('c', 1, null, { id: 1 }), debezium('t', 5, null, null));
    expect(await rig.rows('SELECT id FROM t')).toEqual([[1]]);
    expect(rig.reasons()).toEqual([expect.stringContaining('onTruncate')]);
  });

  it('does not let two source tables overwrite each other under one key', async () => {
    const rig = await openRig(backend, TABLE, replica('t', { source: 't*' }));
    await rig.send(debezium('c', 1, null, { id: 1, a: 'one' }, { table: 't1' }));
    await rig.send(
      debezium('c', 2, null, { id: 1, a: 'two' }, { table: 't2' }),
      debezium('c', 3, null, { id: 2 }, { table: 't2' }),
    );
    expect(await rig.rows('SELECT id, a FROM t ORDER BY id')).toEqual([
      [1, 'one'],
      [2, null],
    ]);
    expect(rig.reasons()).toEqual([expect.stringContaining('another source table')]);
  });
}
