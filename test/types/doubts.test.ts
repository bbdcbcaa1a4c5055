import { expect, it } from 'vitest';
import { kinesisRecord } from '../../lib/testing/index.js';
import { copyOfLake, deploy, type Target } from '../conformance/deployment.js';
import { duckdb } from '../support/duckdb.js';

/** Messages that leave something open, and the rows that they must come to. */
interface Case {
  /** The table's columns after `id`. Each is text unless it has a type. */
  readonly columns: string[];
  readonly mapping?: object;
  /** A batch each. `@` stands for the table's name. */
  readonly messages: unknown[];
  readonly rows: (string | null)[][];
  /** Of the one record that is quarantined. */
  readonly reason?: RegExp;
  /** It depends on the table's own columns, which the lake does not have. */
  readonly needsTable?: boolean;
}

const TIME = 1_790_000_000;
const maxwell = (at: number, type: string, data: object, old?: object) => ({
  ...{ database: 'd', table: '@', type, ts: TIME + at, position: `bin.1:${at}` },
  ...{ data, old },
});
const canal = (at: number, type: string, mysqlType: object, row: object, more = {}) => ({
  ...{ database: 'd', table: '@', type, isDdl: false, es: (TIME + at) * 1000, pkNames: ['id'] },
  ...{ mysqlType: { id: 'int', ...mysqlType }, data: [{ id: '1', ...row }], ...more },
});
const striim = (at: number, OperationName: string, data: unknown[], more = {}) => ({
  metadata: { TableName: 'd.@', OperationName, TimeStamp: (TIME + at) * 1000, SCN: `${at}` },
  ...{ data, ...more },
});
const dms = (at: number, operation: string, data: object) => ({
  data,
  metadata: { timestamp: `2026-01-01T00:00:0${at}Z`, 'record-type': 'data', operation, 'table-name': '@' },
});
const fieldsOf = (declared: object) => Object.entries(declared).map(([field, type]) => ({ field, ...type }));
const schemaOf = (declared: object) => ({
  type: 'struct',
  fields: ['before', 'after'].map((field) => ({
    field,
    type: 'struct',
    fields: fieldsOf({ id: { type: 'int32' }, ...declared }),
  })),
});
const debezium = (declared: object, row: object) => ({
  schema: schemaOf(declared),
  payload: { op: 'c', after: { id: 1, ...row }, source: { db: 'd', table: '@', lsn: 1, ts_ms: TIME * 1000 } },
});
const goldenGate = (at: number, op_type: string, declared: object, before: object | null, after: object) => ({
  schema: schemaOf(declared),
  payload: { table: 'd.@', op_type, op_ts: `2026-01-01 00:00:0${at}`, pos: `${at}`, before, after },
});

const TEXT = { type: 'string' };
const AB = { a: TEXT, b: TEXT };
const BITS = { type: 'bytes', name: 'io.debezium.data.Bits', parameters: { length: '8' } };
const DOCUMENT = { type: 'string', name: 'io.debezium.data.Json' };
const FIRST = maxwell(1, 'insert', { id: 1, a: 'a', b: 'b' });
const DEEP = JSON.parse(`${'['.repeat(70)}${']'.repeat(70)}`);
const POSITIONAL = { sourceColumns: ['id', 'a', 'b'] };
const striimUpdate = (data: unknown[], more: object, rest: Partial<Case>): Case => ({
  columns: ['a', 'b'],
  mapping: POSITIONAL,
  messages: [striim(1, 'INSERT', [1, 'a', 'b']), striim(2, 'UPDATE', data, more)],
  rows: [],
  ...rest,
});
const textIn = (...messages: unknown[]): Case => ({ columns: ['a', 'b'], messages, rows: [['1', 'a', 'b']] });
const cloudEvent = (lsn: number, op: string, data: unknown) => ({
  ...{
    specversion: '1.0',
    type: 'io.debezium.connector.postgresql.DataChangeEvent',
    source: '/debezium/postgresql/s',
  },
  ...{ iodebeziumop: op, iodebeziumtable: '@', iodebeziumtsms: `${TIME}000`, iodebeziumlsn: `${lsn}`, data },
});

