import { isDeepStrictEqual } from 'node:util';
import { duckdb } from '../../support/duckdb.js';
import {
  cellText,
  copyOfLake,
  type Deployment,
  deploy,
  type Kept,
  messageIn,
  type Target,
} from '../deployment.js';
import { isSnapshot, type Row, type Snapshot, type Story, type TableName, tablesDdl } from './history.js';
import type { Producer } from './producers.js';

interface TargetTable {
  readonly name: string;
  readonly source: TableName;
  /** The source row's key comes first. */
  readonly columns: string[];
  readonly settings?: object;
  /** What one source row gives it. */
  rowsOf(row: Row): Row[];
}

const CUSTOMER = ['id', 'email', 'region', 'note'];

const TABLES: TargetTable[] = [
  { name: 'customers', source: 'customers', columns: CUSTOMER, rowsOf: (row) => [row] },
  { name: 'orders', source: 'orders', columns: ['id', 'customer_id', 'status'], rowsOf: (row) => [row] },
  {
    name: 'eu_customers',
    source: 'customers',
    columns: CUSTOMER,
    settings: { where: "region = 'EU'" },
    rowsOf: (row) => (row.region === 'EU' ? [row] : []),
  },
  {
    name: 'order_items',
    source: 'orders',
    columns: ['order_id', 'item_no', 'sku', 'qty'],
    settings: {
      explode: { from: 'items', as: 'item', index: 'item_no' },
      columns: { order_id: 'id', item_no: 'item_no', sku: 'item.sku', qty: 'item.qty' },
      keyColumns: ['order_id', 'item_no'],
    },
    rowsOf: ({ id, items }) =>
      JSON.parse(items ?? '[]').map((item, item_no) => ({ order_id: id, item_no, ...item })),
  },
];

/** The source's tables with their constraints, a filtered copy, and a list as a child table. */
export function deployReplica(target: Target, { cascades = false }) {
  const ddl = `${tablesDdl('', cascades ? 'ON UPDATE CASCADE' : '')};
    CREATE TABLE eu_customers (id int PRIMARY KEY, email varchar(40) UNIQUE, region varchar(2), note varchar(40));
    CREATE TABLE order_items (order_id int, item_no int, sku varchar(40), qty int,
      PRIMARY KEY (order_id, item_no), FOREIGN KEY (order_id) REFERENCES orders (id))`;
  const mappings = TABLES.map(({ name, source, settings }) => ({
    name,
    source,
    ...(target === 'lake' ? { keyColumns: ['id'], parquet: { prefix: name } } : { sql: { table: name } }),
    ...settings,
  }));
  return deploy(target, ddl, mappings);
}

/** Every key that the row with this key may have had. */
function keysOfRow({ steps }: Story, source: TableName, id: number) {
  const keys = new Set([id]);
  for (const { table, before, after } of steps
    .flatMap((step) => (isSnapshot(step) ? [] : step.changes))
    .reverse()) {
    if (table === source && before && keys.has(after?.id)) keys.add(before.id);
  }
  return keys;
}

/** A few lines on the last things that happened to these keys. */
function lastChanges({ steps }: Story, source: TableName, keys: Set<number>) {
  const placeOf = ({ file }: { file?: string }, position: number, time: number) =>
    `${file ?? 'LSN'}:${position} ${new Date(time).toISOString().slice(14, 23)}`;
  const show = (row?: Row) => (row ? Object.values(row).map(String).join(' ') : '-');
  const lines = steps.flatMap((step) =>
    isSnapshot(step)
      ? step.tables[source]
          .filter(({ id }) => keys.has(id))
          .map((row) => `${placeOf(step, step.position, step.time)} snapshot: ${show(row)}`)
      : step.changes
          .filter(
            ({ table, before, after }) => table === source && (keys.has(before?.id) || keys.has(after?.id)),
          )
          .map(
            ({ position, row, time, before, after }) =>
              `${placeOf(step, position, time)} tx ${step.id} row ${row}: ${show(before)} => ${show(after)}`,
          ),
  );
  return lines.slice(-6);
}

/** Only producers of partial images are excused, so only their two envelopes are read. */
function isAbout(kept: Kept, source: TableName, keys: Set<number>) {
  const { table, metadata, before, after, data } = messageIn(kept);
  return (
    (table ?? metadata.TableName) === `shop.${source}` &&
    [before, after, data].some((row) => keys.has(row?.id))
  );
}

/** The mappings in which a record may rightly be quarantined, because its image lacks what they need. */
function excusedMappings({ partial }: Producer, isInOrder: boolean) {
  if (!partial) return [];
  // The values that a key change leaves out are gone if it arrives after its old key was used again.
  return partial === 'all' && !isInOrder ? TABLES.map(({ name }) => name) : ['eu_customers'];
}

const textRows = (rows: Row[], columns: string[]) =>
  rows.map((row) => JSON.stringify(columns.map((name) => cellText(row[name])))).sort();

const expectedRows = ({ source, rowsOf }: TargetTable, { tables }: Snapshot) =>
  tables[source].flatMap(rowsOf);

/** A paragraph for each row that differs from the source, and a line for each reason that should not be in quarantine. */
export async function faultsIn(
  target: Target,
  deployment: Deployment,
  story: Story,
  producer: Producer,
  isInOrder: boolean,
) {
  const kept = deployment.kept();
  const excused = excusedMappings(producer, isInOrder);
  const faults = new Set<string>();

  async function compare(read: (table: TargetTable) => Promise<Row[]>) {
    for (const table of TABLES) {
      const { name, source, columns } = table;
      const both = [await read(table), expectedRows(table, story.end)];
      const idOf = (row: Row) => Number(row[columns[0]]);
      for (const id of new Set(both.flat().map(idOf))) {
        const [found, expected] = both.map((rows) =>
          textRows(
            rows.filter((row) => idOf(row) === id),
            columns,
          ),
        );
        if (isDeepStrictEqual(found, expected)) continue;
        const keys = keysOfRow(story, source, id);
        const isKept = (each: Kept) =>
          each.problems.some(({ mapping = name }) => mapping === name) && isAbout(each, source, keys);
        if (excused.includes(name) && kept.some(isKept)) continue;
        const heading = `${name} ${id} is ${found.join() || 'missing'}, and should be ${expected.join() || 'gone'}`;
        faults.add([heading, ...lastChanges(story, source, keys)].join('\n    '));
      }
    }
  }

  for (const { mapping = '', reason, waiting } of kept.flatMap(({ problems }) => problems)) {
    if (!excused.includes(mapping))
      faults.add(`${mapping} has a record ${waiting ? 'waiting' : 'in quarantine'}: ${reason}`);
  }
  if (target === 'lake') {
    const lake = copyOfLake(deployment);
    const read = async ({ name, columns }: TargetTable) =>
      duckdb(await lake.select(name, 'current', columns));
    await compare(read);
    if (!isInOrder) await lake.compact().then(() => compare(read));
  } else {
    await compare(({ name }) => deployment.aws.query(`SELECT * FROM ${name}`));
  }
  return [...faults];
}
