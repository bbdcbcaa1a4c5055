// Every check is on users' rows, so that the bookkeeping and the files are free to change.
import { createHmac } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { tailraceProgram } from '../../lib/cli/program.js';
import { connect, sql } from '../../lib/index.js';
import { feeds, sourceAfter } from '../conformance/feeds.js';
import { lakeFolder, lakeViews } from '../conformance/lake-reader.js';
import { invoke, mappingsFile } from '../support/cli.js';
import { INPUTS, type Input, linesOf, resent, type Upgraded } from './fixture.js';
import { FIXTURES } from './places.js';
import { HASH_KEY, mappingsOf, type SourceTable, stepsOf, TABLES } from './story.js';

/** The tables whose records are all in quarantine. */
const SET_ASIDE = ['misfiltered', 'paused', 'refused'];
const WRITTEN = TABLES.filter(({ name }) => !SET_ASIDE.includes(name));
const LOGGED = WRITTEN.filter(({ hasLog }) => hasLog);
export const IN_LAKE = WRITTEN.filter((table) => mappingsOf(table)[0].parquet);

const named = (name: string) => TABLES.find((table) => table.name === name) as SourceTable;
const sorted = <Row>(rows: Row[]) =>
  rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
const select = async ({ aws }: Upgraded, query: string) => (await aws.query(query)).map(Object.values);

async function byName(names: string[], read: (name: string) => unknown) {
  const all: Record<string, any> = {};
  for (const name of names) all[name] = await read(name);
  return all;
}

const readTables = (tailrace: Upgraded, names: string[]) =>
  byName(names, async (name) => sorted(await select(tailrace, `SELECT * FROM ${name}`)));

const namesOf = (tables: SourceTable[]) => tables.map(({ name }) => name);
const columnsOf = (name: string) => (name === 'children' ? 'id, n, a, tag' : 'id, a, b, c');
const keyOf = (name: string, id: number) =>
  name === 'masked' ? createHmac('sha256', HASH_KEY.value).update(String(id)).digest('hex') : id;

/** The source's rows at the end of the story, as the table's mapping shapes them. */
function finalRows(name: string) {
  return sorted(
    sourceAfter(stepsOf(named(name))).flatMap(({ id, a, b, c }) =>
      name === 'children' ? JSON.parse(c).map((tag, n) => [id, n, a, tag]) : [[keyOf(name, id), a, b, c]],
    ),
  );
}

export const inputsOf = (phase: string, tables = WRITTEN) =>
  INPUTS.filter((input) => input.phase === phase && tables.includes(named(input.table)));
export const recordsOf = (inputs: Input[]) => inputs.map(({ record }) => record);

/** Inserts come back before the changes that replaced them, which would otherwise mend what they broke. */
export const WAVES: Record<string, (input: Input) => unknown> = {
  inserts: ({ before, after }) => !before && after,
  updates: ({ before, after }) => before && after,
  'deletes and truncates': ({ after }) => !after,
};

const resendIsNew = (input: Input) => named(input.table).feed.resendIsNew?.(input);

/** Lambda's redelivery, then the producer's resend wherever one can be recognised. */
async function replay(tailrace: Upgraded, inputs: Input[]) {
  await tailrace.send(recordsOf(inputs));
  const recognised = inputs.filter((input) => input.record.kinesis && !resendIsNew(input));
  await tailrace.send(recordsOf(recognised).map(resent));
}

const backfillAgain = (tailrace: Upgraded) =>
  invoke(
    tailraceProgram,
    'backfill',
    ...tailrace.places,
    '--key',
    'id',
    join(FIXTURES, 'exports/backfilled'),
  );

