// Each producer's envelope, filled from a real log. Nothing here comes from Tailrace's decoders.
import {
  type Change,
  COLUMNS,
  type Row,
  type Snapshot,
  type TableName,
  type Transaction,
} from './history.js';

/** A message, and the row whose key may choose its shard. */
export interface Message {
  readonly body: object;
  readonly table: TableName;
  readonly id: number;
}

/** Gives the producer's own clock, in epoch microseconds. It moves on at each call. */
export type Clock = () => number;

export interface Producer {
  readonly source: 'PostgreSQL' | 'MariaDB';
  changes(transaction: Transaction, clock: Clock): Message[];
  /** Left out by a producer that takes no snapshots. */
  load?(snapshot: Snapshot, clock: Clock, isFirst: boolean): Message[];
  partitionKey(message: Message, isLoad: boolean): string;
  /** Its later snapshots are read beside the stream. */
  readonly incremental?: boolean;
  /** Which messages carry a log position that tells a row's versions apart. */
  readonly positioned?: 'changes' | 'changes and loads';
  /** Which updates leave out the columns that keep their value. */
  readonly partial?: 'but for key changes' | 'all';
}

const byKey = ({ table, id }: Message) => `${table}.${id}`;
/** Where nothing else orders them, a row's changes must share a shard even when its key changes. */
const byTable = ({ table }: Message) => table;

const milliseconds = (clock: Clock) => Math.floor(clock() / 1000);
const isoOf = (micros: number) =>
  `${new Date(Math.floor(micros / 1000)).toISOString().slice(0, 23)}${`${micros % 1000}`.padStart(3, '0')}Z`;
const hex = (value: number) => value.toString(16).toUpperCase();

const kindOf = <T>({ before, after }: Change, insert: T, update: T, remove: T) =>
  before ? (after ? update : remove) : insert;
const changesKey = ({ before, after }: Change) => Boolean(before && after && before.id !== after.id);
const only = (row: Row, keep: (name: string, value: unknown) => boolean) =>
  Object.fromEntries(Object.entries(row).filter(([name, value]) => keep(name, value)));
const differing = (row: Row, other: Row) => only(row, (name, value) => other[name] !== value);
const keyOf = ({ id }: Row) => ({ id });
const latest = ({ before, after }: Change) => (after ?? before) as Row;

const eachChange =
  (dress: (change: Change, transaction: Transaction, index: number, clock: Clock) => object) =>
  (transaction: Transaction, clock: Clock) =>
    transaction.changes.map((change, index) => ({
      body: dress(change, transaction, index, clock),
      table: change.table,
      id: latest(change).id,
    }));

/** Children first, since no producer sorts its tables by their foreign keys. */
const eachRow = ({ tables }: Snapshot, dress: (row: Row, table: TableName) => object) =>
  (['orders', 'customers'] as const).flatMap((table) =>
    tables[table].map((row) => ({ body: dress(row, table), table, id: row.id })),
  );

/** A key change is a delete and a create, with one `source`. */
function debeziumChanges(
  sourceOf: (change: Change, transaction: Transaction) => object,
  oldImage: (change: Change, op: string) => Row | null,
) {
  return (transaction: Transaction, clock: Clock) =>
    transaction.changes.flatMap((change) =>
      (changesKey(change) ? ['d', 'c'] : [kindOf(change, 'c', 'u', 'd')]).map((op) => ({
        table: change.table,
        id: (op === 'd' ? change.before : change.after)?.id,
        body: {
          before: op === 'c' ? null : oldImage(change, op),
          after: op === 'd' ? null : change.after,
          source: {
            db: 'shop',
            table: change.table,
            ts_ms: change.time,
            snapshot: 'false',
            ...sourceOf(change, transaction),
          },
          op,
          ts_ms: milliseconds(clock),
        },
      })),
    );
}

/** An incremental snapshot is stamped as it is sent, and any other as it is taken. */
function debeziumLoad(
  sourceOf: (snapshot: Snapshot, isIncremental: boolean) => object,
  incremental?: boolean,
) {
  return (snapshot: Snapshot, clock: Clock, isFirst: boolean) =>
    eachRow(snapshot, (after, table) => {
      const isIncremental = Boolean(incremental) && !isFirst;
      const ts_ms = milliseconds(clock);
      const kind = isIncremental
        ? { snapshot: 'incremental', ts_ms }
        : { snapshot: 'true', ts_ms: snapshot.time };
      const source = { db: 'shop', table, ...kind, ...sourceOf(snapshot, isIncremental) };
      return { before: null, after, source, op: 'r', ts_ms };
    });
}

const debeziumKey = ({ id }: Message) => JSON.stringify({ id });
const wholeOldImage = ({ before }: Change) => before as Row;

