// A backfill and a stream fill one created table, in either order.
import { describe, expect, it, onTestFinished } from 'vitest';
import { decodeLoaded, loadedRecord } from '../../lib/decode/loaded.js';
import { emptyTally } from '../../lib/mapping/map-routes.js';
import { verifySource } from '../../lib/operations/verify/verify.js';
import { routeEvents } from '../../lib/pipeline/routing.js';
import { sqlSink } from '../../lib/sinks/sql/sink.js';
import { connect } from '../../lib/sinks/sql/transports/connect.js';
import { tableSource } from '../../lib/sources/sql-table.js';
import { kinesisRecord } from '../../lib/testing/index.js';
import { mappingsOf, testLake, write } from '../support/lake.js';
import { emptyAws } from '../support/rig.js';
import { ENGINES, type Engine, TARGETS } from '../support/servers.js';
import { byValue } from './by-value.js';
import { type Cell, FEEDS, type Feed } from './feeds.js';
import { oracleSql, SET_UP, tableSql } from './matrix.js';

type Target = (typeof TARGETS)[number];

/** Values that Debezium alters, and a backfill must not. */
const ALTERED = [
  ['timetz', '22:51:30.5-03:30'],
  ['timetz', '00:00:00+05:53:28'],
  ['varbit', '0011'],
  ['varbit', ''],
  ['varbit(10)', '0011'],
  ['interval', '-1 years -2 mons +3 days -04:05:06'],
  ['interval', '-1 days +00:00:06.5'],
  ['pg_lsn', '16/B374D848'],
];

/** Each value is in the source twice. The stream sends one row, and only the backfill has the other. */
const TWIN = 1000;

const feedOf = (engine: Engine, producer: string) =>
  FEEDS.find(({ table }) => table === `${engine === 'mysql' ? engine : 'postgresql'}_${producer}`) as Feed;

/** What the producer sends by default, and the target can hold. */
function cellsOf({ cells }: Feed, target: Target): Cell[] {
  const isDefault = ({ type, spelling }) =>
    spelling === type.spellings.find(({ producer }) => producer === spelling.producer);
  return cells
    .filter(({ column, sample }: any) => isDefault(column) && !sample.oddFor?.includes(target))
    .filter(({ column, wire }) => column.type.name !== 'bigint unsigned' || Number(wire) > 0)
    .map((cell, place) => ({ ...cell, id: place + 1 }) as Cell);
}

async function opened(url: string) {
  const database = await connect(url);
  onTestFinished(() => database.close());
  return database;
}

async function sourceOf(engine: Engine, cells: readonly Cell[]) {
  const { aws, url } = await emptyAws(engine);
  const twins = cells.map((cell) => ({ ...cell, id: cell.id + TWIN }));
  const columns = [...new Set(cells.map(({ column }) => column))];
  await aws.query(
    [
      SET_UP[engine],
      tableSql('original', columns),
      ...oracleSql(engine, 'original', [...cells, ...twins]),
    ].join(';\n'),
  );
  const events: any[] = [];
  for await (const page of (await tableSource(await opened(url), 'original')).parts[0].read())
    events.push(...page.events);
  return { url, events };
}

async function targetOf(target: Target, settings = {}) {
  const mapping = { source: 'original', keyColumns: ['id'], ...settings };
  if (target === 'lake') {
    const { sink, mappings, query } = testLake(mapping);
    const read = (name: string) => query(`SELECT id, CAST(${name} AS text) AS value FROM original_current`);
    return {
      sink,
      mappings,
      rows: (names: string[]) => read(`COALESCE(${names.map((name) => `CAST(${name} AS text)`)})`),
    };
  }
  const { aws, url } = await emptyAws(target);
  const textOf = (name: string) => (target === 'postgres' ? `CAST(${name} AS text)` : `HEX(CONCAT(${name}))`);
  async function rows(names: string[]) {
    const found = await aws.query(`SELECT id, COALESCE(${names.map(textOf)}) AS value FROM original`);
    const text = (value: any) =>
      target === 'mysql' && value ? Buffer.from(value, 'hex').toString('latin1') : value;
    return found.map(({ id, value }: any) => ({ id, value: text(value) }));
  }
  const mappings = mappingsOf({ ...mapping, parquet: undefined, sql: { create: true } });
  return { url, sink: sqlSink(await opened(url)), mappings, rows };
}