export async function sqlIgnoresReplays(tailrace: Upgraded, waves = WAVES) {
  const names = [...namesOf(WRITTEN), ...namesOf(LOGGED).map((name) => `${name}_log`)];
  const read = () => readTables(tailrace, names);
  const stored = await read();
  expect(names.filter((name) => stored[name].length === 0)).toEqual(['orphans']);

  expect((await backfillAgain(tailrace)).json.sql).toMatchObject({ records: 3, quarantined: 0 });
  for (const [wave, isInWave] of Object.entries(waves)) {
    await replay(tailrace, inputsOf('stored').filter(isInWave));
    expect(await read(), `after the ${wave} came again`).toEqual(stored);
  }
}

/** These are logged again, as the docs say, but must move no row back. */
export async function sqlReplicasIgnoreOtherResends(tailrace: Upgraded) {
  const read = () => readTables(tailrace, namesOf(WRITTEN));
  const stored = await read();
  for (const isInWave of Object.values(WAVES)) {
    await tailrace.send(recordsOf(inputsOf('stored').filter(isInWave).filter(resendIsNew)).map(resent));
    expect(await read()).toEqual(stored);
  }
}

export async function sqlTakesLateAndNewChanges(tailrace: Upgraded) {
  const indexes = async () => Object.fromEntries(await select(tailrace, 'SELECT id, n FROM numbered'));
  const before = await indexes();
  await tailrace.send(recordsOf(inputsOf('late')));
  // They go on the stream now, after whatever has been resent.
  await tailrace.send(
    recordsOf(inputsOf('new')).map((record: any) => (record.kinesis ? resent(record) : record)),
  );
  await tailrace.invoke({ tailrace: 'retry' });

  const read = async (name: string) => {
    const live = name === 'soft' ? 'WHERE NOT gone' : '';
    return sorted(await select(tailrace, `SELECT ${columnsOf(name)} FROM ${name} ${live}`));
  };
  expect(await byName(namesOf(WRITTEN), read)).toEqual(await byName(namesOf(WRITTEN), finalRows));
  expect((await select(tailrace, 'SELECT id FROM soft WHERE gone ORDER BY id')).flat()).toEqual([
    2, 4, 5, 6, 11, 12,
  ]);

  // A row keeps its index, and a new row takes one that none has had.
  const after = await indexes();
  for (const id of [1, 3, 8, 9, 10, 14]) expect(after[id]).toBe(before[id]);
  for (const id of [13, 22]) expect(after[id]).toBeGreaterThan(Math.max(...Object.values<number>(before)));

  // The release's positions and today's must sort together, in the source's order.
  const readLog = (name: string) =>
    select(tailrace, `SELECT id, operation FROM ${name}_log ORDER BY pos, id`);
  const changes = (name: string) =>
    stepsOf(named(name)).map(({ before, after }) => [
      keyOf(name, (after ?? before).id),
      !before ? 'Added' : after ? 'ModifiedNew' : 'Removed',
    ]);
  // Where arrival orders a feed, a change that is sent late is a later one.
  const goesByArrival = (name: string) =>
    [feeds.canal, feeds['maxwell without positions']].includes(named(name).feed);
  const inOrder = (read) => async (name: string) =>
    goesByArrival(name) ? sorted(await read(name)) : read(name);
  expect(await byName(namesOf(LOGGED), inOrder(readLog))).toEqual(
    await byName(namesOf(LOGGED), inOrder(changes)),
  );
  expect((await listed(tailrace)).map(([table]) => table)).not.toContain('orphans');
}

async function listed({ quarantine }: Upgraded) {
  const { json } = await invoke(tailraceProgram, 'quarantine', 'list', ...quarantine);
  return sorted<any[]>(json.map(({ table, records }) => [table, records]));
}

const UNREADABLE = [undefined, 1];

export async function sqlQuarantineLists(tailrace: Upgraded) {
  expect(await listed(tailrace)).toEqual([
    ['misfiltered', 2],
    ['orphans', 2],
    ['paused', 2],
    ['refused', 2],
    ['s.goldengate', 1],
    ['s.striim', 1],
    UNREADABLE,
  ]);
}

