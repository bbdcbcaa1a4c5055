// What happens to each source table of the fixtures. The fixtures were made from this, so a change
// here needs them made again; see generate.ts.
import { type Feed, feeds, type Step } from '../conformance/feeds.js';

/** The release was given the `stored` steps. The `late` ones come after the upgrade, as the `new` ones do. */
export type Phase = 'stored' | 'late' | 'new';
export type PhasedStep = Step & { readonly phase: Phase };

type Line = [Phase, 'snapshot' | 'insert' | 'update' | 'delete' | 'truncate', id?: number, values?: object];

const CHANGES: Line[] = [
  ['stored', 'snapshot', 1],
  ['stored', 'snapshot', 2],
  ['stored', 'snapshot', 9],
  ['stored', 'delete', 2],

  // Each column ends with a position of its own.
  ['stored', 'insert', 3],
  ['stored', 'update', 3, { a: 'second' }],
  ['late', 'update', 3, { a: 'third', b: 33 }],
  ['stored', 'update', 3, { a: 'fourth', c: '["z"]' }],

  // The late change must follow the row to its new key.
  ['stored', 'insert', 4],
  ['late', 'update', 4, { b: 44 }],
  ['stored', 'update', 4, { id: 14, a: 'moved' }],

  ['stored', 'insert', 5],
  ['late', 'update', 5, { a: 'doomed' }],
  ['stored', 'delete', 5],
  ['late', 'insert', 6],
  ['stored', 'delete', 6],
  ['stored', 'insert', 7],
  ['stored', 'delete', 7],

  // Where these updates are partial, the first waits for its row, and the second makes a part of one.
  ['late', 'insert', 8],
  ['stored', 'update', 8, { b: 88 }],
  ['late', 'insert', 10],
  ['stored', 'update', 10, { a: 'patched' }],

  ['stored', 'insert', 11],
  ['stored', 'insert', 12],
  ['stored', 'update', 12, { b: null }],

  ['new', 'update', 1, { b: 111 }],
  ['new', 'update', 3, { c: '["p","q","r"]' }],
  ['new', 'update', 14, { a: 'moved, then changed' }],
  ['new', 'insert', 7, { a: 'again' }],
  ['new', 'delete', 11],
  ['new', 'update', 12, { id: 22 }],
  ['new', 'insert', 13],
];

const TRUNCATE: Line[] = [
  ['stored', 'insert', 1],
  ['late', 'insert', 2],
  ['stored', 'insert', 3],
  ['stored', 'truncate'],
  ['stored', 'insert', 3, { a: 'after' }],
  ['late', 'insert', 4],
  ['new', 'insert', 1, { a: 'again' }],
];

const LOAD_THEN_INSERT: Line[] = [
  ['stored', 'snapshot', 1],
  ['stored', 'insert', 2],
];

/** Rows 1 and 2 refer to row 3. */
const ORPHANS: Line[] = [
  ['late', 'insert', 3, { b: null }],
  ['stored', 'insert', 1, { b: 3 }],
  ['stored', 'insert', 2, { b: 3 }],
];

const firstValues = (id: number) => ({ id, a: `first ${id}`, b: id, c: '["x","é \\"y\\""]' });

export const HASH_KEY = { name: 'release/hash-key', value: 'a key that only tests use' };

/** The source of `restarted` numbers its log anew from this step. */
const RESTART_AT = 21;

export interface SourceTable {
  readonly name: string;
  readonly feed: Feed;
  readonly lines: Line[];
  /** Over the defaults of `mappingsOf`. */
  readonly settings?: any;
  /** The replica's columns. */
  readonly ddl?: string;
  readonly hasLog?: boolean;
  /** Its snapshots come from `tailrace backfill`. */
  readonly isBackfilled?: boolean;
}

const ROW = 'a varchar(40) NOT NULL, b int, c text';
const table = (name: string, feed: Feed, more: Partial<SourceTable> = {}): SourceTable => ({
  name,
  feed,
  lines: CHANGES,
  ddl: `id int PRIMARY KEY, ${ROW}`,
  ...more,
});

