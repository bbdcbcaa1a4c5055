import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { emptyTally } from '../../lib/mapping/map-routes.js';
import { verifySource } from '../../lib/operations/verify/verify.js';
import { routeEvents } from '../../lib/pipeline/routing.js';
import { sqlSink } from '../../lib/sinks/sql/sink.js';
import { connect } from '../../lib/sinks/sql/transports/connect.js';
import { tableSource } from '../../lib/sources/sql-table.js';
import { type Deployment, deploy, messageIn } from '../conformance/deployment.js';
import { lakeFolder, lakeViews } from '../conformance/lake-reader.js';
import { duckdb } from '../support/duckdb.js';
import { mappingsOf } from '../support/lake.js';
import { emptyAws } from '../support/rig.js';
import { type Engine, IS_MYSQL_ONLY } from '../support/servers.js';
import { byValue } from './by-value.js';
import { type Cell, FEEDS, type Feed, type FeedColumn, idIn, SOURCES, tableIn } from './feeds.js';
import { POSTGRES_SET_UP } from './postgres-types.js';
import type { Sample } from './spellings.js';

type Target = Engine | 'lake';
type Query = (sql: string) => Promise<any[]>;

export const SET_UP = { postgres: POSTGRES_SET_UP, mysql: "SET time_zone = '+00:00'" };

function literalOf(engine: Engine, { text, sql }: Sample): string {
  return sql ?? `'${(engine === 'mysql' ? text.replaceAll('\\', '\\\\') : text).replaceAll("'", "''")}'`;
}

export const tableSql = (table: string, columns: readonly Pick<FeedColumn, 'name' | 'type'>[]) =>
  `CREATE TABLE ${table} (id int PRIMARY KEY, ${columns.map(({ name, type }) => `${name} ${type.column}`)})`;

/** The oracle: the engine's own table, given each value's literal. */
export const oracleSql = (
  engine: Engine,
  table: string,
  cells: readonly Pick<Cell, 'id' | 'column' | 'sample'>[],
) =>
  cells.map(
    ({ id, column, sample }) =>
      `INSERT INTO ${table} (id, ${column.name}) VALUES (${id}, ${literalOf(engine, sample)})`,
  );

/** Each row's one value, as exactly as the engine can print it. */
async function valuesIn(
  engine: Engine,
  query: Query,
  table: string,
  columns: readonly Pick<FeedColumn, 'name' | 'type'>[],
) {
  const texts = columns.map(({ name, type }) => {
    if (engine === 'postgres') return `CAST(${name} AS text)`;
    return `HEX(${type.column === 'float' ? `CONCAT(CAST(${name} AS DOUBLE))` : `CONCAT(${name})`})`;
  });
  const rows = await query(`SELECT id, COALESCE(${texts}) AS value FROM ${table}`);
  return new Map<number, string>(rows.map(({ id, value }) => [Number(id), value]));
}

function refusalsOf({ kept }: Deployment) {
  const reasons = new Map(
    kept().map((entry) => [
      `${tableIn(messageIn(entry))} ${idIn(messageIn(entry))}`,
      entry.problems[0].reason,
    ]),
  );
  return (table: string, { id }: Cell) => reasons.get(`${table} ${id}`);
}