/** Under the default replica identity only a delete has an old image, with a blank for each other `NOT NULL` column. */
function keyOnlyOldImage({ table, before }: Change, op: string) {
  const blanks =
    table === 'orders' ? { customer_id: 0, status: '', items: null } : { email: '', region: '', note: null };
  return op === 'd' ? { id: before?.id, ...blanks } : null;
}

function debeziumPostgres({ identityFull = false, incremental = false }): Producer {
  const at = (lastCommit: number | undefined, lsn: number) => ({
    connector: 'postgresql',
    schema: 'public',
    sequence: JSON.stringify([lastCommit?.toString() ?? null, `${lsn}`]),
    lsn,
  });
  return {
    source: 'PostgreSQL',
    changes: debeziumChanges(
      ({ position }, { id, lastCommit }) => ({ ...at(lastCommit, position), txId: id }),
      identityFull ? wholeOldImage : keyOnlyOldImage,
    ),
    // An incremental snapshot's rows have no `lsn`, but `sequence` still says how far the stream has come.
    load: debeziumLoad(
      ({ position }, isIncremental) =>
        isIncremental ? { ...at(position, position), lsn: null } : at(undefined, position),
      incremental,
    ),
    partitionKey: debeziumKey,
    incremental,
    positioned: incremental ? 'changes' : 'changes and loads',
  };
}

/** A compressed transaction is one event, so its statements share a `pos`, and `row` starts again at each. */
function debeziumMysql({ compressed = false, incremental = false }): Producer {
  const at = (file: string | undefined, pos: number, row: number) => ({
    connector: 'mysql',
    gtid: null,
    file,
    pos,
    row,
  });
  return {
    source: 'MariaDB',
    changes: debeziumChanges(
      ({ position, row }, { file, start }) => at(file, compressed ? start : position, row),
      wholeOldImage,
    ),
    load: debeziumLoad(({ file, position }) => at(file, position, 0), incremental),
    partitionKey: debeziumKey,
    incremental,
    ...(!compressed && { positioned: 'changes and loads' }),
  };
}

function maxwell({ positions = false }): Producer {
  const dataOf = (row: Row) => (row.items ? { ...row, items: JSON.parse(row.items) } : row);
  const head = (table: TableName) => ({
    database: 'shop',
    table,
    ...(positions && { primary_key_columns: ['id'] }),
  });
  return {
    source: 'MariaDB',
    changes: eachChange((change, { id, file, changes }, index) => ({
      ...head(change.table),
      type: kindOf(change, 'insert', 'update', 'delete'),
      ts: change.time / 1000,
      xid: id,
      ...(index === changes.length - 1 ? { commit: true } : positions && { xoffset: index }),
      ...(positions && { position: `${file}:${change.position}` }),
      data: dataOf(latest(change)),
      old: change.before && change.after && dataOf(differing(change.before, change.after)),
    })),
    load: (snapshot, clock) =>
      eachRow(snapshot, (row, table) => ({
        ...head(table),
        type: 'bootstrap-insert',
        ts: Math.floor(clock() / 1e6),
        data: dataOf(row),
      })),
    partitionKey: positions ? byKey : byTable,
    ...(positions && { positioned: 'changes' }),
  };
}

const CANAL_TYPES = { id: 'int', customer_id: 'int', region: 'varchar(2)', items: 'json' };

/** A message for each binlog event, with every value as text. */
const canal: Producer = {
  source: 'MariaDB',
  changes({ id, changes }, clock) {
    const asText = (row: Row) =>
      Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value?.toString() ?? null]));
    return changes
      .filter(({ row }) => row === 0)
      .map((first) => {
        const { table, time } = first;
        const rows = changes.filter(({ position }) => position === first.position);
        const type = kindOf(first, 'INSERT', 'UPDATE', 'DELETE');
        const body = {
          data: rows.map((change) => asText(latest(change))),
          database: 'shop',
          es: time,
          id,
          isDdl: false,
          mysqlType: Object.fromEntries(
            COLUMNS[table].map((name) => [name, CANAL_TYPES[name] ?? 'varchar(40)']),
          ),
          old:
            type === 'UPDATE'
              ? rows.map(({ before = {}, after = {} }) => asText(differing(before, after)))
              : null,
          pkNames: ['id'],
          sql: '',
          table,
          ts: milliseconds(clock),
          type,
        };
        return { body, table, id: latest(first).id };
      });
  },
  partitionKey: byTable,
};

