// Many short histories of three keys, each delivered in its own order. They meet interleavings that a long one seldom does.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { groupBy } from '../../lib/event/collections.js';
import { kinesisRecord, startHandler } from '../../lib/testing/index.js';
import { duckdb } from '../support/duckdb.js';
import { queryIceberg } from '../support/iceberg.js';
import { type Random, seeded } from '../support/random.js';
import { IS_MYSQL_ONLY, TARGETS } from '../support/servers.js';
import { copyOfLake, deploy, type Kept, messageIn } from './deployment.js';
import { lakeFolder } from './lake-reader.js';

const SEED = Number(process.env.TAILRACE_TEST_SEED ?? 1);
const HISTORIES = Number(process.env.TAILRACE_TEST_HISTORIES ?? 150);
const FAULTS_SHOWN = 5;

type Row = { id: number; region: string; note: string; items: string[] };
type Change = { before?: Row; after?: Row };

/** The keys of history `n` are `10n` to `10n + 2`. No two changes write the same text. */
function historyOf(n: number, random: Random) {
  const rows = new Map<number, Row>();
  const changes: Change[] = [];
  for (const length = 3 + random.below(5); changes.length < length; ) {
    const [id, other] = [0, 1].map(() => n * 10 + random.below(3));
    const [before, fresh] = [rows.get(id), `v${changes.length}`];
    const items = [`${fresh}a`, `${fresh}b`].slice(random.below(3));
    const after = before
      ? random.oneOf([
          undefined,
          { ...before, note: fresh },
          { ...before, items },
          { ...before, region: before.region === 'in' ? 'out' : 'in' },
          ...(rows.has(other) ? [] : [0, 1].map(() => ({ ...before, id: other }))),
        ])
      : { id, region: random.oneOf(['in', 'out']), note: fresh, items };
    rows.delete(id);
    if (after) rows.set(after.id, after);
    changes.push({ before, after });
  }
  return { changes, rows: [...rows.values()] };
}

const changed = ({ before, after }: Change) =>
  after &&
  Object.fromEntries(
    Object.entries(after).filter(([name, value]) => name === 'id' || value !== before?.[name]),
  );

const goldenGate =
  (imageOf: (change: Change) => object | undefined) => (change: Change, position: number) => ({
    table: 'S.t',
    op_type: change.before ? (change.after ? 'U' : 'D') : 'I',
    op_ts: '2024-01-01 00:00:00.000000',
    pos: String(position).padStart(20, '0'),
    primary_keys: ['id'],
    before: change.before && { id: change.before.id },
    after: imageOf(change),
  });

const FEEDS = { 'partial images': goldenGate(changed), 'whole images': goldenGate(({ after }) => after) };

const TABLES = {
  every: { columns: ['id', 'region', 'note'], settings: { exclude: ['items'] }, rowsOf: (row: Row) => [row] },
  chosen: {
    columns: ['id', 'region', 'note'],
    settings: { exclude: ['items'], where: "region = 'in'" },
    rowsOf: (row: Row) => (row.region === 'in' ? [row] : []),
  },
  items: {
    columns: ['id', 'n', 'item'],
    settings: {
      explode: { from: 'items', as: 'item', index: 'n' },
      columns: { id: 'id', n: 'n', item: 'item' },
      keyColumns: ['id', 'n'],
    },
    rowsOf: ({ id, items }: Row) => items.map((item, n) => ({ id, n, item })),
  },
};

const DDL = `CREATE TABLE every (id int PRIMARY KEY, region varchar(9), note varchar(9));
  CREATE TABLE chosen (id int PRIMARY KEY, region varchar(9), note varchar(9));
  CREATE TABLE items (id int, n int, item varchar(9), PRIMARY KEY (id, n), FOREIGN KEY (id) REFERENCES every (id))`;

const historyNumber = ({ id }: { id: unknown }) => Math.floor(Number(id) / 10);

const withId = (rows: Row[] = [], id: unknown) => rows.filter((row) => Number(row.id) === Number(id));

/** Every key that a row under this key may have had. */
function keysOfRow(changes: Change[], id: number) {
  const keys = [id];
  for (const { before, after } of changes.toReversed())
    if (before && keys.includes(after?.id)) keys.push(before.id);
  return keys;
}

/** The changes that the merger has reported, found in the lake's files by their ids, as if they were in quarantine. */
async function refusedIn(folder: string): Promise<Kept[]> {
  const kept: Kept[] = [];
  for (const mapping of Object.keys(TABLES)) {
    const reports = join(folder, '_tailrace/iceberg/refused', mapping);
    if (!existsSync(reports)) continue;
    const rows = await duckdb(`SELECT id, problem FROM read_json('${reports}/*')
      JOIN read_parquet('${folder}/${mapping}/*/*', union_by_name = true) ON eventId = _event_id`);
    for (const { id, problem } of rows)
      kept.push({ record: { after: { id: Number(id) } }, problems: [{ mapping, reason: String(problem) }] });
  }
  return kept;
}