/** A target of the source's own type gets the source's value. */
export function ownTypesHold(engine: Engine) {
  const sources = SOURCES.filter((source) => source.engine === engine);

  it('from every producer, given the settings that a refusal names', async () => {
    const feeds = FEEDS.filter(({ source }) => source.engine === engine);
    const needy = ({ cells }: Feed) => cells.filter(({ column }) => column.needs);
    const ddl = feeds.flatMap((feed) => [
      tableSql(feed.table, feed.columns),
      tableSql(`${feed.table}_oracle`, feed.columns),
      ...oracleSql(engine, `${feed.table}_oracle`, feed.cells),
      ...(needy(feed).length ? [tableSql(`${feed.table}_unset`, feed.columns)] : []),
    ]);
    const deployment = await deploy(engine, [SET_UP[engine], ...ddl].join(';\n'), [
      { name: 'unset', source: '*_unset', sql: {} },
      ...feeds.map(({ table, columns }) => ({
        name: table,
        source: table,
        columns: Object.fromEntries(columns.flatMap(({ name, needs }) => (needs ? [[name, needs]] : []))),
        otherColumns: 'match',
        sql: {},
      })),
    ]);
    for (const feed of feeds) {
      const records = [...feed.records(feed.table), ...feed.records(`${feed.table}_unset`, needy(feed))];
      expect(await deployment.send(records), feed.table).toBeUndefined();
    }

    const refusalOf = refusalsOf(deployment);
    const faults: string[] = [];
    for (const feed of feeds) {
      const read = (suffix: string) =>
        valuesIn(engine, deployment.aws.query, feed.table + suffix, feed.columns);
      const [oracle, found] = [await read('_oracle'), await read('')];
      for (const cell of feed.cells) {
        if (found.get(cell.id) === oracle.get(cell.id)) continue;
        faults.push(
          `${cell.title}: ${refusalOf(feed.table, cell) ?? `${found.get(cell.id)} for ${oracle.get(cell.id)}`}`,
        );
      }

      const unset = needy(feed).length ? await read('_unset') : new Map();
      const refused = new Set<FeedColumn>();
      for (const cell of needy(feed)) {
        const reason = refusalOf(`${feed.table}_unset`, cell);
        const [setting] = Object.keys(cell.column.needs ?? {});
        if (reason?.split('; ').slice(1).join().includes(setting)) refused.add(cell.column);
        else if (unset.get(cell.id) !== oracle.get(cell.id))
          faults.push(`${cell.title}, without ${setting}: ${reason ?? unset.get(cell.id)}`);
      }
      for (const { column, title } of needy(feed))
        if (!refused.has(column)) faults.push(`${title}: needs no setting`);
    }
    expect(faults).toEqual([]);
  });

  it('from a backfill of its table, and verify agrees', async () => {
    const columns = sources.flatMap(({ types }) => types).map((type, place) => ({ name: `c${place}`, type }));
    const cells = columns
      .flatMap((column) => column.type.samples.map((sample) => ({ column, sample })))
      .map((cell, place) => ({ ...cell, id: place + 1 }));
    const { aws, url } = await emptyAws(engine);
    await aws.query(
      [
        SET_UP[engine],
        tableSql('original', columns),
        tableSql('copy', columns),
        ...oracleSql(engine, 'original', cells as any),
      ].join(';\n'),
    );
    const database = await connect(url);
    const mappings = mappingsOf({ source: 'original', parquet: undefined, sql: { table: 'copy' } });
    try {
      for await (const { events } of (await tableSource(database, 'original')).parts[0].read()) {
        const { rejected } = await sqlSink(database).write(
          routeEvents(events, mappings, 'sql', emptyTally()),
        );
        expect(
          rejected.map(
            ({ event, reason }) => `${cells[Number(event.image.id) - 1].sample.text}: ${reason.problem}`,
          ),
        ).toEqual([]);
      }
    } finally {
      await database.close();
    }
    expect(await valuesIn(engine, aws.query, 'copy', columns)).toEqual(
      await valuesIn(engine, aws.query, 'original', columns),
    );
    const observer = { onNotice() {}, onProgress() {} };
    const [report] = await verifySource({ source: `${url}#original`, wait: 0 }, url, mappings, observer);
    expect(report).toMatchObject({ rows: cells.length, unfit: 0, keys: [] });
  });
}

