import type { Shape } from '../tables.js';

// What a careful person would write for one known stream: no guard, no transaction, no checks.
export const spec: Shape & { format: string; mode: string; engine: string } = JSON.parse(
  process.env.PEER_SPEC ?? '{}',
);

export interface Change {
  table: string;
  op: 'insert' | 'update' | 'delete';
  row: Record<string, any>;
}

function fromItem(item) {
  const row = {};
  for (const name in item) {
    const value = item[name];
    row[name] = value.S ?? value.N ?? value.BOOL ?? (value.B ? Buffer.from(value.B, 'base64') : null);
  }
  return row;
}

const OPS = { c: 'insert', i: 'insert', u: 'update', m: 'update', d: 'delete', r: 'delete' };
const change = (table, op: string, row): Change => ({ table, op: OPS[op[0].toLowerCase()], row });
const unqualified = (name: string) => name.slice(name.indexOf('.') + 1);

const MESSAGES = {
  'dynamodb on kinesis': (m) =>
    change(m.tableName, m.eventName, fromItem(m.dynamodb.NewImage ?? m.dynamodb.Keys)),
  debezium: (m) => change(m.source.table, m.op, m.after ?? m.before),
  dms: (m) => change(m.metadata['table-name'], m.metadata.operation, m.data),
  maxwell: (m) => change(m.table, m.type, m.data),
  canal: (m) => change(m.table, m.type, m.data[0]),
  goldengate: (m) => change(unqualified(m.table), m.op_type, m.after ?? m.before),
  striim: (m) => change(unqualified(m.metadata.TableName), m.metadata.OperationName, m.data),
};

export function changesOf({ Records }): Change[] {
  return Records.map(({ kinesis, dynamodb, eventName, eventSourceARN }) =>
    kinesis
      ? MESSAGES[spec.format](JSON.parse(Buffer.from(kinesis.data, 'base64').toString()))
      : change(eventSourceARN.split('/')[1], eventName, fromItem(dynamodb.NewImage ?? dynamodb.Keys)),
  );
}

/** For each table, the last change of each key. */
export function lastChanges(event) {
  const tables = new Map<string, Map<string, Change>>();
  for (const each of changesOf(event)) {
    if (!tables.has(each.table)) tables.set(each.table, new Map());
    tables.get(each.table)?.set(spec.key.map((name) => each.row[name]).join(), each);
  }
  return Array.from(tables, ([table, last]) => ({
    table,
    puts: [...last.values()].filter(({ op }) => op !== 'delete').map(({ row }) => row),
    deletes: [...last.values()].filter(({ op }) => op === 'delete').map(({ row }) => row),
  }));
}

/** As many rows as keep a statement within the Data API's 64 KB of SQL and 4 MiB of request. */
export function* statementsOf<T>(rows: T[], width = spec.columns.length) {
  const size = Math.min(Math.floor(8100 / width), Math.floor(3_000_000 / (spec.padding ?? 1)));
  for (let start = 0; start < rows.length; start += size) yield rows.slice(start, start + size);
}

export const DONE = { batchItemFailures: [] };