for (const [feed, messageOf] of Object.entries(FEEDS)) {
  describe.each(['in order', 'shuffled'])(`${feed}, %s`, (order) => {
    it.each([...TARGETS, ...(IS_MYSQL_ONLY ? [] : ['Iceberg' as const])])(
      'leave each row right or a record of it kept, in %s',
      async (sink) => {
        const [target, iceberg] = sink === 'Iceberg' ? ['lake' as const, true] : [sink, false];
        const random = seeded(SEED);
        const mappings = Object.entries(TABLES).map(([name, { settings }]) => ({
          name,
          source: 't',
          ...(target === 'lake'
            ? { keyColumns: ['id'], parquet: { prefix: name, iceberg } }
            : { sql: { table: name } }),
          ...settings,
        }));
        const deployment = await deploy(target, DDL, mappings);
        const merger = iceberg && startHandler('merge', deployment.aws.env);
        if (merger) onTestFinished(merger.close);
        const histories = Array.from({ length: HISTORIES }, (_, n) => {
          const { changes, rows } = historyOf(n, random);
          const records = changes.map((change, step) => ({
            step,
            record: kinesisRecord(messageOf(change, n * 100 + step + 1)),
          }));
          const sent =
            order === 'in order'
              ? records
              : random.shuffle([...records, ...records.filter(() => random.chance(0.15))]);
          return { changes, rows, batches: random.batches(sent, random.oneOf([1, 1, 3])) };
        });
        for (let turn = 0; histories.some(({ batches }) => batches[turn]); turn++) {
          const records = histories.flatMap(
            ({ batches }) => batches[turn]?.map(({ record }) => record) ?? [],
          );
          expect(await deployment.send(records), 'the log of a held batch').toBeUndefined();
          if (merger) expect((await merger.invoke({})).error).toBeUndefined();
        }
        await deployment.retryWaiting();

        const folder = iceberg && lakeFolder(deployment.aws);
        const kept = groupBy([...deployment.kept(), ...(folder ? await refusedIn(folder) : [])], (entry) =>
          historyNumber(messageIn(entry).before ?? messageIn(entry).after),
        );
        const lake = target === 'lake' && copyOfLake(deployment);
        const faults: string[] = [];
        for (const [name, { columns, rowsOf }] of Object.entries(TABLES)) {
          const all = folder
            ? await queryIceberg(folder, name, columns.join())
            : lake
              ? await duckdb(await lake.select(name, 'current', columns))
              : await deployment.aws.query(`SELECT * FROM ${name}`);
          const found = groupBy(all as Row[], historyNumber);
          const textOf = (rows: object[] = []) =>
            rows
              .map((row) => columns.map((column) => row[column]).join(' '))
              .sort()
              .join(', ');
          // Only a partial image can lack what a row needs: always to enter a filter, and otherwise if it is out of order.
          const mayLack = feed === 'partial images' && (name === 'chosen' || order === 'shuffled');
          for (const [n, { changes, rows, batches }] of histories.entries()) {
            const isOwn = ({ mapping }: { mapping?: string }) => mapping === name;
            const own = kept.get(n)?.filter(({ problems }) => problems.some(isOwn)) ?? [];
            const problems = own.flatMap((entry) => entry.problems.filter(isOwn));
            const [is, should] = [textOf(found.get(n)), textOf(rows.flatMap<object>(rowsOf))];
            const wrong = [...(found.get(n) ?? []), ...rows].filter(
              ({ id }) =>
                textOf(withId(found.get(n), id)) !== textOf(withId(rows, id).flatMap<object>(rowsOf)),
            );
            const isKept = ({ id }: Row) =>
              own.some((entry) => keysOfRow(changes, Number(id)).includes(messageIn(entry).after?.id));
            if (problems.length ? mayLack && wrong.every(isKept) : is === should) continue;
            const steps = changes.map(
              (change, step) => `${step}: ${change.before?.id ?? '-'} => ${JSON.stringify(changed(change))}`,
            );
            const sent = batches.map((batch) => batch.map(({ step }) => step).join('+')).join(' ');
            faults.push(
              [
                `${name} has [${is}], not [${should}], after ${sent}`,
                ...steps,
                ...problems.map(({ reason }) => reason),
              ].join('\n  '),
            );
          }
        }
        faults.sort((a, b) => a.length - b.length);
        if (faults.length)
          expect.fail(`${faults.length} faults:\n${faults.slice(0, FAULTS_SHOWN).join('\n')}`);
      },
    );
  });
}