async function fill(
  engine: Engine,
  target: Target,
  feed: Feed,
  cells: Cell[],
  first: string,
  settings?: object,
) {
  const source = await sourceOf(engine, cells);
  const { url, sink, mappings, rows } = await targetOf(target, settings);
  // By way of quarantine's form, which must keep what the types say.
  const loaded = source.events.map((event, place) => (place % 2 ? decodeLoaded(loadedRecord(event)) : event));
  async function backfill() {
    const { rejected } = await sink.write(routeEvents(loaded, mappings, sink.name, emptyTally()));
    return rejected.map(({ reason }) => reason.problem);
  }
  const stream = async () =>
    (await write(sink, mappings, feed.records('original', cells))).rejected.map(({ reason }) => reason);
  const steps = first === 'backfill' ? [backfill, stream] : [stream, backfill];
  const faults = new Set([...(await steps[0]()), ...(await steps[1]())]);

  const names = [...new Set(cells.map(({ column }) => column.name))];
  const values = new Map((await rows(names)).map(({ id, value }: any) => [Number(id), value]));
  for (const { id, title, column } of cells) {
    const [streamed, read] = [values.get(id), values.get(id + TWIN)];
    // How a document's spaces and numbers are written is up to its printer.
    const isDocument = /json|hstore|point|linestring/.test(column.type.name);
    const form = (value: unknown) =>
      isDocument ? JSON.stringify(byValue(value)).replace(',"extensions":null', '') : value;
    if (streamed === undefined || form(streamed) !== form(read))
      faults.add(`${title} (${column.name}): ${read} from the backfill, ${streamed} from the stream`);
  }
  if (faults.size) expect.fail([...faults].join('\n'));
  if (!url) return;
  const observer = { onNotice() {}, onProgress() {} };
  const [report] = await verifySource({ source: `${source.url}#original`, wait: 0 }, url, mappings, observer);
  expect(report.keys).toEqual([]);
  expect(report).toMatchObject({ rows: 2 * cells.length, unfit: 0 });
}

describe.each(ENGINES.flatMap((engine) => TARGETS.map((target) => [engine, target] as const)))(
  'from %s to %s',
  (engine, target) => {
    it.each(['stream', 'backfill'])(
      'a backfill and Debezium give each value one form, the %s first',
      (first) => {
        const feed = feedOf(engine, 'debezium');
        // Debezium pads a varbit, sends an unknown type as bytes, and counts an interval's days as hours.
        const isAltered = ({ column: { type }, sample, title }: Cell) =>
          type.name === 'varbit(10)' ||
          (first === 'backfill' &&
            (title.includes('include.unknown.datatypes') ||
              (type.name === 'interval' && /day|mon|year/.test(sample.text))));
        return fill(
          engine,
          target,
          feed,
          cellsOf(feed, target).filter((cell) => !isAltered(cell)),
          first,
        );
      },
    );
  },
);

describe.each(TARGETS)('%s: a geometry of MySQL', (target) => {
  const isSpatial = ({ column }: Cell) => /^(?:point|geometry)$/.test(column.type.name);

  it.each(['stream', 'backfill'])('has one form from a backfill and Canal, the %s first', (first) => {
    const feed = feedOf('mysql', 'canal');
    return fill('mysql', target, feed, cellsOf(feed, target).filter(isSpatial), first);
  });
});

it.runIf(ENGINES.includes('postgres'))(
  "a column that is declared a string keeps the source's own text",
  () => {
    const feed = feedOf('postgres', 'dms');
    const isKept = ({ column }: Cell) => /^(?:varbit|point|tsquery|bit\(1\))/.test(column.type.name);
    const cells = cellsOf(feed, 'lake').filter(isKept);
    const columns = Object.fromEntries(cells.map(({ column }) => [column.name, { type: 'string' }]));
    return fill('postgres', 'lake', feed, cells, 'backfill', { columns, otherColumns: 'match' });
  },
);