const CASES: Record<string, Case> = {
  'a minimal update that comes before its insert': {
    columns: ['a', 'b'],
    messages: [maxwell(2, 'update', { id: 1, a: 'a2' }), FIRST],
    rows: [['1', 'a2', 'b']],
  },
  'a minimal update to null': {
    columns: ['a', 'b'],
    messages: [FIRST, maxwell(2, 'update', { id: 1, a: null })],
    rows: [['1', null, 'b']],
  },
  'a minimal update of the key': {
    columns: ['a', 'b'],
    mapping: { where: "b = 'b'" },
    messages: [FIRST, maxwell(2, 'update', { id: 2 }, { id: 1 })],
    rows: [['2', 'a', 'b']],
  },
  'an update without its large columns, and then one that leaves out a null': {
    columns: ['a', 'b'],
    messages: [
      FIRST,
      maxwell(2, 'update', { id: 1, a: 'a2' }, { a: 'a' }),
      maxwell(3, 'update', { id: 1 }, { a: 'a2' }),
    ],
    rows: [['1', null, 'b']],
  },
  'a row that enters a filter, from a producer that leaves out nulls': {
    columns: ['a', 'b', 'gone'],
    mapping: { where: 'gone IS NULL' },
    messages: [
      FIRST,
      maxwell(2, 'insert', { id: 2, a: 'x', gone: 'y' }),
      maxwell(3, 'update', { id: 2, a: 'x' }, { gone: 'y' }),
    ],
    rows: [
      ['1', 'a', 'b', null],
      ['2', 'x', null, null],
    ],
  },
  "Canal's update without its large columns": {
    columns: ['a', 'b'],
    messages: [
      canal(1, 'INSERT', { a: 'text', b: 'text' }, { a: 'a', b: 'b' }),
      canal(2, 'UPDATE', { a: 'text' }, { a: 'a2' }, { old: [{ a: 'a' }] }),
    ],
    rows: [['1', 'a2', 'b']],
  },

  'a positional null that nothing explains': striimUpdate(
    [1, 'a2', null],
    { before: [1, null, null] },
    { rows: [['1', 'a', 'b']], reason: /column "b".*; set absent/ },
  ),
  'a positional null under absent: unchanged': striimUpdate(
    [1, 'a2', null],
    {},
    { mapping: { ...POSITIONAL, absent: 'unchanged' }, rows: [['1', 'a2', 'b']] },
  ),
  'a positional null under absent: null': striimUpdate(
    [1, 'a2', null],
    {},
    { mapping: { ...POSITIONAL, absent: null }, rows: [['1', 'a2', null]] },
  ),
  'a positional null with an old value, and one without': striimUpdate(
    [1, null, null],
    { before: [1, 'a', null] },
    { rows: [['1', null, 'b']] },
  ),
  'a positional null that the bitmap has, and one that it lacks': striimUpdate(
    [1, null, null],
    { dataPresenceBitMap: 'Aw==' },
    { rows: [['1', null, 'b']] },
  ),
  "GoldenGate's flags for missing columns": {
    columns: ['a', 'b'],
    messages: [
      goldenGate(1, 'I', AB, null, { id: 1, a: 'a', b: 'b' }),
      goldenGate(2, 'U', { ...AB, b_isMissing: { type: 'boolean' } }, null, {
        id: 1,
        a: null,
        a_isMissing: false,
        b: null,
        b_isMissing: true,
      }),
    ],
    rows: [['1', null, 'b']],
  },
  "GoldenGate's struct without those flags": {
    columns: ['a', 'b'],
    messages: [
      goldenGate(1, 'I', AB, null, { id: 1, a: 'a', b: 'b' }),
      goldenGate(2, 'U', AB, { id: 1, a: 'a', b: null }, { id: 1, a: 'a2', b: null }),
    ],
    rows: [['1', 'a2', 'b']],
  },

  'a column named like the old value of another': {
    columns: ['code', 'BI_code'],
    messages: [
      dms(1, 'insert', { id: 1, code: 'a', BI_code: 'b' }),
      dms(2, 'update', { id: 2, BI_id: 1, code: 'a', BI_code: 'b2' }),
    ],
    rows: [['2', 'a', 'b2']],
  },
  'columns that differ in underscores, a batch apart': {
    columns: ['line_1', 'line1'],
    messages: [
      maxwell(1, 'insert', { id: 1, line_1: 'p' }),
      maxwell(2, 'insert', { id: 2, line_1: null, line1: 'q' }),
      maxwell(3, 'update', { id: 1, line1: null }),
    ],
    rows: [
      ['1', 'p', null],
      ['2', null, 'q'],
    ],
  },

  'unreadable columns that are left out': {
    columns: ['a'],
    mapping: { columns: { id: null, a: null } },
    messages: [
      debezium({ a: TEXT, b: DOCUMENT }, { a: 'a', b: '{' }),
      canal(2, 'INSERT', { a: 'text', e: "enum('x')" }, { id: '2', a: 'a', e: '9' }),
      maxwell(3, 'insert', { id: 3, a: 'a', b: DEEP }),
    ],
    rows: [
      ['1', 'a'],
      ['2', 'a'],
      ['3', 'a'],
    ],
  },
  'an unreadable column that is written': {
    columns: ['a'],
    messages: [maxwell(1, 'insert', { id: 1, a: DEEP })],
    rows: [],
    reason: /column "a": the value nests deeper/,
  },
  'an unreadable column that the filter reads': {
    columns: ['a'],
    mapping: { exclude: ['b'], where: 'b IS NOT NULL' },
    messages: [debezium({ a: TEXT, b: DOCUMENT }, { a: 'a', b: '{' })],
    rows: [],
    reason: /column "b": the text is not valid JSON/,
  },

  'bits as a number, a flag and an operand': {
    columns: ['n int', 'next numeric', 'flag boolean'],
    mapping: {
      where: 'v = 6',
      columns: {
        id: null,
        n: { from: 'v', type: 'int' },
        next: { expr: 'v + 1' },
        flag: { type: 'boolean' },
      },
    },
    messages: [debezium({ v: BITS, flag: BITS }, { v: 'Bg==', flag: 'AQ==' })],
    rows: [['1', '6', '7', 'true']],
  },
  'bits of any length as a number, as JSON, and in hex': {
    columns: ['n int', 'doc jsonb', 'mask bit(8)'],
    mapping: { columns: { mask: { encoding: 'hex' } }, otherColumns: 'match' },
    messages: [
      debezium(
        { n: { ...BITS, parameters: { length: '2147483647' } }, doc: BITS },
        { n: 'Bg==', doc: 'gA==' },
      ),
      dms(2, 'insert', { id: 2, mask: '10' }),
    ],
    rows: [
      ['1', '6', '"10000000"', null],
      ['2', null, null, '00010000'],
    ],
    needsTable: true,
  },
  'a filter on a date after 9999': {
    columns: ['a'],
    mapping: { exclude: ['day'], where: "day > '2020-01-01'" },
    messages: [
      debezium(
        { a: TEXT, day: { type: 'int32', name: 'io.debezium.time.Date' } },
        { a: 'a', day: 6_667_000 },
      ),
    ],
    rows: [],
    reason: /after the year 9999/,
  },
  'bits that the mapping declares': {
    columns: ['v int'],
    mapping: { columns: { id: null, v: { type: 'bit(16)' } } },
    messages: [debezium({}, { v: 'AQI=' }).payload],
    rows: [['1', '513']],
    needsTable: true,
  },
  "a filter on an enum's label, given only its number": {
    columns: ['a'],
    mapping: { exclude: ['e'], where: "e = 'paid'" },
    messages: [canal(1, 'INSERT', { a: 'text', e: 'enum' }, { a: 'a', e: '2' })],
    rows: [],
    reason: /content-compatible=true/,
  },
  "an enum's number that the mapping asks for": {
    columns: ['e'],
    mapping: { columns: { id: null, e: { type: 'string' } } },
    messages: [canal(1, 'INSERT', { e: 'enum' }, { e: '2' })],
    rows: [['1', '2']],
  },
  "other engines' geometry and durations": {
    columns: ['p point', 'ring polygon', 'span interval'],
    messages: [
      maxwell(1, 'insert', {
        id: 1,
        p: 'POINT (1 2)',
        ring: 'POLYGON ((0 0, 1 1, 2 0, 0 0))',
        span: '-838:59:59',
      }),
      maxwell(2, 'insert', { id: 2, p: 'LINESTRING (1 2, 3 4)' }),
    ],
    rows: [['1', '(1,2)', '((0,0),(1,1),(2,0))', '-838:59:59']],
    reason: /column "p": the geometry does not have the column's shape/,
    needsTable: true,
  },

  "TiCDC's claim check, and its delete of a large row": {
    ...textIn(
      canal(1, 'INSERT', { a: 'text', b: 'text' }, { a: 'a', b: 'b' }),
      canal(2, 'INSERT', { a: 'text' }, { id: '2', a: 'a' }),
      canal(3, 'UPDATE', {}, {}, { old: [{ id: '1' }], _tidb: { claimCheckLocation: 's3://large/1.json' } }),
      canal(4, 'DELETE', {}, { id: '2' }, { _tidb: { onlyHandleKey: true } }),
    ),
    reason: /too large; raise/,
  },
  'CloudEvents out of order, with and without a schema': textIn(
    cloudEvent(2, 'u', { schema: schemaOf(AB), payload: { before: null, after: { id: 1, a: 'a', b: 'b' } } }),
    cloudEvent(1, 'c', { before: null, after: { id: 1, a: 'old', b: 'old' } }),
  ),
  'another format in a CloudEvent': textIn({ specversion: '1.0', type: 'row', source: '/d', data: FIRST }),
  'a message encoded twice': textIn(JSON.stringify(FIRST)),
  'a message as the text of an envelope': textIn({ schema: TEXT, payload: JSON.stringify(FIRST) }),
  'an envelope encoded twice': textIn(JSON.stringify(debezium(AB, { a: 'a', b: 'b' }))),
  'DMS in an envelope': textIn({ schema: null, payload: dms(1, 'insert', { id: 1, a: 'a', b: 'b' }) }),
  'Canal in an envelope': textIn({
    schema: { type: 'map' },
    payload: canal(1, 'INSERT', {}, { a: 'a', b: 'b' }),
  }),
};