async function mendAndRedrive(tailrace: Upgraded) {
  for (const name of SET_ASIDE) {
    tailrace.aws.putMapping({ ...mappingsOf(named(name))[0], paused: undefined, where: undefined });
  }
  return (await invoke(tailraceProgram, 'redrive', ...tailrace.places)).json;
}

/** After the late changes, so that nothing is waiting. */
export async function sqlQuarantineRedrives(tailrace: Upgraded) {
  const isMysql = tailrace.aws.env.TAILRACE_ENGINE === 'mysql';
  await tailrace.aws.query(`ALTER TABLE refused ${isMysql ? 'MODIFY a text' : 'ALTER a TYPE text'}`);
  expect(await mendAndRedrive(tailrace)).toMatchObject({ redriven: 6, stillFailing: 1 });
  expect(await readTables(tailrace, SET_ASIDE)).toEqual(await byName(SET_ASIDE, finalRows));
  expect(await listed(tailrace)).toEqual([UNREADABLE]);
}

export async function mappingsLoad({ mappings }: Upgraded) {
  const written = mappingsFile(...TABLES.flatMap(mappingsOf));
  expect(await invoke(tailraceProgram, 'mappings', 'diff', written, mappings, '--json')).toMatchObject({
    code: 0,
    json: [],
  });
}

/** What the release's own views showed of its lake. */
const SHOWN = linesOf('lake/views.jsonl.gz');

async function readViews({ aws }: Upgraded, tables: SourceTable[]) {
  const query = await lakeViews(lakeFolder(aws), namesOf(tables));
  const views = namesOf(tables).flatMap((name) => [`${name}_current`, `${name}_history`]);
  return byName(views, (view) => query(`SELECT ${shownBy(view).columns} FROM ${view} ORDER BY ALL`));
}

const shownBy = (name: string) => SHOWN.find(({ view }) => view === name);

export async function lakeShowsTheSameRows(tailrace: Upgraded, tables: SourceTable[]) {
  const views = await readViews(tailrace, tables);
  expect(views).toEqual(await byName(Object.keys(views), (view) => shownBy(view).rows));
}

export async function lakeIgnoresReplays(tailrace: Upgraded, tables: SourceTable[], waves = WAVES) {
  expect((await backfillAgain(tailrace)).json.parquet).toMatchObject({ records: 3, quarantined: 0 });
  for (const isInWave of Object.values(waves)) {
    await replay(tailrace, inputsOf('stored', tables).filter(isInWave));
    await lakeShowsTheSameRows(tailrace, tables);
  }
}

export async function lakeTakesChangesAndCompacts(tailrace: Upgraded, tables: SourceTable[]) {
  await tailrace.send(recordsOf(inputsOf('late', tables)));
  await tailrace.send(recordsOf(inputsOf('new', tables)));
  const views = await readViews(tailrace, tables);
  for (const table of tables) {
    const { name } = table;
    const [current, history] = [views[`${name}_current`], views[`${name}_history`]];
    const places = columnsOf(name)
      .split(', ')
      .map((column) => shownBy(`${name}_current`).columns.indexOf(column));
    expect(sorted(current.map((row) => places.map((place) => row[place]))), name).toEqual(finalRows(name));
    // A key change is two rows of the history.
    const moves = stepsOf(table).filter(({ before, after }) => before && after && before.id !== after.id);
    if (table.hasLog) expect(history, name).toHaveLength(stepsOf(table).length + moves.length);
  }

  const { json } = await invoke(tailraceProgram, 'compact', ...tailrace.sink, '--json');
  expect(json).toMatchObject({ failures: [], filesWritten: IN_LAKE.length });
  expect(await readViews(tailrace, tables)).toEqual(views);
}

