import { toJson } from '../../lib/event/json.js';
import { kinesisRecord } from '../../lib/testing/index.js';
import { MYSQL_TYPES } from './mysql-types.js';
import { ORACLE_TYPES, SQL_SERVER_TYPES } from './other-types.js';
import { POSTGRES_TYPES } from './postgres-types.js';
import { NONE, type Producer, type Sample, type SourceType, type Spelling } from './spellings.js';

/** `engine` has columns of the source's own types, or of their equals. */
export const SOURCES = [
  { name: 'PostgreSQL', connector: 'postgresql', engine: 'postgres', types: POSTGRES_TYPES },
  { name: 'MySQL', connector: 'mysql', engine: 'mysql', types: MYSQL_TYPES },
  { name: 'SQL Server', connector: 'sqlserver', engine: 'postgres', types: SQL_SERVER_TYPES },
  { name: 'Oracle', connector: 'oracle', engine: 'postgres', types: ORACLE_TYPES },
] as const;

export type Source = (typeof SOURCES)[number];

/** One spelling of one type. */
export interface FeedColumn {
  readonly name: string;
  readonly type: SourceType;
  readonly spelling: Spelling;
  /** What the column must be told in this feed. */
  readonly needs?: Record<string, string>;
}

/** A row that holds one value, so that a refusal costs no other. */
export interface Cell {
  readonly id: number;
  readonly column: FeedColumn;
  readonly sample: Sample;
  readonly wire: unknown;
  /** What a created column must hold. */
  readonly kept: unknown;
  readonly title: string;
}

/** A table of one source as one producer sends it, with a column for each spelling of each type. */
export interface Feed {
  readonly table: string;
  readonly source: Source;
  /** Its messages declare their columns' types. */
  readonly isTyped: boolean;
  readonly columns: readonly FeedColumn[];
  readonly cells: readonly Cell[];
  /** Records of these cells, as rows of the source table `table`. */
  records(table: string, cells?: readonly Cell[]): object[];
}

export const idIn = (message: any): number => {
  const { after, data } = message.payload ?? message;
  return Number((after ?? data[0] ?? data).id);
};

export const tableIn = (message: any): string => {
  const { source, metadata, table } = message.payload ?? message;
  return (source?.table ?? metadata?.['table-name'] ?? metadata?.TableName ?? table).split('.').at(-1);
};

const TIME = 1_790_000_000_000;

function messageOf(producer: Producer, { connector }: Source, table: string, row: any, types?: object) {
  switch (producer) {
    case 'Debezium':
      return {
        op: 'c',
        before: null,
        after: row,
        source: { connector, db: 'd', table, ts_ms: TIME, lsn: row.id },
      };
    case 'DMS': {
      const metadata = {
        'record-type': 'data',
        operation: 'insert',
        'schema-name': 'd',
        'table-name': table,
      };
      return { data: row, metadata: { ...metadata, timestamp: new Date(TIME).toISOString() } };
    }
    case 'Maxwell':
      return { database: 'd', table, type: 'insert', ts: TIME / 1000, data: row };
    case 'GoldenGate':
      return {
        table: `d.${table}`,
        op_type: 'I',
        op_ts: '2026-09-21 14:13:20.000000',
        pos: `${row.id}`,
        after: row,
      };
    case 'Striim':
      return { metadata: { TableName: `d.${table}`, OperationName: 'INSERT', TimeStamp: TIME }, data: row };
    default: {
      const data = [{ ...row, id: `${row.id}` }];
      return {
        database: 'd',
        table,
        type: 'INSERT',
        isDdl: false,
        es: TIME,
        mysqlType: { id: 'int', ...types },
        data,
      };
    }
  }
}

function feedOf(source: Source, producer: Producer, isTyped: boolean): Feed {
  const isBare = producer === 'Debezium' && !isTyped;
  const columns = source.types
    .flatMap((type) =>
      type.spellings.filter((each) => each.producer === producer).map((spelling) => ({ type, spelling })),
    )
    .map(({ type, spelling }, place) => ({
      name: `c${place}`,
      type,
      spelling,
      needs: (isBare ? spelling.bareNeeds : undefined) ?? spelling.needs,
    }))
    .filter(({ spelling }) => !(isBare && spelling.needsSchema));
  const title = ({ type, spelling }: FeedColumn, { text }: Sample) =>
    [source.name, type.name, producer, spelling.mode, isBare && 'no schema', text.slice(0, 40)]
      .filter(Boolean)
      .join(', ');
  const cells = columns
    .flatMap((column) =>
      column.type.samples.map((sample, place) => {
        const { wire: sent, kept = sample.text } = column.spelling;
        const wire = sent ? sent[place] : sample.text;
        const own = Array.isArray(kept) ? kept[place] : column.spelling.kept ? wire : kept;
        // A decimal of variable scale says what it is by itself.
        const isRead = isTyped || (isBare && Object.hasOwn(Object(wire), 'scale'));
        return { column, sample, wire, kept: isRead ? own : wire, title: title(column, sample) };
      }),
    )
    .filter(({ wire }) => wire !== NONE)
    .map((cell, place) => ({ ...cell, id: place + 1 }));

  const types = Object.fromEntries(columns.map(({ name, spelling }) => [name, spelling.declared]));
  const fields = Object.entries({ id: { type: 'int32' }, ...types }).map(([field, declared]) => ({
    field,
    ...declared,
  }));
  const schema = JSON.stringify({ type: 'struct', fields: [{ field: 'after', type: 'struct', fields }] });
  return {
    table: `${source.connector}_${producer.toLowerCase()}${isBare ? '_bare' : ''}`,
    source,
    isTyped,
    columns,
    cells,
    records: (table, wanted = cells) =>
      wanted.map(({ id, column, wire }) => {
        const text = toJson(messageOf(producer, source, table, { id, [column.name]: wire }, types) as any);
        return kinesisRecord(
          producer === 'Debezium' && isTyped ? `{"schema":${schema},"payload":${text}}` : text,
        );
      }),
  };
}

export const FEEDS = SOURCES.flatMap((source) => [
  ...(['Debezium', 'Canal', 'TiCDC'] as const).map((producer) => feedOf(source, producer, true)),
  ...(['Debezium', 'DMS', 'Maxwell', 'GoldenGate', 'Striim'] as const).map((producer) =>
    feedOf(source, producer, false),
  ),
]).filter(({ cells }) => cells.length > 0);
