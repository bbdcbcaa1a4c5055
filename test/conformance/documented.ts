import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { initCommand } from '../../lib/cli/init.js';
import { Decimal } from '../../lib/event/decimal.js';
import { dynamoRecord, kinesisRecord } from '../../lib/testing/events.js';
import { eventsFile, invoke } from '../support/cli.js';
import { blocks } from '../support/docs.js';
import { duckdb, scratchFolder } from '../support/duckdb.js';
import { formats } from '../support/histories.js';
import { cellText, copyOfLake, deploy, type Target } from './deployment.js';

/** Some records, and what they must leave. A row is its cells' text, joined by bars. */
interface Story {
  readonly ddl?: string;
  readonly records: object[];
  /** By query. */
  readonly sql?: Record<string, unknown[]>;
  /** A prefix, some of its columns, and its current rows. */
  readonly lake?: [string, string[], unknown[]];
  readonly reasons?: unknown[];
}

let at = 0;
function item(table: string, keys: object, newImage?: object, oldImage?: object) {
  const op = !oldImage ? 'insert' : newImage ? 'update' : 'delete';
  return dynamoRecord({
    table,
    op,
    keys,
    newImage,
    oldImage,
    sequence: ++at,
    time: 1_700_000_000 + at,
  } as any);
}
const order = (id: string, newImage?: object, oldImage?: object) =>
  item('Orders', { id }, newImage, oldImage);
function shop(table: string, after: object, lsn = ++at, time = '2025-01-01') {
  const source = { connector: 'postgresql', db: 'd', schema: 'shop', table, lsn, ts_ms: Date.parse(time) };
  return kinesisRecord({ op: 'u', after, source });
}
const striim = (data: unknown[], before: unknown[]) =>
  kinesisRecord({
    metadata: { TableName: 'S.POSAUTHORIZATIONS', OperationName: 'UPDATE', SCN: `${++at}` },
    data,
    before,
  });

const ORDERS = [
  order('a', { status: 'PLACED' }),
  order('b', { status: 'PLACED' }),
  order('a', { status: 'PAID' }, { status: 'PLACED' }),
  order('b', undefined, { status: 'PLACED' }),
];
const SHOP = [
  item('Shop', { PK: 'CUSTOMER#1', SK: 'PROFILE' }, { name: 'Ann' }),
  item('Shop', { PK: 'CUSTOMER#1', SK: 'ORDER#2025-01-02#7' }, { total: 12 }),
  item('Shop', { PK: 'CUSTOMER#2', SK: 'PROFILE' }, { name: 'Bo' }),
];
// On MySQL a schema is a database, and outlasts the test's own.
const schema = (name: string) => `DROP SCHEMA IF EXISTS ${name}; CREATE SCHEMA ${name};`;
const ID = 'id varchar(20) PRIMARY KEY';
const token = (rest: string) => expect.stringMatching(RegExp(`^[\\da-f]{64}\\|${rest}$`));