export async function lakeQuarantineRedrives(tailrace: Upgraded) {
  const names = ['misfiltered', 'paused'];
  expect(await listed(tailrace)).toEqual([...names.map((name) => [name, 2]), UNREADABLE]);
  expect(await mendAndRedrive(tailrace)).toMatchObject({ redriven: 4, stillFailing: 1 });
  const query = await lakeViews(lakeFolder(tailrace.aws), names);
  const read = (name: string) => query(`SELECT id, a, b, c FROM ${name}_current ORDER BY id`);
  expect(await byName(names, read)).toEqual(await byName(names, finalRows));
  expect(await listed(tailrace)).toEqual([UNREADABLE]);
}

/** Row 3 came after the truncate, so it outranks what is loaded. Row 1 came before it, and the others never. */
export async function backfillFollowsTheTruncate(tailrace: Upgraded, source: string) {
  const database = await connect(source);
  onTestFinished(() => database.close());
  await database.query(sql`CREATE SCHEMA s`);
  await database.query(sql`CREATE TABLE s.truncated (id int PRIMARY KEY, a text, b int, c text)`);
  await database.query(sql`INSERT INTO s.truncated (id, a) SELECT unnest(ARRAY[1, 2, 3, 5]), 'loaded'`);
  await invoke(tailraceProgram, 'backfill', ...tailrace.places, `${source}#s.truncated`);
  await tailrace.send(recordsOf(inputsOf('stored', [named('truncated')])));

  const rows = tailrace.sink.includes('--lake')
    ? await (await lakeViews(lakeFolder(tailrace.aws)))('SELECT id, a FROM truncated_current ORDER BY id')
    : await select(tailrace, 'SELECT id, a FROM truncated ORDER BY id');
  expect(rows).toEqual([
    [1, 'loaded'],
    [2, 'loaded'],
    [3, 'after'],
    [5, 'loaded'],
  ]);
}

/** Each of the release's writes ends by reading this column, and an error there holds its batch. */
export async function sqlFencesOffTheRelease(tailrace: Upgraded, targets: string) {
  const releaseCheck = () => tailrace.aws.query(`SELECT truncated_to FROM ${targets}`);
  expect(await releaseCheck()).not.toEqual([]);
  await tailrace.send(recordsOf(inputsOf('new')));
  await expect(releaseCheck()).rejects.toThrow();
}

const ERASABLE = ['goldengate', 'masked', 'children', 'soft', 'numbered'].map(named);

/** Row 3 is erased from tables of each kind, and no old change brings it back or disturbs the others. */
export async function erasesARow(tailrace: Upgraded, isLake: boolean) {
  const tables = ERASABLE.filter((table) => !isLake || IN_LAKE.includes(table));
  const logs = tables.flatMap(({ name, hasLog }) => (hasLog ? `${name}_log` : []));
  async function rows(): Promise<Record<string, string[]>> {
    const query = isLake
      ? await lakeViews(lakeFolder(tailrace.aws), namesOf(tables))
      : (text: string) => select(tailrace, text);
    const names = isLake ? namesOf(tables).map((name) => `${name}_history`) : [...namesOf(tables), ...logs];
    return byName(names, async (name) =>
      (await query(`SELECT id, a FROM ${name}`)).map((row) => Object.values(row).join()).sort(),
    );
  }
  const isErased = (row: string) => ['3', keyOf('masked', 3)].includes(row.split(',')[0]);
  const before = Object.entries(await rows());
  expect(before.filter(([, own]) => !own.some(isErased))).toEqual([]);

  for (const { name } of tables) {
    const { json } = await invoke(
      tailraceProgram,
      'erase',
      '--table',
      name,
      '--key',
      '{"id":3}',
      '--yes',
      ...tailrace.places,
    );
    expect(json.problems).toEqual([]);
  }
  await replay(tailrace, inputsOf('stored', tables));
  expect(await rows()).toEqual(
    Object.fromEntries(before.map(([name, own]) => [name, own.filter((row) => !isErased(row))])),
  );
}
