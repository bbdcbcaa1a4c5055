import { describe, expect, it, vi } from 'vitest';
import { folderStore } from '../../../lib/files/folder-store.js';
import { keysOf } from '../../../lib/files/store.js';
import { emptyTally } from '../../../lib/mapping/map-routes.js';
import { planLake } from '../../../lib/operations/plan/lake.js';
import { SinkPreview } from '../../../lib/operations/plan/preview.js';
import { DecodedBatch } from '../../../lib/pipeline/deliver.js';
import { routeEvents } from '../../../lib/pipeline/routing.js';
import { compact } from '../../../lib/sinks/lake/compact.js';
import { merge } from '../../../lib/sinks/lake/iceberg/merger.js';
import { KeyNotes } from '../../../lib/sinks/lake/key-notes.js';
import { fingerprint } from '../../../lib/sinks/lake/layout.js';
import { messageIn } from '../../conformance/deployment.js';
import {
  debezium,
  dynamoOnKinesis,
  goldenGate,
  maxwell,
  striim,
  wal,
} from '../../conformance/fault-messages.js';
import { storedIn } from '../../operations/erase/support.js';
import { scratchFolder } from '../../support/duckdb.js';
import { metadataOf, queryIceberg, tagSnapshot } from '../../support/iceberg.js';
import { seeded } from '../../support/random.js';
import { rawLake } from './raw-lake.js';

const filtered = (more = {}) => rawLake({ where: "plan = 'open'", ...more });
const row = (id, plan, note = plan) => ({ id, plan, note });
const insert = (at, after) => goldenGate(at, at, null, after);
const update = (at, id, after) => goldenGate(at, at, { id }, { id, ...after });
const remove = (at, id) => goldenGate(at, at, { id }, null);
const whole = (op, at, after) => debezium(op, at, wal(at), null, after);
const idsIn = async (lake) => [...new Set((await lake.fileRows()).map(({ id }) => id))].sort();
const routesOf = ({ mappings }, ...records) =>
  routeEvents(new DecodedBatch(records).events, mappings, 'parquet', emptyTally());

function ordersOf<T>(items: T[]): T[][] {
  if (items.length < 2) return [items];
  return items.flatMap((first, at) => ordersOf(items.toSpliced(at, 1)).map((rest) => [first, ...rest]));
}

/** Gives each order of a story a key of its own, and sends one step of them all in each batch. */
async function playEveryOrder(lake, story: (id: number) => object[]) {
  const orders = ordersOf([...story(0).keys()]).map((order, id) => {
    const records = story(id);
    return order.map((at) => records[at]);
  });
  for (const step of orders[0].keys()) await lake.send(...orders.map((records) => records[step]));
  return [...orders.keys()];
}

