import { describe, expect, it, vi } from 'vitest';
import { keysOf } from '../../../lib/files/store.js';
import { compact } from '../../../lib/sinks/lake/compact.js';
import { binlog, debezium, instant, wal } from '../../conformance/fault-messages.js';
import { rawLake } from './raw-lake.js';

const RESTARTED = expect.stringContaining('set restartedAt');
const set = (at, source, id, v) => debezium('u', at, source, null, { id, v });
const truncate = (at, source) => debezium('t', at, source, null, null);
const onShard = (shard, record) => ({ ...record, eventID: `shardId-00000000000${shard}:1` });

async function expectAfterRemedy(lake, at: number, rows: string[], columns = '*') {
  lake.change({ restartedAt: instant(at) });
  await lake.redrive();
  expect([await lake.current(columns), await lake.reasons()]).toEqual([rows, []]);
  await compact(lake.store, await lake.tables());
  expect(await lake.current(columns)).toEqual(rows);
}

describe('a restart of positions', () => {
  it('is noticed by a cold handler, which writes nothing that would be outranked', async () => {
    const lake = rawLake();
    await lake.send(set(0, binlog(9, 4), 1, 'a'), set(1, binlog(9, 8), 2, 'a'));
    await lake.sendEach(set(40, binlog(1, 4), 1, 'b'), set(41, binlog(1, 8), 2, 'b'));
    expect(await lake.reasons()).toEqual([RESTARTED, RESTARTED]);
    expect(await lake.fileRows()).toHaveLength(2);
    await expectAfterRemedy(lake, 20, ['1 b', '2 b']);
  });

  it('is mended for the changes that were written before it was noticed', async () => {
    const lake = rawLake();
    await lake.send(set(0, binlog(2, 400), 1, 'a'), set(0, binlog(2, 500), 2, 'a'));
    await lake.sendEach(
      // Too soon to be told from a statement that waited for a lock.
      set(5, binlog(1, 100), 1, 'unnoticed'),
      set(30, binlog(1, 200), 2, 'quarantined'),
      set(60, binlog(2, 900), 2, 'overtook'),
    );
    expect(await lake.reasons()).toEqual([RESTARTED]);
    await expectAfterRemedy(lake, 3, ['1 unnoticed', '2 overtook']);
  });

  it('is mended in a table that was truncated in both logs', async () => {
    const lake = rawLake({ onTruncate: 'apply' });
    await lake.sendEach(
      truncate(0, binlog(8, 4)),
      set(1, binlog(8, 90), 1, 'old'),
      set(100, binlog(1, 4), 2, 'truncated'),
      truncate(101, binlog(1, 8)),
      set(102, binlog(9, 4), 3, 'overtook'),
    );
    expect(await lake.reasons()).toEqual([RESTARTED, RESTARTED]);
    await expectAfterRemedy(lake, 50, ['3 overtook']);
  });

  it('is noticed in a lake that has no mark yet', async () => {
    const lake = rawLake();
    await lake.send(set(0, binlog(9, 4), 1, 'a'));
    for (const key of await keysOf(lake.store, '_tailrace/notes/')) await lake.store.delete(key);
    await lake.send(set(40, binlog(1, 4), 1, 'b'));
    expect(await lake.reasons()).toEqual([RESTARTED]);
  });

  it('is noticed for a row that was left out, just after another row changed', async () => {
    const lake = rawLake({ where: "v <> 'out'" });
    await lake.sendEach(set(0, binlog(9, 4), 1, 'out'), set(99, binlog(9, 8), 2, 'a'));
    await lake.send(set(100, binlog(1, 4), 1, 'b'));
    expect(await lake.reasons()).toEqual([RESTARTED]);
    await expectAfterRemedy(lake, 100, ['1 b', '2 a']);
  });

  it('is noticed for a row at rest, in a table that changed a second before', async () => {
    const lake = rawLake();
    await lake.sendEach(
      set(0, binlog(9, 4), 1, 'a'),
      set(99, binlog(9, 8), 2, 'a'),
      set(100, binlog(1, 4), 1, 'b'),
    );
    expect(await lake.reasons()).toEqual([RESTARTED]);
  });
});

describe('no restart', () => {
  it.each([
    [
      'a slow shard behind a long statement',
      () => [onShard(1, set(0, binlog(5, 200), 2, 'b')), onShard(2, set(300, binlog(5, 100), 1, 'a'))],
    ],
    [
      'a long transaction, whose change has a low LSN',
      () => [set(0, wal(100), 1, 'old'), set(1, wal(900), 2, 'b'), set(600, wal(500), 1, 'a')],
    ],
    [
      'the resend of a change that came late',
      () => [
        onShard(1, set(0, binlog(5, 200), 2, 'b')),
        onShard(2, set(300, binlog(5, 100), 1, 'a')),
        onShard(2, set(0, binlog(5, 300), 1, 'a')),
        onShard(2, set(300, binlog(5, 100), 1, 'a')),
      ],
    ],
  ])('is seen in %s', async (_, records) => {
    const lake = rawLake();
    await lake.sendEach(...records());
    expect([await lake.current(), await lake.reasons()]).toEqual([['1 a', '2 b'], []]);
  });

  it('costs a batch one read, and a write only if it raises the mark', async () => {
    const lake = rawLake();
    const first = set(0, binlog(1, 4), 1, 'a');
    await lake.write(first);
    const [lists, saves] = [vi.spyOn(lake.store, 'list'), vi.spyOn(lake.store, 'putIf')];
    await lake.write(set(1, binlog(1, 8), 1, 'b'));
    await lake.write(first);
    expect([lists.mock.calls.length, saves.mock.calls.length]).toEqual([0, 1]);
  });
});