/** With before images of the key, without which a key change cannot be seen. Nulls are left out. */
function dms(source: Producer['source'], { details = false }): Producer {
  const dataOf = (row: Row) => only(row, (_, value) => value !== null);
  const head = (operation: string, table: TableName, clock: Clock) => ({
    timestamp: isoOf(clock()),
    'record-type': 'data',
    operation,
    'partition-key-type': operation === 'load' ? 'primary-key' : 'schema-table',
    'schema-name': 'shop',
    'table-name': table,
  });
  function streamPosition({ position, row }: Change, { id, file, start, end }: Transaction) {
    const lsn = `00000000/${hex(position).padStart(8, '0')}`;
    return file ? `${file}:${position}:${row}:${end}:${id}:${file}:${start}` : `${lsn}.${row + 1}.${lsn}`;
  }
  return {
    source,
    changes: eachChange((change, transaction, index, clock) => ({
      data: change.after || source === 'MariaDB' ? dataOf(latest(change)) : keyOf(latest(change)),
      'before-image': change.before && change.after && keyOf(change.before),
      metadata: {
        ...head(kindOf(change, 'insert', 'update', 'delete'), change.table, clock),
        'transaction-id': transaction.id,
        ...(details && {
          'transaction-record-id': index + 1,
          'commit-timestamp': isoOf(transaction.time * 1000),
          'stream-position': streamPosition(change, transaction),
        }),
      },
    })),
    load: (snapshot, clock) =>
      eachRow(snapshot, (row, table) => ({ data: dataOf(row), metadata: head('load', table, clock) })),
    partitionKey: (message, isLoad) => (isLoad ? byKey(message) : byTable(message)),
    ...(details && { positioned: 'changes' }),
  };
}

function partialImage(change: Change, partial: Producer['partial']) {
  const { before, after } = change;
  if (!before || !after || (changesKey(change) && partial !== 'all')) return after;
  return { ...keyOf(after), ...differing(after, before) };
}

/** A trail is written in commit order. Under `FETCHPKUPDATECOLS`, a key change has every column. */
const goldenGate = (partial: Producer['partial']): Producer => ({
  source: 'MariaDB',
  changes: eachChange((change, { file = '', start, time }, index, clock) => ({
    table: `shop.${change.table}`,
    op_type: kindOf(change, 'I', 'U', 'D'),
    op_ts: isoOf(time * 1000)
      .replace('T', ' ')
      .slice(0, -1),
    current_ts: isoOf(clock()).slice(0, -1),
    pos: `${file.slice(-6).padStart(10, '0')}${`${start + index}`.padStart(10, '0')}`,
    primary_keys: ['id'],
    before: change.before && keyOf(change.before),
    after: partialImage(change, partial),
  })),
  partitionKey: byKey,
  positioned: 'changes',
  partial,
});

/** Its PostgreSQL reader gives the commit's LSN and a count within the transaction. Its MySQL reader gives only a time. */
function striim(source: Producer['source']): Producer {
  const isPostgres = source === 'PostgreSQL';
  return {
    source,
    changes: eachChange((change, { id, end }, index) => ({
      metadata: {
        TableName: `shop.${change.table}`,
        OperationName: kindOf(change, 'INSERT', 'UPDATE', 'DELETE'),
        TxnID: `${id}`,
        TimeStamp: change.time,
        ...(isPostgres && { LSN: `0/${hex(end)}`, Sequence: index + 1 }),
        ...(changesKey(change) && { PK_UPDATE: true }),
      },
      data: isPostgres
        ? (partialImage(change, 'but for key changes') ?? keyOf(latest(change)))
        : latest(change),
      before: change.before && change.after ? (isPostgres ? keyOf(change.before) : change.before) : null,
    })),
    load: (snapshot, clock) =>
      eachRow(snapshot, (data, table) => ({
        metadata: { TableName: `shop.${table}`, OperationName: 'SELECT', TimeStamp: milliseconds(clock) },
        data,
        before: null,
      })),
    partitionKey: byTable,
    ...(isPostgres && { positioned: 'changes', partial: 'but for key changes' }),
  };
}

export const PRODUCERS: Record<string, Producer> = {
  'Debezium on PostgreSQL': debeziumPostgres({}),
  'Debezium on PostgreSQL with old images and incremental snapshots': debeziumPostgres({
    identityFull: true,
    incremental: true,
  }),
  'Debezium on MySQL': debeziumMysql({}),
  'Debezium on MySQL with compressed transactions and incremental snapshots': debeziumMysql({
    compressed: true,
    incremental: true,
  }),
  Maxwell: maxwell({}),
  'Maxwell with positions': maxwell({ positions: true }),
  Canal: canal,
  'DMS on MySQL': dms('MariaDB', {}),
  'DMS on MySQL with transaction details': dms('MariaDB', { details: true }),
  'DMS on PostgreSQL with transaction details': dms('PostgreSQL', { details: true }),
  'GoldenGate with partial images': goldenGate('but for key changes'),
  'GoldenGate with partial key changes': goldenGate('all'),
  'Striim on PostgreSQL with partial images': striim('PostgreSQL'),
  'Striim on MySQL': striim('MariaDB'),
};