/** By page, and the names of the block's mappings. */
const DOCUMENTED: Record<string, Story> = {
  'README.md orders': {
    records: ORDERS,
    sql: { 'SELECT id, status FROM orders': ['a|PAID'] },
    lake: ['orders', ['id', 'status'], ['a|PAID']],
  },
  'docs/expressions.md orders': {
    ddl: `CREATE TABLE orders (${ID}, gross decimal(12,2), city text, origin text)`,
    records: [
      order('a', { status: 'DRAFT', total: 5 }),
      order('b', { status: 'OPEN', total: 10, address: { city: 'Oslo' } }),
      order('c', { status: 'PAID', total: 1 }),
    ],
    sql: { 'SELECT * FROM orders': ['b|12.00|Oslo|Orders', 'c|1.20|unknown|Orders'] },
  },
  'docs/expressions.md renames': {
    records: [
      striim(['New', 'm1', ...Array(9).fill('1')], ['Old', 'm1', ...Array(9).fill(null)]),
      striim(['Same', 'm2', ...Array(9).fill('1')], [null, 'm2', ...Array(9).fill(null)]),
    ],
    sql: {
      "SELECT DISTINCT merchant, new_name FROM renames WHERE new_name <> 'Old'": ['m1|New', 'm2|NOT_UPDATED'],
    },
  },
  'docs/guarantees.md order-history': {
    records: ORDERS,
    sql: {
      'SELECT id, operation FROM orders_log': [
        'a|Added',
        'a|ModifiedNew',
        'a|ModifiedOld',
        'b|Added',
        'b|Removed',
      ],
      'SELECT id, status FROM order_versions WHERE is_current': ['a|PAID'],
    },
  },
  'docs/iceberg.md orders': {
    records: [order('a', { note: 'x' }), order('b', { price: new Decimal('1.5') })],
    lake: ['orders', ['id', 'note', 'price'], ['a|x|', 'b||1.50000']],
  },
  'docs/lake.md orders': {
    records: [
      order('a', { note: 'x' }),
      order('b', { price: new Decimal('1.5'), seenAt: 1_700_000_000_000 }),
    ],
    lake: [
      'orders',
      ['id', 'note', 'price', 'seen'],
      ['a|x||', expect.stringMatching(/^b\|\|1\.50000\|2023-11-14 22:13:20/)],
    ],
  },
  'docs/mappings.md orders': {
    ddl: `CREATE TABLE orders (${ID}, status text)`,
    records: ORDERS,
    sql: { 'SELECT * FROM orders': ['a|PAID'] },
  },
  'docs/mappings.md everything,customers': {
    ddl: `${schema('replica')} CREATE TABLE replica.items (${ID});
      CREATE TABLE replica.customers (${ID}, password_hash text)`,
    records: [
      shop('items_tmp', { id: 't' }),
      shop('items', { id: 'i' }),
      shop('customers', { id: 'c', password_hash: 'x' }),
    ],
    sql: { 'SELECT * FROM replica.items': ['i'], 'SELECT * FROM replica.customers': ['c|'] },
  },
  'docs/mappings.md everything,tickets': {
    ddl: `${schema('support')} CREATE TABLE support.tickets (email text, ${ID}, password_hash text, notes text)`,
    records: [shop('tickets', { id: 't', email: 'a@example.com', password_hash: 'x', notes: 'late' })],
    sql: { 'SELECT * FROM support.tickets': [token('t\\|\\|late')] },
  },
  'docs/mappings.md trades': {
    ddl: `CREATE TABLE trades (${ID}, city text, px decimal(38,5), seen timestamp NULL, status text, origin text,
      trade_date date, attributes json)`,
    records: [
      item('Trades', { Id: 'a' }, {}),
      item(
        'Trades',
        { Id: 'b' },
        {
          address: { city: 'Oslo' },
          Price: 2,
          seenAt: 1_700_000_000_000,
          tradeDate: '2025-01-02',
          desk: 'fx',
        },
      ),
    ],
    sql: {
      'SELECT id, city, px, status, origin, trade_date FROM trades': [
        'a|||NEW|Trades|',
        'b|Oslo|2.00000|NEW|Trades|2025-01-02',
      ],
      'SELECT seen, attributes FROM trades WHERE px > 0': [
        expect.stringMatching(/^2023-11-14 .*"desk": ?"fx"/),
      ],
    },
  },
  'docs/mappings.md customers,orders': {
    records: SHOP,
    sql: {
      'SELECT id, name FROM customers': ['1|Ann', '2|Bo'],
      'SELECT customer_id, day, id, total FROM orders': ['1|2025-01-02|7|12'],
    },
  },
  'docs/mappings.md order-lines': {
    ddl: 'CREATE TABLE order_lines (order_id varchar(9), line_no int, sku text, qty int, PRIMARY KEY (order_id, line_no))',
    records: [
      order('a', { lines: [] }),
      order('b', {
        lines: [
          { sku: 'x', qty: 1 },
          { sku: 'y', qty: 2 },
        ],
      }),
      order('b', { lines: [{ sku: 'y', qty: 3 }] }, {}),
    ],
    sql: { 'SELECT * FROM order_lines': ['b|0|y|3'] },
  },
  'docs/mappings.md customers': {
    ddl: `CREATE TABLE customers (${ID}, email text, ssn text, cards json)`,
    records: [
      item(
        'Customers',
        { id: 'a' },
        { email: 'a@example.com', password: 'x', ssn: '123-45-6789', cards: [{ number: '41111234' }] },
      ),
    ],
    sql: { 'SELECT email, ssn, cards FROM customers': [token('\\*{3}-\\*{2}-6789\\|.*"\\*{4}1234".*')] },
    lake: ['customers', ['email', 'password', 'ssn'], [token('\\|\\*{3}-\\*{2}-6789')]],
  },
  'docs/operations.md invoices-paused': {
    records: [shop('invoices', { id: 'a' })],
    sql: {},
    reasons: [expect.stringContaining('paused')],
  },
  'docs/operations.md shop': {
    ddl: `CREATE TABLE items (${ID}, v text)`,
    records: [
      shop('items', { id: 'a', v: 'old' }, 900),
      shop('items', { id: 'a', v: 'new' }, 5, '2025-03-02'),
    ],
    sql: { 'SELECT * FROM items': ['a|new'] },
  },
};

const lines = (rows: object[]) => rows.map((row) => Object.values(row).map(cellText).join('|')).sort();

async function play(
  target: Target,
  mappings: object[],
  { ddl = '', records, sql = {}, lake, reasons = [] }: Story,
) {
  const deployment = await deploy(target, ddl, mappings);
  deployment.aws.putSecret('tailrace/hash-key', 'sixteen bytes or more');
  for (const record of records) expect(await deployment.send([record])).toBeUndefined();
  expect(deployment.kept().flatMap(({ problems }) => problems.map(({ reason }) => reason))).toEqual(reasons);
  if (target !== 'lake') {
    for (const [query, rows] of Object.entries(sql))
      expect(lines(await deployment.aws.query(query)), query).toEqual(rows);
  } else if (lake) {
    const [prefix, columns, rows] = lake;
    expect(lines(await duckdb(await copyOfLake(deployment).select(prefix, 'current', columns)))).toEqual(
      rows,
    );
  }
}