/** All the cases share their batches, each in a table of its own. */
it.each<Target>(['embedded', 'lake'])(
  '%s: settles what a message leaves open, or names the setting that would',
  async (target) => {
    const cases = Object.entries(CASES)
      .filter(([, { needsTable }]) => target !== 'lake' || !needsTable)
      .map(([title, each], place) => ({ ...each, title, table: `case${place}` }));

    const columnSql = (column: string) => (column.includes(' ') ? column : `"${column}" text`);
    const deployment = await deploy(
      target,
      cases
        .map(({ table, columns }) => `CREATE TABLE ${table} (id int PRIMARY KEY, ${columns.map(columnSql)})`)
        .join(';'),
      cases.map(({ table, mapping }) => ({
        name: table,
        source: table,
        keyColumns: ['id'],
        ...mapping,
        [target === 'lake' ? 'parquet' : 'sql']: {},
      })),
    );
    for (let turn = 0; cases.some(({ messages }) => turn < messages.length); turn++) {
      const texts = cases.flatMap(
        ({ table, messages }) => JSON.stringify(messages[turn])?.replaceAll('@', table) ?? [],
      );
      expect(await deployment.send(texts.map((text) => kinesisRecord(text)))).toBeUndefined();
    }
    await deployment.retryWaiting();

    const lake = target === 'lake' && copyOfLake(deployment);
    for (const { title, table, columns, rows, reason } of cases) {
      const names = ['id', ...columns.map((column) => column.split(' ')[0])];
      const found = lake
        ? await duckdb(`${await lake.select(table, 'current', names)} ORDER BY 1`)
        : await deployment.aws.query(
            `SELECT ${names.map((name) => `CAST("${name}" AS text)`)} FROM ${table} ORDER BY 1`,
          );
      const reasons = deployment
        .kept()
        .filter(({ record }) => RegExp(`${table}\\b`).test(atob(record.kinesis.data)))
        .map(({ problems }) => problems[0].reason);
      expect
        .soft({ rows: found.map(Object.values), reasons }, title)
        .toEqual({ rows, reasons: reason ? [expect.stringMatching(reason)] : [] });
    }
  },
);