/** By source, and then by type: the cells of its row in docs/types.md. */
export function documentedTypes(): Map<string, Map<string, string[]>> {
  const sections = readFileSync('docs/types.md', 'utf8')
    .split(/^### From /m)
    .slice(1);
  return new Map(
    sections.map((section) => {
      const rows = (section.split(/^## /m)[0].match(/^\| `.*/gm) ?? []).map((row) =>
        row
          .split('|')
          .slice(1, -1)
          .map((cell) => cell.trim()),
      );
      const types = rows.flatMap(([names, ...cells]) =>
        Array.from(
          names.matchAll(/`(.*?)`/g),
          ([, name]) => [name, cells.map((cell) => cell.replaceAll('`', ''))] as const,
        ),
      );
      return [section.slice(0, section.indexOf('\n')), new Map(types)];
    }),
  );
}

const POSTGRES_NAMES = {
  'timestamp without time zone': 'timestamp',
  'timestamp with time zone': 'timestamptz',
  'time without time zone': 'time',
};

/** A created table's columns, with their types as the docs write them, and its rows. */
async function createdTable(target: Target, { aws }: Deployment, table: string) {
  if (target === 'lake') {
    const described = await duckdb(`DESCRIBE ${table}_current`);
    const types = new Map<string, string>(
      described.map(({ column_name, column_type }) => [column_name, column_type] as any),
    );
    const cells = [...types].map(([name, type]) => {
      const shown = {
        BLOB: `'\\x' || lower(hex(${name}))`,
        'BLOB[]': `to_json(list_transform(${name}, lambda each: '\\x' || lower(hex(each))))`,
      }[type];
      return `CAST(${shown ?? (/^STRUCT|\[\]$/.test(type) ? `to_json(${name})` : name)} AS text) AS ${name}`;
    });
    return { types, rows: await duckdb(`SELECT ${cells} FROM ${table}_current`) };
  }
  const described = await aws.query(
    target === 'postgres'
      ? `SELECT attname AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0`
      : `SELECT CONCAT(COLUMN_NAME) AS name, CAST(COLUMN_TYPE AS CHAR) AS type FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = '${table}'`,
  );
  // MariaDB gives an integer's display width.
  const types = new Map<string, string>(
    described.map(({ name, type }: any) => [
      name,
      POSTGRES_NAMES[type] ?? type.replace(/^(int|bigint)\(\d+\)/, '$1'),
    ]),
  );
  const cells = [...types].map(([name, type]) => {
    if (target === 'postgres')
      return `CAST(${type.endsWith('[]') ? `to_json(${name})` : name} AS text) AS ${name}`;
    return type === 'longblob'
      ? name
      : `CONCAT(${type === 'float' ? `CAST(${name} AS DOUBLE)` : name}) AS ${name}`;
  });
  return { types, rows: await aws.query(`SELECT ${cells} FROM ${table}`) };
}

/** Where a created column gives its value a form of its own. */
function expectedIn(
  type: string,
  { kept, sample }: Cell,
  found: unknown,
): [expected: unknown, found: unknown] {
  if (type === 'interval' || /^double/i.test(type))
    return type === 'interval' ? [sample.text, found] : [String(numberOf(kept)), String(numberOf(found))];
  if (/^(?:real|float)$/i.test(type))
    return [Math.fround(numberOf(kept)), Math.fround(numberOf(found))].map(String) as any;
  // JSON holds bytes in base64, and DuckDB prints those of a struct as escapes.
  const asBase64 = (text: string) =>
    text.replace(/"\\\\x([\da-f]*)"/g, (_, hex) => `"${Buffer.from(hex, 'hex').toString('base64')}"`);
  if (type === 'longtext' && Array.isArray(kept)) return [asBase64(JSON.stringify(kept)), found];
  if (!type.startsWith('STRUCT') || typeof found !== 'string') return [kept, found];
  const unescaped = (text: string) =>
    Buffer.from(
      text.replace(/\\x(..)/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
      'latin1',
    );
  return [
    kept,
    JSON.parse(found, (name, value) => (name === 'wkb' ? unescaped(value).toString('base64') : value)),
  ];
}

const numberOf = (value: unknown) => Number(String(value).replace(/^(-?)inf$/, '$1Infinity'));

/** `create` and the lake get a type that holds every value, or a clear refusal for the odd one. */
export function createdTypesHold(target: Target) {
  it('from every producer, in the types that the docs give', async () => {
    const sink = target === 'lake' ? { parquet: {} } : { sql: { create: true } };
    const deployment = await deploy(target, '', [{ name: 'all', source: '*', keyColumns: ['id'], ...sink }]);
    // MySQL 8 is slow to run, and what has no declared type is only text to it.
    const feeds = FEEDS.filter(({ isTyped }) => isTyped || !IS_MYSQL_ONLY);
    for (const feed of feeds)
      expect(await deployment.send(feed.records(feed.table)), feed.table).toBeUndefined();
    if (target === 'lake') await lakeViews(lakeFolder(deployment.aws));

    const refusalOf = refusalsOf(deployment);
    const documented = documentedTypes();
    const faults: string[] = [];
    for (const feed of feeds) {
      const { types, rows } = await createdTable(target, deployment, feed.table);
      const rowOf = new Map(rows.map((row: any) => [Number(row.id), row]));
      for (const cell of feed.cells) {
        const { column, sample, title } = cell;
        const reason = refusalOf(feed.table, cell);
        const isText = /text|varchar/i.test(types.get(column.name) ?? '') && !Array.isArray(cell.kept);
        if (
          column.spelling.isRefusedByCreate ||
          (feed.isTyped && !isText && sample.oddFor?.includes(target))
        ) {
          if (!RegExp(`^column "${column.name}": .+; (?:use a text|set)`).test(reason ?? ''))
            faults.push(`${title}: no clear refusal, but ${reason}`);
          continue;
        }
        const [expected, found] = expectedIn(
          types.get(column.name) ?? '',
          cell,
          rowOf.get(cell.id)?.[column.name],
        ).map(byValue);
        try {
          expect(found).toEqual(expected);
        } catch {
          faults.push(`${title}: ${reason ?? `${JSON.stringify(found)} for ${JSON.stringify(expected)}`}`);
        }
      }

      for (const { name, type, spelling } of feed.columns) {
        if (!feed.table.endsWith('_debezium') || spelling !== type.spellings[0]) continue;
        const created = types
          .get(name)
          ?.replace(/^STRUCT.*/, 'STRUCT')
          .replace('TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ');
        const told = documented.get(feed.source.name)?.get(type.name)?.[
          ['postgres', 'mysql', 'lake'].indexOf(target)
        ];
        if (told?.toLowerCase() !== created?.toLowerCase())
          faults.push(`docs: ${feed.source.name} ${type.name} is ${created}, not ${told}`);
      }
    }
    expect(faults).toEqual([]);
  });
}

export function matrixHolds(target: Target) {
  if (target !== 'lake')
    describe(`${target}: a column of the source's own type gets its value`, () => ownTypesHold(target));
  describe(`${target}: a created column holds the value`, () => createdTypesHold(target));
}