describe('a row that the filter never let in', () => {
  it('leaves not even its key, in any order', async () => {
    const lake = filtered();
    await playEveryOrder(lake, (id) => [
      insert(1, row(id, 'closed')),
      update(2, id, { note: 'secret' }),
      update(3, id, { plan: 'ended' }),
      remove(4, id),
    ]);
    expect([await lake.files(), await lake.tables(), await lake.reasons()]).toEqual([[], [], []]);
  });

  it('leaves nothing when its delete has the old row, and costs no notes', async () => {
    const lake = filtered();
    await lake.sendEach(
      maxwell(0, null, row(1, 'open')),
      maxwell(1, null, row(2, 'closed')),
      maxwell(2, row(2, 'closed'), null),
    );
    expect(await idsIn(lake)).toEqual(['1']);
    expect(await keysOf(lake.store, '_tailrace/')).toEqual(['_tailrace/tables/t/table.json']);
  });

  it('leaves not even its key when its delete lacks the old row that its feed usually gives', async () => {
    const lake = filtered();
    await lake.sendEach(
      ...[1, 2, 3].map((id) => maxwell(id, null, row(id, id === 2 ? 'closed' : 'open'))),
      maxwell(4, { id: 2 }, null),
      maxwell(5, { id: 3 }, null),
    );
    expect([await idsIn(lake), await lake.current('id')]).toEqual([['1', '3'], ['1']]);
  });

  it('leaves nothing if it is an item that has only its key, and costs no notes', async () => {
    const lake = filtered();
    await lake.sendEach(
      dynamoOnKinesis(0, { id: 1 }, null, { plan: 'open' }),
      dynamoOnKinesis(1, { id: 2 }, {}, null),
    );
    expect(await idsIn(lake)).toEqual(['1']);
    expect(await keysOf(lake.store, '_tailrace/')).toEqual(['_tailrace/tables/t/table.json']);
  });

  it('does not pass for the row that had its key before a truncate', async () => {
    const lake = filtered({ onTruncate: 'apply' });
    const toasted = { id: 1, plan: '__debezium_unavailable_value', note: 'secret' };
    await lake.sendEach(
      whole('c', 1, row(1, 'open')),
      whole('t', 2, null),
      whole('u', 4, toasted),
      whole('c', 3, row(1, 'closed')),
    );
    expect((await lake.fileRows()).map(({ _op }) => _op).sort()).toEqual(['insert', 'truncate']);
    expect(await lake.reasons()).toEqual([]);
  });

  it('is refused where the prefix has no key to tell by', async () => {
    const lake = filtered({ keyColumns: undefined });
    const keyless = (op, at, before, after) => {
      const record = debezium(op, at, wal(at), before, after);
      return { ...record, kinesis: { ...record.kinesis, partitionKey: 'none' } };
    };
    await lake.sendEach(keyless('u', 1, null, row(1, 'closed')), keyless('d', 2, { id: 1 }, null));
    expect([await lake.files(), await lake.reasons()]).toEqual([[], [expect.stringContaining('keyColumns')]]);
  });
});