/** Every mapping that the docs show, on records that arrive one at a time. */
export function documentedMappingsRun(targets: readonly Target[]) {
  for (const { page, code } of blocks('yaml')) {
    const mappings = [parse(code)].flat();
    const title = `${page} ${mappings.map(({ name }) => name)}`;
    for (const target of targets) {
      if (!mappings.some((mapping) => (target === 'lake' ? mapping.parquet : mapping.sql))) continue;
      it(`${target}: ${title}`, async () => {
        expect(
          DOCUMENTED[title]?.[target === 'lake' ? 'lake' : 'sql'],
          'its rows in DOCUMENTED',
        ).toBeDefined();
        await play(target, mappings, DOCUMENTED[title]);
      });
    }
  }
}

const [FIRST, SECOND] = [
  { id: 1, a: 'x', b: null, c: null },
  { id: 2, a: 'y', b: 5, c: 'z' },
];
const HISTORY = [
  { at: 1, after: FIRST },
  { at: 2, after: SECOND },
  { at: 3, before: SECOND, after: { ...SECOND, b: 6 } },
  { at: 4, before: FIRST },
];
const dms = (table: string, operation: string, parts: object) => {
  const type = 'data' in parts ? 'data' : 'control';
  const timestamp = new Date(++at * 1000 + 1.7e12).toISOString();
  return kinesisRecord({
    ...parts,
    metadata: { timestamp, 'record-type': type, operation, 'table-name': table },
  });
};
const FEEDS = Object.keys(formats).map((format) => ({ format, table: `${format.replaceAll(' ', '_')}_t` }));

/** A sample for each kind of mapping that `init` writes. */
const SAMPLE: Story = {
  records: [
    ...FEEDS.flatMap(({ format, table }) => HISTORY.map((change) => formats[format](change, { table }))),
    ...SHOP,
    item('Shop', { PK: 'CUSTOMER#1', SK: 'anything' }, { seen: 'y' }),
    item('Shop', { PK: 'CONFIG', SK: 'GLOBAL' }, { flag: 'on' }),
    item('Odd', { id: 'a' }, { line_1: 'p', mixed: 1 }),
    item('Odd', { id: 'b' }, { line1: 'q', mixed: 'one', [`long${'_name'.repeat(20)}`]: 'r' }),
    dms('twins', 'insert', { data: { id: 1, line_1: 'p' } }),
    dms('twins', 'insert', { data: { id: 2, line1: 'q' } }),
    dms('cases', 'insert', { data: { id: 1, name: 'p', 'Due Date': 'd' } }),
    dms('cases', 'insert', { data: { id: 2, Name: 'q' } }),
    dms('keyless', 'insert', { data: { n: 1 } }),
    dms('keyless', 'delete', { data: { n: 1 } }),
    dms('pairs', 'create-table', {
      control: { 'table-def': { columns: { a: {}, b: {}, v: {} }, 'primary-key': ['a', 'b'] } },
    }),
    dms('pairs', 'insert', { data: { a: 1, b: 1, v: 'old' } }),
    dms('pairs', 'update', { data: { a: 1, b: 1, v: 'new' } }),
  ],
  sql: {
    ...Object.fromEntries(FEEDS.map(({ table }) => [`SELECT id, a, b, c FROM ${table}`, ['2|y|6|z']])),
    'SELECT customer_id, name FROM customer_profile': ['1|Ann', '2|Bo'],
    'SELECT customer_id, order_date, order_id, total FROM customer_order': ['1|2025-01-02|7|12'],
    'SELECT customer_id, sk_id, seen FROM customer': ['1|anything|y'],
    'SELECT flag FROM config_global': ['on'],
    'SELECT id, line_1, line1, mixed FROM odd': ['a|p||1', 'b||q|one'],
    [`SELECT long${'_name'.repeat(10)}_n FROM odd`]: ['', 'r'],
    'SELECT line_1, line1 FROM twins': ['p|', '|q'],
    'SELECT name, name_2, due_date FROM cases': ['p||d', '|q|'],
    'SELECT n, operation FROM keyless': ['1|Added', '1|Removed'],
    'SELECT a, b, v FROM pairs': ['1|1|new'],
  },
};

/** What `init` writes, with its schema, without it, and with its suggestions taken up. */
export function startersRun(targets: readonly Exclude<Target, 'lake'>[]) {
  for (const target of targets) {
    it.each(['with its schema', 'alone', 'with its columns uncommented'])(
      `${target}: init's mappings, %s`,
      async (how) => {
        const engine = target === 'mysql' ? 'mysql' : 'postgres';
        const options = ['--out', scratchFolder(), '--engine', engine, '--json'];
        const { files } = (await invoke(initCommand, eventsFile(SAMPLE.records), ...options)).json;
        const [text, ddl] = [files.mappings, files.schema].map((file) => readFileSync(file, 'utf8'));
        const edited = how.endsWith('uncommented') ? text.replace(/^ {2}# (?=columns:| {2})/gm, '  ') : text;
        await play(target, parse(edited), { ...SAMPLE, ddl: how === 'with its schema' ? ddl : '' });
      },
    );
  }
}