describe.runIf(ENGINES.includes('postgres'))('a backfill from PostgreSQL', () => {
  async function backfill(ddl: string, settings: object) {
    const { aws, url } = await emptyAws('postgres');
    await aws.query(ddl);
    const database = await opened(url);
    const mappings = mappingsOf({
      source: 'original',
      parquet: undefined,
      sql: { table: 'copy' },
      ...settings,
    });
    for await (const { events } of (await tableSource(database, 'original')).parts[0].read())
      await sqlSink(database).write(routeEvents(events, mappings, 'sql', emptyTally()));
    return aws.query;
  }

  it("gives the source's own types what Debezium would alter", async () => {
    const columns = ALTERED.map(([type], place) => `c${place} ${type}`);
    const query = await backfill(
      `CREATE TABLE original (id int PRIMARY KEY, ${columns}, times timetz[]); CREATE TABLE copy (LIKE original INCLUDING ALL);
      INSERT INTO original VALUES (1, ${ALTERED.map(([, text]) => `'${text}'`)}, '{01:00+02}')`,
      {},
    );
    expect(await query('SELECT t::text FROM copy t')).toEqual(await query('SELECT t::text FROM original t'));
  });

  it.each(TARGETS)('keeps those values in the columns that it makes in %s', async (target) => {
    const { aws, url } = await emptyAws('postgres');
    const names = ALTERED.map((_, place) => `c${place}`);
    const rows = ALTERED.map(
      ([, text], place) => `INSERT INTO original (id, c${place}) VALUES (${place}, '${text}')`,
    );
    await aws.query(
      `CREATE TABLE original (id int PRIMARY KEY, ${ALTERED.map(([type], place) => `c${place} ${type}`)}); ${rows.join(';')}`,
    );
    const copy = await targetOf(target);
    for await (const { events } of (await tableSource(await opened(url), 'original')).parts[0].read())
      await copy.sink.write(routeEvents(events, copy.mappings, copy.sink.name, emptyTally()));
    const found = (await copy.rows(names)).toSorted((a: any, b: any) => Number(a.id) - Number(b.id));
    expect(found.map(({ value }: any) => value)).toEqual(ALTERED.map(([, text]) => text));
  });

  it("gives paths and filters Debezium's form, and arrays and the rest column every value", async () => {
    const query = await backfill(
      `CREATE TABLE original (id int PRIMARY KEY, place point, times timetz[], span interval);
      CREATE TABLE copy (id int PRIMARY KEY, x float8, times text[], rest jsonb);
      INSERT INTO original VALUES (1, '(1.5,2)', '{01:00+02,NULL}', '1 day'), (2, '(1,-2)', NULL, NULL)`,
      {
        where: 'place.y > 0',
        columns: { x: { from: 'place.x' } },
        otherColumns: 'match',
        restColumn: 'rest',
      },
    );
    expect(await query("SELECT x::text, times::text, rest->>'span' AS span FROM copy")).toEqual([
      { x: '1.5', times: '{01:00:00+02,NULL}', span: '1 day' },
    ]);
  });
});

it.each(TARGETS)('%s: agrees with a Debezium whose geometries have no extensions', (target) => {
  const feed = feedOf('mysql', 'debezium');
  const cells = cellsOf(feed, target).filter(({ column }) => column.type.name === 'linestring');
  const older = (record: any) => {
    const text = Buffer.from(record.kinesis.data, 'base64').toString();
    return kinesisRecord(text.replace(/,"extensions":null|,\{"field":"extensions","type":"map"\}/g, ''));
  };
  return fill(
    'mysql',
    target,
    { ...feed, records: (table) => feed.records(table, cells).map(older) },
    cells,
    'stream',
  );
});

it.runIf(ENGINES.includes('postgres'))('a mask gives a backfilled value what it gives a streamed one', () => {
  const feed = feedOf('postgres', 'debezium');
  const isMasked = ({ column }: Cell) => /^(?:timetz|circle)/.test(column.type.name);
  const cells = cellsOf(feed, 'lake').filter(isMasked);
  const mask = Object.fromEntries(
    cells.map(({ column }) => [column.name, { method: 'partial', keepLast: 3 }]),
  );
  return fill('postgres', 'lake', feed, cells, 'backfill', { mask });
});