describe('a row that the filter has let in', () => {
  it('gets its partial updates in any order', async () => {
    const lake = filtered();
    const ids = await playEveryOrder(lake, (id) => [
      insert(1, { ...row(id, 'open'), n: 1 }),
      update(2, id, { note: 'newer' }),
      update(3, id, { n: 2 }),
      update(4, id, { id: id + 100 }),
    ]);
    expect(await lake.current('id::INT, note, n')).toEqual(ids.map((id) => `${id + 100} newer 2`));
    expect(await lake.reasons()).toEqual([]);
  });

  it('is removed in any order, and stays so after a later partial update', async () => {
    const lake = filtered();
    await playEveryOrder(lake, (id) => [
      insert(1, row(id, 'open')),
      update(2, id, { plan: 'closed' }),
      update(3, id, { note: 'later' }),
    ]);
    expect([await lake.current(), await lake.reasons()]).toEqual([[], []]);
    expect((await lake.fileRows()).map(({ plan }) => plan)).not.toContain('closed');
  });

  it('has one delete in its history, whichever came first and however often', async () => {
    const lake = filtered();
    const records = [whole('u', 2, row(1, 'closed')), whole('c', 1, row(1, 'open'))];
    await lake.sendEach(...records, ...records);
    expect(await lake.query('SELECT _op, note FROM t_history ORDER BY _position')).toEqual([
      { _op: 'insert', note: 'open' },
      { _op: 'delete', note: null },
    ]);
  });

  it('is removed by a batch that comes again after its file failed', async () => {
    const lake = filtered();
    await lake.send(whole('c', 1, row(1, 'open')));
    const leaving = whole('u', 2, row(1, 'closed'));
    const { put } = lake.store;
    const failing = vi
      .spyOn(lake.store, 'put')
      .mockImplementation((key, body) =>
        key.endsWith('.parquet') ? Promise.reject(new Error('down')) : put(key, body),
      );
    await expect(lake.send(leaving)).rejects.toThrow('down');
    failing.mockRestore();
    await lake.send(leaving);
    expect(await lake.current()).toEqual([]);
  });

  it('is removed when its load arrives after a later one that left it out', async () => {
    const lake = filtered();
    await lake.send(maxwell(0, null, row(2, 'closed'), { type: 'bootstrap-insert' }));
    await lake.send(maxwell(20, null, row(1, 'closed'), { type: 'bootstrap-insert' }));
    await lake.send(maxwell(10, null, row(1, 'open'), { type: 'bootstrap-insert' }));
    expect([await lake.current(), await idsIn(lake)]).toEqual([[], ['1']]);
  });

  it('stays out after a reload that left it out, though its insert is sent again', async () => {
    const lake = filtered();
    const change = (at, before, after) => striim(at, before, after, { SCN: `${at}` });
    const opening = () => change(1, null, row(1, 'open'));
    await lake.sendEach(
      opening(),
      change(2, { id: 1 }, { id: 1, note: 'b' }),
      striim(9, null, row(1, 'closed'), { OperationName: 'SELECT' }),
      opening(),
      change(10, { id: 1 }, { id: 1, note: 'secret' }),
    );
    expect([await lake.current(), await lake.reasons()]).toEqual([[], []]);
    expect((await lake.fileRows()).map(({ note }) => note)).not.toContain('secret');
  });

  it('keeps its new key when the producer sends everything again', async () => {
    const lake = filtered();
    const story = () => [insert(1, row(1, 'open')), update(2, 1, { id: 2 }), update(3, 2, { note: 'b' })];
    await lake.sendEach(...story(), ...story());
    expect([await lake.current(), await lake.reasons()]).toEqual([['2 open b'], []]);
  });

  it('is found by the source key, where the lake has another', async () => {
    const lake = filtered({ keyColumns: ['note'] });
    await lake.sendEach(
      insert(1, row(1, 'open', 'a')),
      insert(2, row(2, 'open', 'b')),
      update(3, 1, { note: 'c' }),
    );
    await lake.sendEach(update(4, 1, { plan: 'closed' }));
    expect([await lake.current('id, note'), await lake.reasons()]).toEqual([['2 b'], []]);
  });

  it('agrees with the source when many handlers write a shuffled history at once', async () => {
    const random = seeded(1);
    const source = new Map<number, any>();
    const records = Array.from({ length: 400 }, (_, n) => {
      const [at, id] = [n + 1, random.below(40)];
      const wasThere = source.has(id);
      if (wasThere && random.chance(0.2) && source.delete(id))
        return debezium('d', at, wal(at), { id }, null);
      source.set(id, row(id, id % 4 && random.chance(0.5) ? 'open' : 'closed', `note ${at}`));
      return whole(wasThere ? 'u' : 'c', at, source.get(id));
    });
    const lake = filtered();
    const batches = random.batches(random.shuffle([...records, ...records.slice(0, 100)]), 60);
    await Promise.all(batches.map((batch) => lake.send(...batch)));
    const open = [...source.values()].filter(({ plan }) => plan === 'open').sort((a, b) => a.id - b.id);
    expect(await lake.current('id::INT, note')).toEqual(open.map(({ id, note }) => `${id} ${note}`));
    expect((await idsIn(lake)).filter((id) => Number(id) % 4 === 0)).toEqual([]);
    expect(await lake.reasons()).toEqual([]);
  });
});

