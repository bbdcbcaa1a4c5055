import { expect, it } from 'vitest';
import { type Call, dynamoRecord } from '../../lib/testing/index.js';
import { type Backend, openRig } from '../support/rig.js';
import { textOfCall } from './sent-sql-text.js';

/** Reserved words, a space, a quote, a letter beyond ASCII, 38 digits and a binary key. */
const COLUMNS = {
  key: { type: 'binary' },
  order: { type: 'string' },
  'unit "price"': { from: 'price', type: 'decimal(38,5)' },
  größe: { type: 'int' },
  when: { type: 'timestamp' },
  doc: { type: 'json' },
};

const mapping = (source: string, sql: object, more = {}) => ({
  name: source,
  source,
  columns: COLUMNS,
  keyColumns: ['key'],
  ...more,
  sql: { create: true, ...sql },
});

const LOG = { operationColumn: 'operation', positionColumn: 'position', eventTimeColumn: 'time' };
const MAPPINGS = [
  mapping('replica', { table: 'awkward.select' }, { absent: 'unchanged' }),
  mapping('log', {
    table: 'awkward.select log',
    mode: 'log',
    ...LOG,
    historyView: 'awkward.select versions',
  }),
  mapping(
    'children',
    { table: 'awkward.select lines' },
    {
      explode: 'lines',
      columns: {
        key: COLUMNS.key,
        index: { from: 'item_index', type: 'int' },
        sku: { from: 'item', type: 'string' },
      },
      keyColumns: ['key', 'index'],
    },
  ),
];

const PRICE = '123456789012345678901234567890123.45678';
const ITEM = {
  order: "it's, \\ é",
  price: PRICE,
  größe: 1,
  when: '2024-03-01T12:00:00.123456Z',
  doc: { a: [1] },
};

function changes(table: string) {
  let sequence = 0;
  return (op: 'insert' | 'update' | 'delete', key: number, newImage?, oldImage?) => {
    const keys = { key: Uint8Array.of(0, key) };
    return dynamoRecord({
      table,
      op,
      keys,
      newImage,
      oldImage,
      sequence: ++sequence,
      time: 1_700_000_000 + sequence,
    });
  };
}

/** Records what the SQL handler sends while it really runs, so that a change to it shows in review. */
export function sentSql(backend: Backend, file: string) {
  it('sends the SQL of its snapshot', async () => {
    // On MySQL the default schema has a random name, which would change every key of the ledger.
    const rig = await openRig(backend, 'DROP SCHEMA IF EXISTS awkward; CREATE SCHEMA awkward', MAPPINGS);
    let calls: Call[] = [];
    rig.aws.faults = (call) => void (call.service === 'rds-data' && calls.push(call));
    const sections: string[] = [];
    const section =
      (isShown: (sql: string) => boolean) =>
      async (title: string, ...records) => {
        calls = [];
        await rig.send(records);
        const shown = calls.filter(({ input }) => isShown(String(input.sql)));
        sections.push(`-- ======== ${title} ========`, ...shown.map(textOfCall));
      };
    // A cold handler also reads the catalogue, in calls that overlap and so have no fixed order.
    const cold = section((sql) => /^(?:CREATE|ALTER|DROP|(?:INSERT INTO|UPDATE) tailrace)/.test(sql));
    const warm = section(() => true);

    const [replica, log, children] = [changes('replica'), changes('log'), changes('children')];
    await cold(
      'First use: the bookkeeping, and a replica',
      replica('insert', 1, ITEM),
      replica('insert', 2, ITEM),
    );
    await warm(
      'A warm replica: a whole row, a partial one and a delete',
      replica('insert', 3, { ...ITEM, order: null }),
      replica('update', 1, { größe: 2 }),
      replica('delete', 2),
    );
    await cold('A new log, with its view', log('insert', 1, ITEM));
    await warm('A warm log: an update with its old values', log('update', 1, { ...ITEM, größe: 2 }, ITEM));
    await cold(
      'A new child table',
      children('insert', 1, { lines: ['a', 'b'] }),
      children('insert', 2, { lines: ['c'] }),
    );
    await warm(
      'A warm child table: a list shrinks, and a parent goes',
      children('update', 1, { lines: ['z'] }),
      children('delete', 2),
    );

    const rows = (sql: string) => rig.rows(backend === 'mysql' ? sql.replaceAll('"', '`') : sql);
    const key = (last: number) => Buffer.of(0, last);
    expect(await rows('SELECT "key", "order", "größe" FROM awkward."select" ORDER BY 1')).toEqual([
      [key(1), ITEM.order, 2],
      [key(3), null, 1],
    ]);
    expect(await rows('SELECT * FROM awkward."select"')).toEqual([
      expect.arrayContaining([PRICE]),
      expect.arrayContaining([PRICE]),
    ]);
    expect(await rows('SELECT "operation", "größe" FROM awkward."select log" ORDER BY 2, 1')).toEqual([
      ['Added', 1],
      ['ModifiedOld', 1],
      ['ModifiedNew', 2],
    ]);
    expect(await rows('SELECT * FROM awkward."select lines"')).toEqual([[key(1), 0, 'z']]);

    await expect(`${sections.join('\n\n')}\n`).toMatchFileSnapshot(`sent-sql/${file}.sql`);
  });
}
