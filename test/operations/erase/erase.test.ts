import { readFileSync, statSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { redriveCommand } from '../../../lib/cli/quarantine.js';
import { loadedRecord, SQL_TABLE } from '../../../lib/decode/loaded.js';
import { decodeRecord } from '../../../lib/decode/record.js';
import { snapshotOffset } from '../../../lib/event/position.js';
import { Temporal } from '../../../lib/event/temporal.js';
import { WAEvent } from '../../../lib/event/wa-event.js';
import { folderStore } from '../../../lib/files/folder-store.js';
import type { Store } from '../../../lib/files/store.js';
import { LakePlace } from '../../../lib/operations/erase/lake.js';
import { Findings } from '../../../lib/operations/erase/place.js';
import { Request } from '../../../lib/operations/erase/request.js';
import { listEntries } from '../../../lib/operations/quarantine/entries.js';
import { compact } from '../../../lib/sinks/lake/compact.js';
import { lakeSink } from '../../../lib/sinks/lake/sink.js';
import { listTables } from '../../../lib/sinks/lake/table.js';
import { kinesisRecord, kplAggregate } from '../../../lib/testing/events.js';
import { mappingsFile } from '../../support/cli.js';
import { scratchFolder } from '../../support/duckdb.js';
import { scratchFile } from '../../support/files.js';
import { write } from '../../support/lake.js';
import { mappingsIn } from '../../support/site.js';
import {
  APP,
  countsIn,
  filesIn,
  historyOf,
  mapping,
  openPlaces,
  orderOf,
  profileOf,
  row,
  rowMessage,
  storedIn,
  THEN,
} from './support.js';

const PEOPLE = {
  name: 'people',
  source: 'people',
  keyColumns: ['id'],
  columns: { id: { type: 'int' }, name: { type: 'string' } },
  parquet: {},
};
const person = (id: number, name: string, more = {}) => row('c', { id, name }, more);
const NAMES = 'SELECT name FROM people_history ORDER BY 1';

it("leaves no byte of a person in the embedded database's files, the lake or quarantine", async () => {
  const db = scratchFolder();
  const site = openPlaces(APP, db);
  await site.run(historyOf('zelda'), historyOf('nina'));
  const holds = (who: string) => filesIn(db).some((path) => readFileSync(path).includes(`${who} `));
  expect(holds('zelda')).toBe(true);

  const keys = scratchFile(
    'keys.jsonl',
    [profileOf('zelda'), orderOf('zelda')].map((key) => JSON.stringify(key)).join('\n'),
  );
  const { text, code } = await site.erase('App', '--keys', keys, '--yes');
  expect(text).toMatch(/replica +public.order_lines +2\n.*Out of reach:.*the stream/s);
  expect(text).not.toContain('zelda');
  expect([code, holds('zelda'), holds('nina')]).toEqual([0, false, true]);
  expect(await site.stored()).not.toContain('zelda');
});

it.each([
  [['--key', '7'], /--key is not a JSON object/],
  [['--key', '{"userId":"a"}'], /"userId" is not a column of the source, but a part of "PK"/],
  [['--key', '{"id":1}', '--table', 'Ap'], /no mapping takes the source table "Ap"/],
  [['--key', '{"id":1}', '--column', 'name'], /cannot be used with/],
  [[], /give --key, --keys or --column/],
])('refuses %j', async (words, message) => {
  vi.spyOn(process.stderr, 'write').mockReturnValueOnce(true);
  await expect(openPlaces([mapping('users', APP[0])]).erase('App', ...words, '--yes')).rejects.toThrow(
    message,
  );
  vi.restoreAllMocks();
});

describe('kept records', () => {
  it('lose the erased rows, keep the others in their places, and are not kept again', async () => {
    const site = openPlaces([{ ...PEOPLE, paused: true }]);
    const at = (partitionKey: string) => ({ partitionKey, arrival: THEN });
    const [zelda, other] = [{ id: 1, name: 'zelda' }, (id: number) => ({ id, name: `nina ${id}` })];
    const canal = {
      database: 'shop',
      table: 'people',
      type: 'INSERT',
      isDdl: false,
      es: THEN * 1000,
      pkNames: ['id'],
      sql: 'INSERT zelda',
    };
    const records = [
      person(1, 'zelda'),
      kinesisRecord(kplAggregate([rowMessage('c', zelda), rowMessage('c', other(2))]), at('1')),
      kinesisRecord([rowMessage('c', other(3)), rowMessage('c', zelda)], at('any')),
      kinesisRecord({ ...canal, data: [zelda, other(4)] }, at('any')),
      kinesisRecord('{"source":{"table":"people"},"after":{"id":1,"name":"zelda', at('any')),
      kinesisRecord('{"source":{"table":"people"},"after":{"id":11,"name":"nina cut', at('any')),
    ];
    await site.run(records);
    const failures = folderStore(scratchFolder());
    await failures.put(
      'aws/lambda/one',
      JSON.stringify({ payload: JSON.stringify({ Records: [records[0], person(5, 'nina 5')] }) }),
    );
    await failures.put(
      'aws/lambda/two',
      JSON.stringify({ payload: JSON.stringify({ Records: [records[0]] }) }),
    );

    const { json } = await site.erase(
      'people',
      { id: 1 },
      '--failures',
      failures.location,
      '--yes',
      '--json',
    );
    expect(countsIn(json)).toEqual({ quarantine: 5, failures: 2 });
    expect(json.notes.join()).toContain('1 of the kept records cannot be read');
    await site.run(records);
    expect(await storedIn(site.quarantine, failures.location)).not.toContain('zelda');
    expect(await site.stored()).toContain('nina cut');

    const idsIn = (some) =>
      new Set(
        some
          .flatMap(decodeRecord)
          .flatMap((each) =>
            each instanceof WAEvent && each.image.name !== 'zelda' ? each.id + each.position : [],
          ),
      );
    const kept = [];
    for await (const { record } of listEntries({ quarantine: site.quarantine })) kept.push(record);
    expect(idsIn(kept)).toEqual(idsIn(records));
    site.mappings = mappingsFile(PEOPLE);
    await site.command(redriveCommand, '--failures', failures.location);
    expect(await site.inLake(NAMES)).toEqual(['nina 2', 'nina 3', 'nina 4', 'nina 5']);
  });
});

describe('the lake', () => {
  const mappings = mappingsIn([PEOPLE]);

  async function threeFiles() {
    const site = openPlaces([PEOPLE]);
    const store = folderStore(site.lake);
    const sink = lakeSink(store);
    for (const batch of [
      [person(1, 'zelda'), person(2, 'nina')],
      [person(1, 'zelda again')],
      [person(8, 'olga'), person(9, 'petra')],
    ])
      await write(sink, mappings, batch);
    return { ...site, store, sink };
  }

  /** The command's steps, without its wait for the clock. */
  async function eraseZelda(store: Store) {
    const request = new Request('people', { keys: [{ id: 1 }] }, mappings);
    const [place, findings] = [new LakePlace(store, request), new Findings()];
    await place.survey(new Findings());
    request.subjects[0].seenAt(THEN + 86_400);
    await place.record();
    await place.remove(findings);
    expect([...findings.problems]).toEqual([]);
  }

  /** Runs `interrupt` before the store's nth change. */
  function interrupted(store: Store, nth: number, interrupt: () => Promise<unknown>) {
    let changes = 0;
    const before =
      (name: string) =>
      async (...given) => {
        if (++changes === nth) await interrupt();
        return store[name](...given);
      };
    return {
      ...store,
      put: before('put'),
      putIf: before('putIf'),
      delete: before('delete'),
      wasReached: () => changes >= nth,
    };
  }

  const compactAll = async (store: Store) =>
    expect((await compact(store, await listTables(store))).failures).toEqual([]);
  const die = () => Promise.reject(new Error('killed'));

  it.each<[string, (store: Store) => Promise<unknown>, (store: Store) => Promise<unknown>]>([
    [
      'an erasure that is killed and run again',
      (store) => eraseZelda(store).catch(() => eraseZelda(store)),
      die,
    ],
    ['an erasure that compaction overtakes', eraseZelda, compactAll],
    ['a compaction that an erasure overtakes', compactAll, eraseZelda],
    [
      'a write that an erasure overtakes',
      (store) => write(lakeSink(store), mappings, [person(1, 'zelda late')]),
      eraseZelda,
    ],
  ])('ends clean and whole after %s, at any step', async (_, work, interrupt) => {
    for (let step = 1; ; step++) {
      const site = await threeFiles();
      const store = interrupted(site.store, step, () => interrupt(site.store));
      await work(store);
      if (!store.wasReached()) return expect(step).toBeGreaterThan(1);
      expect(await site.stored()).not.toContain('zelda');
      expect(await site.inLake(NAMES)).toEqual(['nina', 'olga', 'petra']);
    }
  });

  it('reads only the footer of a file whose bounds rule the key out', async () => {
    const site = await threeFiles();
    const earlier = new Set(filesIn(site.lake));
    await write(
      site.sink,
      mappings,
      Array.from({ length: 2000 }, (_, at) => person(100 + at, `name ${at}`)),
    );
    const large = filesIn(site.lake).find((path) => !earlier.has(path)) as string;
    const reads = vi.spyOn(site.store, 'getRange');
    await eraseZelda(site.store);
    const { size } = statSync(large);
    expect(size).toBeGreaterThan(30_000);
    expect(reads.mock.calls.filter(([key]) => large.endsWith(key)).map(([, start]) => size - start)).toEqual([
      8192,
    ]);
  });

  it('finds a row under a changed key, however its backfill and its feed spell the table', async () => {
    const byName = {
      ...PEOPLE,
      parquet: { prefix: 'people' },
      keyColumns: ['name'],
      columns: { name: { type: 'string' } },
    };
    const site = openPlaces([byName]);
    const table = { format: SQL_TABLE, name: 'PEOPLE', key: ['id'] };
    const [time, offset] = [new Temporal('timestamp', THEN), snapshotOffset(BigInt(THEN) * 1_000_000n)];
    const loaded = ['zelda', 'nina'].map((name, id) =>
      loadedRecord(new WAEvent({ table, op: 'snapshot', image: { id, name }, offset, time })),
    );
    const changed = ['zelda', 'nina'].map((name, id) => row('u', { id, name: `${name} changed` }));
    for (const records of [loaded, changed])
      await write(lakeSink(folderStore(site.lake)), mappingsIn([byName]), records);
    expect(await site.inLake('SELECT name FROM people_current ORDER BY 1')).toEqual([
      'nina changed',
      'zelda changed',
    ]);
    await site.erase('people', { id: 0 }, '--yes');
    expect(await site.stored()).not.toContain('zelda');
    expect(await site.inLake('SELECT name FROM people_current')).toEqual(['nina changed']);
  });

  it("erases what a source's fast clock has dated ahead, and both sides of a key change apart", async () => {
    const site = openPlaces([PEOPLE]);
    const records = [
      person(1, 'zelda'),
      row('u', { id: 2, name: 'nina' }, { before: { id: 1, name: 'zelda' } }),
      person(3, 'olga'),
      row('u', { id: 4, name: 'zelda' }, { before: { id: 3, name: 'olga' } }),
      person(5, 'zelda', { time: Math.floor(Date.now() / 1000) + 3600 }),
    ];
    await site.run(records[4]);
    await site.erase('people', { id: 1 }, { id: 4 }, { id: 5 }, '--yes');
    await site.run(records);
    expect(await site.stored()).not.toContain('zelda');
    expect(await site.inLake('SELECT id, name FROM people_current')).toEqual(['2,nina']);
  });
});