it('gives the right rows or sets a record aside, however partial images are shuffled', async () => {
  const random = seeded(Number(process.env.TAILRACE_TEST_SEED ?? 1));
  const source = new Map<number, any>();
  const groups = [...Array(150).keys()];
  const groupOf = (id) => Math.floor(id / 10);
  let at = 0;
  /** The note that each row began with, by every note that it has had; and of those, the rows that ever passed. */
  const [rowOfNote, passed] = [new Map<string, string>(), new Set<string>()];
  function put(after, before = after) {
    const first = rowOfNote.get(before.note) ?? before.note;
    rowOfNote.set(after.note, first);
    if (after.plan === 'open') passed.add(first);
    return source.set(after.id, after).get(after.id);
  }
  // Each group of three keys has a story of its own.
  function change(group: number) {
    const [id, other] = random.shuffle([0, 1, 2]).map((n) => group * 10 + n);
    const [before, plan] = [source.get(id), random.chance(0.6) ? 'open' : 'closed'];
    at++;
    if (!before) return insert(at, put(row(id, plan, `${at}`)));
    source.delete(id);
    if (random.chance(0.15)) return remove(at, id);
    const changed = random.oneOf([{ note: `${at}` }, { plan }, source.has(other) ? {} : { id: other }]);
    put({ ...before, ...changed }, before);
    return update(at, id, changed);
  }
  const stories = groups.map((group) => random.shuffle(Array.from({ length: 9 }, () => change(group))));
  const lake = filtered();
  for (const step of stories[0].keys()) await lake.send(...stories.map((story) => story[step]));
  await lake.retry();
  const excused = new Set(
    (await lake.kept()).map(messageIn).map(({ before, after }) => groupOf((before ?? after).id)),
  );
  const isChecked = (text: string) => !excused.has(groupOf(Number.parseInt(text, 10)));
  const open = [...source.values()].filter(({ plan }) => plan === 'open').sort((a, b) => a.id - b.id);
  expect((await lake.current('id::INT, plan, note')).filter(isChecked)).toEqual(
    open.map((each) => Object.values(each).join(' ')).filter(isChecked),
  );
  const isLeak = ({ id, note }) => note && isChecked(id) && !passed.has(rowOfNote.get(note) as string);
  expect((await lake.fileRows()).filter(isLeak)).toEqual([]);
  expect(excused.size).toBeLessThan(groups.length / 2);
});

describe('a row that enters the filter', () => {
  it('by a partial image is quarantined, until the source sends all of it', async () => {
    const lake = filtered();
    await lake.sendEach(insert(1, row(1, 'closed', 'a')), update(2, 1, { plan: 'open' }));
    expect([await lake.files(), await lake.reasons()]).toEqual([[], [expect.stringContaining('whole row')]]);
    await lake.send(update(3, 1, row(1, 'open', 'a')));
    await lake.redrive();
    expect([await lake.current(), await lake.reasons()]).toEqual([['1 open a'], []]);
  });

  it.each([
    [[], [], [expect.stringContaining('whole row')]],
    [['note'], ['1 open'], []],
  ])('with a column unread is whole only if that is excluded: %j', async (exclude, rows, reasons) => {
    const lake = filtered({ exclude });
    await lake.sendEach(
      whole('c', 1, row(1, 'closed')),
      whole('u', 2, row(1, 'open', '__debezium_unavailable_value')),
    );
    expect([await lake.current(), await lake.reasons()]).toEqual([rows, reasons]);
  });

  it('after a newer update was left out is not silently behind', async () => {
    const lake = filtered();
    const records = [
      insert(1, row(1, 'closed')),
      remove(2, 1),
      insert(3, row(1, 'open')),
      update(4, 1, { note: 'b' }),
    ];
    await lake.sendEach(records[0], records[3], records[1], records[2]);
    expect(await lake.reasons()).toEqual([expect.stringContaining('arrived first')]);
    await lake.send(records[3]);
    await lake.redrive();
    expect([await lake.current(), await lake.reasons()]).toEqual([['1 open b'], []]);
  });
});