export const TABLES: SourceTable[] = [
  ...[
    ...['dynamodb', 'dynamodb on kinesis', 'debezium', 'debezium on mysql', 'dms', 'dms without positions'],
    ...['maxwell', 'maxwell without positions', 'canal', 'goldengate', 'striim'],
  ].map((name) => table(name.replaceAll(' ', '_'), feeds[name], { hasLog: true })),
  table('backfilled', feeds.dynamodb, { hasLog: true, isBackfilled: true }),
  table('truncated', feeds.debezium, { lines: TRUNCATE, settings: { onTruncate: 'apply' } }),
  table('numbered', feeds.dynamodb, {
    ddl: `n bigint PRIMARY KEY, id int, ${ROW}`,
    settings: { keyColumns: undefined, sql: { rowIndexColumn: 'n' }, parquet: undefined },
  }),
  table('children', feeds.maxwell, {
    ddl: 'id int, n int, a text, tag text, PRIMARY KEY (id, n)',
    settings: {
      explode: 'c',
      columns: {
        id: { type: 'int' },
        n: { from: 'item_index', type: 'int' },
        a: { type: 'string' },
        tag: { from: 'item', type: 'string' },
      },
      keyColumns: ['id', 'n'],
    },
  }),
  table('soft', feeds.maxwell, {
    ddl: `id int PRIMARY KEY, ${ROW}, gone boolean`,
    settings: { sql: { softDelete: { column: 'gone' } }, parquet: undefined },
  }),
  table('masked', feeds.dynamodb, {
    hasLog: true,
    ddl: `id varchar(64) PRIMARY KEY, ${ROW}`,
    settings: { columns: columnsWith('string'), mask: { id: 'hmac' }, hashKeySecret: HASH_KEY.name },
  }),
  table(
    'restarted',
    {
      ...feeds['debezium on mysql'],
      adapt(message, step) {
        feeds['debezium on mysql'].adapt?.(message, step);
        Object.assign(message.source, { file: `binlog.00000${step.at < RESTART_AT ? 9 : 1}`, pos: step.at });
      },
    },
    { hasLog: true, settings: { restartedAt: new Date((1_700_000_000 + RESTART_AT) * 1000).toISOString() } },
  ),
  table('refused', feeds.dynamodb, {
    lines: LOAD_THEN_INSERT,
    isBackfilled: true,
    ddl: 'id int PRIMARY KEY, a varchar(3), b int, c text',
    settings: { parquet: undefined },
  }),
  table('paused', feeds.dynamodb, { lines: LOAD_THEN_INSERT, settings: { paused: true } }),
  table('misfiltered', feeds.dynamodb, {
    lines: LOAD_THEN_INSERT,
    isBackfilled: true,
    settings: { where: 'b / (b - b) > 0' },
  }),
  table('orphans', feeds.dynamodb, {
    lines: ORPHANS,
    ddl: `id int PRIMARY KEY, ${ROW}, FOREIGN KEY (b) REFERENCES orphans (id)`,
    settings: { parquet: undefined },
  }),
];

function columnsWith(keyType: string) {
  return { id: { type: keyType }, a: { type: 'string' }, b: { type: 'int' }, c: { type: 'string' } };
}

/** Each table has a replica and a prefix of its own name, and may have a log that the release creates. */
export function mappingsOf({ name, settings = {}, hasLog }: SourceTable) {
  const shared = { source: name, columns: columnsWith('int'), keyColumns: ['id'], ...settings };
  const replica = { parquet: {}, ...shared, name, sql: { table: name, ...settings.sql } };
  const sql = {
    table: `${name}_log`,
    mode: 'log',
    create: true,
    logPreviousValues: false,
    operationColumn: 'operation',
    positionColumn: 'pos',
  };
  return hasLog ? [replica, { ...shared, name: sql.table, sql }] : [replica];
}

export function stepsOf({ lines, feed }: SourceTable): PhasedStep[] {
  const rows = new Map();
  return lines.flatMap(([phase, op, id = 0, values], index): PhasedStep[] => {
    const at = 2 * index + 1;
    if (op === 'truncate') {
      rows.clear();
      return [{ phase, at, op }];
    }
    const before = rows.get(id);
    const after = op === 'delete' ? undefined : { ...(before ?? firstValues(id)), ...values };
    rows.delete(id);
    if (after) rows.set(after.id, after);
    if (!feed.fixedKeys || !after || after.id === id) {
      return [{ phase, at, before, after, ...(op === 'snapshot' && { op }) }];
    }
    return [
      { phase, at, before },
      { phase, at: at + 1, after },
    ];
  });
}