describe('rows that were written before there were timelines', () => {
  it.each([
    ['int', 7, 8],
    ['decimal', '2.50', '3.50'],
    ['decimal(9,2)', '2.5', '3.5'],
    ['date', '2024-01-01', '2024-01-02'],
    ['time', '01:02:03.500', '01:02:04'],
    ['timestamp', '2024-01-01T01:02:03.123456Z', '2024-01-02T00:00:00Z'],
    ['uuid', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
  ])('count as let in, under a key of type %s', async (type, id, other) => {
    const lake = rawLake({ otherColumns: 'match', columns: { id: { type } } });
    await lake.send(insert(1, row(id, 'open')));
    lake.change({ where: "plan = 'open'" });
    await lake.send(update(2, id, { note: 'newer' }), update(3, other, { plan: 'closed' }));
    expect([await lake.current('note'), await lake.reasons()]).toEqual([['newer'], []]);
    expect(await lake.fileRows()).toHaveLength(2);
  });

  it('are read on from where the last try ran out of time', async () => {
    const lake = rawLake();
    const ids = [...Array(20).keys()];
    await lake.sendEach(...ids.map((id) => insert(id + 1, row(id, 'open'))));
    const leaving = routesOf(filtered(), ...ids.map((id) => update(id + 30, id, { plan: 'closed' })));
    const reads = vi.spyOn(lake.store, 'get');
    for (const _ of [1, 2]) await expect(lake.sink.write(leaving, 0)).rejects.toThrow('still being read');
    expect(await lake.sink.write(leaving, 0)).toMatchObject({ applied: 20 });
    expect(reads.mock.calls.filter(([key]) => key.endsWith('.parquet'))).toHaveLength(20);
    expect(await lake.current()).toEqual([]);
  });

  it('include those of a feed with old rows, when a reload finds that one has left', async () => {
    const lake = filtered();
    const load = (after) => maxwell(9, null, after, { type: 'bootstrap-insert' });
    await lake.sendEach(maxwell(0, null, row(1, 'open')), maxwell(1, null, row(2, 'open')));
    await compact(lake.store, await lake.tables());
    await lake.send(load(row(1, 'closed')), load(row(2, 'open')), load(row(3, 'closed')));
    expect([await lake.current('id'), await idsIn(lake)]).toEqual([['2'], ['1', '2']]);
  });
});

it('is previewed without a write', async () => {
  const lake = rawLake();
  await lake.send(insert(1, row(1, 'open')));
  const contents = async () =>
    Promise.all((await keysOf(lake.store, '')).map(async (key) => [key, await lake.store.get(key)]));
  const before = await contents();
  const routes = routesOf(filtered(), update(2, 1, { note: 'b' }), insert(3, row(2, 'closed')));
  expect(await planLake(routes, lake.store.location, new SinkPreview())).toMatchObject([{ changes: 1 }]);
  expect(await contents()).toEqual(before);
});

it('loses no note while buckets split under several writers, and reads only those that it needs', async () => {
  const store = folderStore(scratchFolder());
  const notes = new KeyNotes(store, 'notes', 8);
  const keys = Array.from({ length: 150 }, (_, n) => fingerprint(`${n}`, 24));
  const add = (letter: string, some: string[]) =>
    notes.update(some, (texts) => {
      for (const key of some)
        texts.set(key, [...new Set(`${texts.get(key) ?? ''}${letter}`)].sort().join(''));
    });
  await Promise.all(
    [...'abc'].map(async (letter, seed) => {
      for (const some of seeded(seed).batches(keys, 60)) await add(letter, some);
    }),
  );
  expect(await notes.update(keys, (texts) => [...texts.values()])).toEqual(keys.map(() => 'abc'));
  const [reads, writes] = [vi.spyOn(store, 'getVersioned'), vi.spyOn(store, 'putIf')];
  await add('a', keys.slice(0, 1));
  expect(reads.mock.calls.length).toBeLessThanOrEqual(3);
  expect(writes).not.toHaveBeenCalled();
});

describe('a key that is used again, by a row that the filter leaves out', () => {
  const reuse = (id) => [
    insert(1, row(id, 'open')),
    remove(2, id),
    insert(3, row(id, 'closed')),
    update(4, id, { note: 'secret' }),
  ];
  const notesIn = async (lake) => [...new Set((await lake.fileRows()).flatMap(({ note }) => note ?? []))];

  it.each<[string, (id: number) => object[]]>([
    ['stays', () => []],
    ['is updated again', (id) => [update(5, id, { note: 'more' })]],
    ['is deleted with its old values', (id) => [goldenGate(5, 5, { id, note: 'secret' }, null)]],
    ['stays out by an update', (id) => [goldenGate(5, 5, { id, note: 'secret' }, { id, plan: 'ended' })]],
  ])('leaves no value in any order, if that row %s', async (_, more) => {
    const lake = filtered();
    await playEveryOrder(lake, (id) => [...reuse(id), ...more(id)]);
    await lake.retry();
    expect([await notesIn(lake), await lake.current(), await lake.reasons()]).toEqual([['open'], [], []]);
  });

  describe('with an Iceberg table', () => {
    function icebergLake(more = {}) {
      const lake = filtered({ parquet: { iceberg: true }, ...more });
      const { store, mappings } = lake;
      return {
        ...lake,
        merge: async () => expect((await merge(store, { mappings })).failures).toEqual([]),
        rows: (columns = 'id, note') => queryIceberg(store.location, 't', columns),
        holdsSecret: async () => (await storedIn(store.location)).includes('secret'),
      };
    }

    it.each([1, 2, 3])('leaves no row and no byte, if it is merged after batch %i', async (merged) => {
      const lake = icebergLake();
      const stories = ordersOf([0, 1, 2, 3]).map((order, id) => order.map((at) => reuse(id)[at]));
      for (const step of [0, 1, 2, 3]) {
        await lake.send(...stories.map((records) => records[step]));
        if (step + 1 === merged) await lake.merge();
      }
      await lake.retry();
      await lake.merge();
      expect([await lake.rows(), await lake.holdsSecret()]).toEqual([[], false]);
    });

    it('leaves none in a file that its other rows keep in use', async () => {
      const lake = icebergLake();
      const [first, gone, second, secret] = reuse(0);
      const others = Array.from({ length: 9 }, (_, n) => row(n + 1, 'open', 'kept'));
      await lake.sendEach(first);
      await lake.send(secret, ...others.map((each) => insert(4, each)));
      await lake.merge();
      expect(await lake.holdsSecret()).toBe(true);
      await lake.send(gone, second);
      await lake.merge();
      expect(await lake.rows('id::INT AS id, plan, note')).toEqual(others);
      expect(await lake.holdsSecret()).toBe(false);
    });

    it('leaves none in a row that has outlived its delete, and keeps the newer values', async () => {
      const lake = icebergLake();
      const [first, gone, second, secret] = reuse(1);
      await lake.send(first, secret, update(7, 1, { n: 'newer' }));
      await lake.merge();
      for (const records of [[remove(5, 1)], [gone, second]]) {
        await lake.send(...records);
        await lake.merge();
      }
      expect(await lake.holdsSecret()).toBe(false);
      await lake.send(insert(6, row(1, 'open', 'third')));
      await lake.merge();
      expect(await lake.rows('note, n')).toEqual([{ note: 'third', n: 'newer' }]);
    });

    it('leaves none in the ledger, where the parent of an empty list is kept', async () => {
      const columns = { id: 'id', n: { from: 'item_index', type: 'int' }, note: 'note' };
      const lake = icebergLake({ explode: 'items', columns, keyColumns: ['id', 'n'] });
      await lake.sendEach(
        insert(1, { ...row(1, 'open'), items: ['a'] }),
        update(4, 1, { note: 'secret', items: [] }),
      );
      await lake.merge();
      await lake.send(remove(2, 1), insert(3, { ...row(1, 'closed'), items: ['b'] }));
      await lake.merge();
      expect([await lake.rows(), await lake.holdsSecret()]).toEqual([[], false]);
    });

    it('keeps the snapshots from long before, and a file that an engine has yet to commit', async () => {
      const lake = icebergLake();
      vi.useFakeTimers({ toFake: ['Date'], now: 0, shouldAdvanceTime: true });
      await lake
        .send(insert(1, row(2, 'open')))
        .then(lake.merge)
        .finally(vi.useRealTimers);
      const [{ 'snapshot-id': tagged }] = metadataOf(lake.store.location, 't').snapshots;
      tagSnapshot(lake.store.location, 't', tagged);
      const foreign = '_tailrace/iceberg/tables/t/data/engine.bin';
      await lake.store.put(foreign, 'rows');
      const [first, gone, second, secret] = reuse(1);
      for (const records of [
        [first, secret],
        [gone, second],
      ])
        await lake.send(...records).then(lake.merge);
      expect(await lake.holdsSecret()).toBe(false);
      expect(metadataOf(lake.store.location, 't').refs.kept['snapshot-id']).toBe(tagged);
      expect(await lake.store.get(foreign)).toBeDefined();
    });
  });

  it('keeps the values of the rows that were let in before and after it', async () => {
    const lake = filtered();
    const [first, gone, second, secret] = reuse(1);
    await lake.send(first, insert(1, row(3, 'open', 'other')));
    await lake.send(secret, insert(6, row(1, 'open', 'third')), update(7, 1, { note: 'last' }));
    await compact(lake.store, await lake.tables());
    await lake.sendEach(second, gone, remove(5, 1));
    expect((await notesIn(lake)).sort()).toEqual(['last', 'open', 'other', 'third']);
    expect([await lake.current(), await lake.reasons()]).toEqual([['1 open last', '3 open other'], []]);
  });

  it.each(['writer', 'compactor'])(
    'leaves none in the file of a %s that was at work meanwhile',
    async (other) => {
      const lake = filtered();
      const [first, gone, second, secret] = reuse(1);
      await lake.send(first);
      if (other === 'compactor') await lake.send(secret);
      const { put } = lake.store;
      let hasCome = false;
      vi.spyOn(lake.store, 'put').mockImplementation(async (key, body) => {
        if (key.endsWith('.parquet') && !hasCome) {
          hasCome = true;
          await lake.send(gone, second);
        }
        return put(key, body);
      });
      await (other === 'writer' ? lake.send(secret) : compact(lake.store, await lake.tables()));
      expect([await notesIn(lake), await lake.current()]).toEqual([['open'], []]);
    },
  );

  it('leaves none that a writer stored late and then died, once its batch has come again', async () => {
    const lake = filtered();
    const [first, gone, second, secret] = reuse(1);
    await lake.send(first);
    const { put } = lake.store;
    const dying = vi.spyOn(lake.store, 'put').mockImplementation(async (key, body) => {
      if (!key.endsWith('.parquet')) return put(key, body);
      dying.mockRestore();
      await lake.send(gone, second);
      await put(key, body);
      throw new Error('killed');
    });
    await expect(lake.send(secret)).rejects.toThrow('killed');
    await lake.send(secret);
    expect([await notesIn(lake), await lake.current()]).toEqual([['open'], []]);
  });

  it.each(['before', 'during'])(
    'keeps an update that turns out to be a later row’s, if it comes again %s a compaction',
    async (when) => {
      const lake = filtered();
      const [first, gone, second] = reuse(1);
      const updating = update(6, 1, { note: 'updated' });
      await lake.sendEach(first, updating, remove(7, 1), gone, second);
      await lake.send(remove(4, 1), insert(5, row(1, 'open', 'third')));
      expect(await notesIn(lake)).not.toContain('updated');
      let again: Promise<unknown> | undefined;
      const sendAgain = () => (again ??= lake.send(updating));
      if (when === 'before') await sendAgain();
      const { delete: drop } = lake.store;
      vi.spyOn(lake.store, 'delete').mockImplementation(async (key) => {
        if (key.endsWith('.parquet')) await sendAgain();
        return drop(key);
      });
      for (const _ of [1, 2]) await compact(lake.store, await lake.tables());
      const history = await lake.query("SELECT note FROM t_history WHERE _op <> 'delete' ORDER BY _position");
      expect(history.map(({ note }) => note)).toEqual(['open', 'third', 'updated']);
      expect(await lake.reasons()).toEqual([]);
    },
  );

  it('is set aside if there is no time to rewrite the files, and a redrive does that', async () => {
    const lake = filtered();
    const [first, gone, second, secret] = reuse(1);
    await lake.sendEach(first, secret, gone);
    const { rejected } = await lake.sink.write(routesOf(lake, second), 0);
    expect(rejected.map(({ reason }) => reason.remedy)).toEqual([expect.stringContaining('redrive')]);
    await lake.send(second);
    expect([await notesIn(lake), await lake.current()]).toEqual([['open'], []]);
  });

  it('is set aside with its remedy, if that row has been written under another key', async () => {
    const lake = filtered();
    const [first, gone, second] = reuse(1);
    await lake.sendEach(first, update(4, 1, { id: 2 }), gone, second);
    expect(await lake.reasons()).toEqual([expect.stringContaining('tailrace erase')]);
  });
});
