// Streams on which a guard could do worse than a handler that applies every change as it comes.

import { Decimal } from '../../lib/event/decimal.js';
import { kinesisRecord } from '../../lib/testing/index.js';
import { replica } from '../support/rig.js';
import type { FaultCase } from './fault-cases.js';
import {
  binlog,
  canal,
  debezium,
  details,
  dms,
  dynamoOnKinesis,
  goldenGate,
  instant,
  maxwell,
  striim,
  wal,
} from './fault-messages.js';

const DAY = 86_400;
const row = (v: string, id = 1) => ({ id, v });

/** Each record is a batch, unless it is in a list. The table ends with `rows`, which are `id v`. */
const story = (
  title: string,
  batches: (object | object[])[],
  rows: string[],
  more: Partial<FaultCase> = {},
): FaultCase => ({
  title,
  ddl: 'create table t(id int primary key, v text)',
  mappings: [replica()],
  batches: batches.map((batch) => [batch].flat()),
  query: 'select * from t',
  rows: rows.map((each) => each.split(' ')),
  ...more,
});

const clocks = [
  story(
    'a Canal delete that waited for a lock',
    [
      [canal(0, null, { id: '1', v: 'a' }), canal(9, { id: '1', v: 'a' }, { id: '1', v: 'b' })],
      canal(7, { id: '1', v: 'b' }, null),
    ],
    [],
  ),
  story(
    'a Maxwell insert that waited for the delete of its key',
    [maxwell(0, null, row('a')), [maxwell(50, row('a'), null), maxwell(5, null, row('b'))]],
    ['1 b'],
  ),
  story(
    'a Striim update that ran for ten minutes',
    [striim(0, null, row('a')), striim(700, row('a'), row('b')), striim(100, row('b'), row('c'))],
    ['1 c'],
  ),
  story(
    'a Maxwell resend of the change that a long statement followed',
    [100, 200, 100].map((offset) =>
      maxwell(offset === 100 ? 900 : 0, row('z'), row(`at${offset}`), {
        position: `binlog.000004:${offset}`,
        xid: offset,
        commit: true,
      }),
    ),
    ['1 at200'],
  ),
];

/** Each Maxwell change that has one is the last of its transaction. */
const tx = (xid: number) => ({ xid, commit: true });
const child = (at: number, before: object | null, after: object | null, more = {}) =>
  maxwell(at, before, after, { table: 'c', ...more });
const WIDE = { ddl: 'create table t(id int primary key, v text, w text)' };
const ONE_WAITS = { kept: 1, lake: { kept: 0 } };
const PARENT_AND_CHILD = {
  ddl: 'create table t(id int primary key, v text); create table c(id int primary key, p int references t on delete cascade)',
  mappings: [replica(), replica('c')],
  lake: false as const,
};
const twice = (records: () => object[]) => [...records(), ...records()];

const lateSendings = [
  story(
    'Maxwell sends an insert again after the delete of its row',
    [maxwell(0, null, row('a'), tx(1)), maxwell(0, row('a'), null, tx(2)), maxwell(0, null, row('a'), tx(1))],
    [],
  ),
  story(
    'Maxwell sends again the change that a waiting statement followed',
    [
      maxwell(5, row('a'), row('b'), tx(1)),
      maxwell(4, row('b'), row('c'), tx(2)),
      maxwell(5, row('a'), row('b'), tx(1)),
    ],
    ['1 c'],
  ),
  story(
    'a restarted Maxwell goes back to a change that was never seen, and skips the next',
    [
      maxwell(3, row('c'), row('d'), tx(3)),
      maxwell(1, row('a'), row('b'), tx(1)),
      maxwell(3, row('c'), row('d'), tx(3)),
    ],
    ['1 d'],
  ),
  story(
    'Maxwell sends again an update that has no old values',
    [1, 2, 1].map((xid) => maxwell(xid, null, row(`v${xid}`), { type: 'update', ...tx(xid) })),
    ['1 v2'],
  ),
  story(
    'Canal sends an update again in a message of its own',
    [
      canal(0, { id: '1', v: 'a' }, { id: '1', v: 'b' }, { id: 1 }),
      canal(3, { id: '1', v: 'b' }, { id: '1', v: 'c' }, { id: 2 }),
      canal(0, { id: '1', v: 'a' }, { id: '1', v: 'b' }, { id: 3 }),
    ],
    ['1 c'],
    ONE_WAITS,
  ),
  story(
    'an insert overtakes the delete that made room for it',
    [maxwell(0, null, row('a')), maxwell(2, null, row('b')), maxwell(1, row('a'), null)],
    ['1 b'],
    ONE_WAITS,
  ),
  story(
    'a resend shows by the columns that a mask leaves',
    [
      maxwell(0, null, { ...row('a'), w: 'x' }),
      maxwell(1, { ...row('a'), w: 'x' }, { ...row('b'), w: 'y' }),
      maxwell(0, null, { ...row('a'), w: 'x' }),
    ],
    ['1 b'],
    { ...ONE_WAITS, mappings: [replica('t', { mask: { w: 'drop' } })] },
  ),
  story(
    'partial images of two columns go back and forth in one second',
    [
      striim(0, null, { id: 1, v: 'a', w: 'a' }),
      ...['ab', 'ba', 'ab', 'ba', 'ab'].flatMap(([from, to]) => [
        striim(0, { id: 1, v: from }, { id: 1, v: to }),
        striim(0, { id: 1, w: from }, { id: 1, w: to }),
      ]),
    ],
    ['1 b b'],
    WIDE,
  ),
  story(
    'a value returns in the second in which a column is added and dropped',
    [
      maxwell(0, row('a'), row('b')),
      maxwell(0, { ...row('b'), w: 'x' }, { ...row('c'), w: 'x' }),
      maxwell(0, row('c'), row('a')),
    ],
    ['1 a'],
    { ...WIDE, query: 'select id, v from t' },
  ),
  story(
    'deletes that give only their key alternate with equal inserts',
    twice(() => [maxwell(0, null, row('a')), maxwell(0, { id: 1, v: null }, null)]),
    [],
  ),
  story(
    'old values that match nothing, in one second',
    ['a', 'b', 'a', 'c', 'a'].map((v) => maxwell(0, row('z'), row(v))),
    ['1 a'],
  ),
  story(
    'a delete that does not match its row follows an insert at once',
    [maxwell(0, null, row('a')), maxwell(0, row('z'), null)],
    [],
  ),
  story(
    'a table is emptied, and filled again as it first was',
    [
      [canal(0, null, { id: '1', v: 'a' }), canal(0, { id: '1', v: 'a' }, { id: '1', v: 'b' })],
      canal(0, null, { id: '1' }, { type: 'TRUNCATE' }),
      canal(0, null, { id: '1', v: 'a' }),
    ],
    ['1 a'],
    { mappings: [replica('t', { onTruncate: 'apply' })] },
  ),
  story(
    'a cascade deletes a child, which is inserted again as it first was',
    [
      [1, 2].map((id) => maxwell(0, null, row('a', id), tx(id))),
      child(0, null, { id: 7, p: 1 }, tx(3)),
      child(0, { id: 7, p: 1 }, { id: 7, p: 2 }, tx(4)),
      maxwell(0, row('a', 2), null, tx(5)),
      child(0, null, { id: 7, p: 1 }, tx(6)),
    ],
    ['7 1'],
    { ...PARENT_AND_CHILD, query: 'select * from c' },
  ),
  story(
    'a restarted producer sends again a child that a cascade has deleted',
    twice(() => [
      maxwell(0, null, row('a'), tx(1)),
      child(1, null, { id: 7, p: 1 }, tx(2)),
      maxwell(2, row('a'), null, tx(3)),
    ]),
    [],
    { ...PARENT_AND_CHILD, query: 'select id from t union all select id from c', comesOnce: true },
  ),
  story(
    'a restarted producer sends again a child of the parent that had the key before',
    twice(() => [
      maxwell(0, null, row('a'), tx(1)),
      child(1, null, { id: 7, p: 1 }, tx(2)),
      maxwell(2, row('a'), null, tx(3)),
      maxwell(3, null, row('b'), tx(4)),
    ]),
    ['1 b'],
    { ...PARENT_AND_CHILD, query: "select * from t union all select id, 'child' from c", comesOnce: true },
  ),
  story(
    "a parent's insert comes again after its delete, and is written and kept",
    [maxwell(0, null, row('a'), tx(1)), maxwell(1, row('a'), null, tx(2)), maxwell(0, null, row('a'), tx(1))],
    ['1 a'],
    { ...PARENT_AND_CHILD, kept: 1 },
  ),
];

const sharedPositions = [
  story(
    "a compressed transaction deletes its first statement's last row",
    [
      [1, 2, 3].map((id) => debezium('c', 0, binlog(1, 400, id - 1), null, row('a', id))),
      debezium('d', 0, binlog(1, 400, 0), row('a', 3), null),
    ],
    ['1 a', '2 a'],
  ),
  story(
    'a compressed transaction deletes two rows and puts the second back',
    [
      [1, 2].map((id) => debezium('c', 0, binlog(1, 100, id - 1), null, row('a', id))),
      [
        ...[1, 2].map((id) => debezium('d', 1, binlog(1, 400, id - 1), row('a', id), null)),
        debezium('c', 1, binlog(1, 400, 0), null, row('b', 2)),
      ],
    ],
    ['2 b'],
  ),
  story(
    'a value goes there, back and there again at one position',
    [['ab', 'ba', 'ab'].map(([from, to]) => debezium('u', 0, binlog(1, 400), row(from), row(to)))],
    ['1 b'],
  ),
  story(
    "Striim gives a transaction one position, and a later statement's clock is behind",
    [
      striim(3, null, row('a'), { BinlogFile: 'binlog.000002', BinlogPosition: 700 }),
      striim(2, row('a'), row('b'), { BinlogFile: 'binlog.000002', BinlogPosition: 700 }),
    ],
    ['1 b'],
  ),
];

const snapshots = [
  story(
    'a delete was open during a PostgreSQL snapshot',
    [
      [1, 2].map((id) => debezium('r', 0, wal(7000, { sequence: '[null,"7000"]' }), null, row('a', id))),
      debezium('d', 2, wal(6400, { sequence: '[null,"6400"]' }), { id: 2, v: null }, null),
    ],
    ['1 a'],
  ),
  story(
    'an update was open during a snapshot by a Debezium that sends no sequence',
    [[debezium('r', 0, wal(7000), null, row('a')), debezium('u', 600, wal(6400), null, row('b'))]],
    ['1 b'],
  ),
  story(
    'an update was open during an Oracle snapshot, and has no commit SCN',
    [
      debezium('r', 0, { connector: 'oracle', schema: 'SHOP', scn: '5200' }, null, row('a')),
      debezium('u', -3, { connector: 'oracle', schema: 'SHOP', scn: '5100' }, row('a'), row('b')),
    ],
    ['1 b'],
  ),
  story(
    'a DMS column is set to null before any record has had it, and the table definition names it',
    [
      kinesisRecord({
        control: { 'table-def': { columns: { id: { type: 'INT32' }, v: { type: 'STRING' } } } },
        metadata: {
          'record-type': 'control',
          operation: 'create-table',
          'schema-name': 'shop',
          'table-name': 't',
        },
      }),
      dms('update', 1, { id: 1 }, details(0, 100)),
    ],
    [],
    {
      rows: [['1', null, 'mine']],
      ddl: "create table t(id int primary key, v text, own text); insert into t values (1, 'old', 'mine')",
      query: 'select id, v, own from t',
      lake: false,
    },
  ),
  story(
    'a DMS reload follows a change that has a position',
    [dms('insert', 1, row('a'), details(0, 100)), dms('load', 30, row('b'))],
    ['1 b'],
  ),
  story(
    'a DMS reload brings back a key whose insert the stream missed',
    [
      [dms('insert', 1, row('a'), details(0, 100)), dms('delete', 2, row('a'), details(1, 200))],
      dms('load', DAY, row('b')),
    ],
    ['1 b'],
  ),
  story(
    'a Maxwell bootstrap follows a change with no position by seconds',
    [maxwell(0, null, row('a')), maxwell(20, null, row('b'), { type: 'bootstrap-insert' })],
    ['1 b'],
  ),
  story(
    'a Maxwell update that began before a bootstrap commits after it',
    [
      maxwell(0, null, row('a'), { position: 'binlog.000001:100', commit: true }),
      maxwell(20, null, row('b'), { type: 'bootstrap-insert' }),
      maxwell(18, row('b'), row('c'), { position: 'binlog.000001:900', commit: true }),
    ],
    ['1 c'],
  ),
  story(
    'a Striim load follows a change that has an SCN',
    [[striim(0, null, row('a'), { SCN: '88' }), striim(DAY, null, row('b'), { OperationName: 'SELECT' })]],
    ['1 b'],
  ),
  story(
    'two incremental snapshots mend a row, with a change between them',
    [
      debezium('r', 0, wal(null, { snapshot: 'incremental' }), null, row('a')),
      debezium('u', 5, wal(300), null, row('b')),
      debezium('r', 9, wal(null, { snapshot: 'incremental' }), null, row('c')),
    ],
    ['1 c'],
  ),
];

const restart = (at: number) => ({ mayQuarantine: true, restartedAt: instant(at) });

const restarts = [
  story(
    "a restored PostgreSQL's LSNs start lower, two seconds after the row changed",
    [
      debezium('c', 0, wal(90_000, { sequence: '["89000","90000"]' }), null, row('a')),
      debezium('u', 2, wal(500, { sequence: '["400","500"]' }), null, row('b')),
    ],
    ['1 b'],
    restart(1),
  ),
  story(
    'a new GoldenGate trail changes a row twice, by partial images',
    [
      goldenGate(0, 9000, null, { id: 1, v: 'a', w: 'a' }),
      [goldenGate(30, 10, { id: 1 }, { id: 1, v: 'b' }), goldenGate(31, 20, { id: 1 }, { id: 1, w: 'c' })],
    ],
    ['1 b c'],
    { ddl: 'create table t(id int primary key, v text, w text)', ...restart(15) },
  ),
  story(
    'after a failover, Maxwell deletes a row and inserts a key that was deleted before',
    [
      [
        maxwell(0, null, row('a'), { position: 'binlog.000310:100' }),
        maxwell(0, row('a', 2), null, { position: 'binlog.000310:200' }),
      ],
      [
        maxwell(45, row('a'), null, { position: 'binlog.000001:100' }),
        maxwell(45, null, row('b', 2), { position: 'binlog.000001:200' }),
      ],
    ],
    ['2 b'],
    restart(20),
  ),
  story(
    'positions restart in the same batch as the snapshot that they follow',
    [[debezium('r', 0, binlog(9, 4), null, row('a')), debezium('d', 600, binlog(1, 300), row('a'), null)]],
    [],
    restart(300),
  ),
  story(
    'a busy row changes too soon to show a restart, which another row of its batch shows',
    [
      [
        debezium('c', 0, binlog(2, 400), null, row('a')),
        debezium('c', 100, binlog(2, 500), null, row('a', 2)),
      ],
      [
        debezium('u', 105, binlog(1, 100), null, row('b', 2)),
        debezium('u', 106, binlog(1, 200), null, row('b')),
      ],
    ],
    ['1 b', '2 b'],
    { ...restart(103), needsItsBatches: true },
  ),
  story(
    'a truncate is the first thing after positions restart',
    [debezium('c', 0, binlog(9, 800), null, row('a')), debezium('t', DAY, binlog(1, 300), null, null)],
    [],
    { mappings: [replica('t', { onTruncate: 'apply' })], ...restart(600) },
  ),
];

const item = (at: number, before?: string, after?: string) =>
  dynamoOnKinesis(at, { id: 1 }, before ? { v: before } : null, after ? { v: after } : null);

const sameMillisecond = [
  story(
    'DynamoDB reverses two updates of one millisecond',
    [item(0, undefined, 'a'), item(1, 'b', 'c'), item(1, 'a', 'b')],
    ['1 c'],
  ),
  story(
    "DynamoDB sends an item's delete before its last update",
    [item(0, undefined, 'a'), [item(1, 'b'), item(1, 'a', 'b')]],
    [],
  ),
  story(
    'DynamoDB sends the last of three changes first',
    [[item(0, 'b', 'c'), item(0, undefined, 'a'), item(0, 'a', 'b')]],
    ['1 c'],
  ),
  story(
    'a DynamoDB item changes and changes back, in order',
    [item(0, undefined, 'a'), item(1, 'a', 'b'), item(1, 'b', 'a')],
    ['1 a'],
  ),
];

const LOG = { ddl: 'create table t(v text)', mappings: [replica('t', { sql: { mode: 'log' } })] };
const copied = (total_order: number) =>
  debezium(
    'c',
    0,
    wal(640),
    null,
    { v: 'same' },
    { transaction: { id: '9:640', total_order, data_collection_order: total_order } },
  );

const equalChanges = [
  story(
    'equal copied rows are logged once each, though the connector sends them again',
    [[1, 2, 3].map(copied), [2, 3].map(copied)],
    ['same', 'same', 'same'],
    LOG,
  ),
  story(
    'equal rows of one Maxwell event are logged once each',
    [
      [{ xoffset: 0 }, { xoffset: 1 }, { commit: true }].map((place) =>
        maxwell(
          0,
          null,
          { v: 'same' },
          { primary_key_columns: [], position: 'binlog.000001:90', xid: 4, ...place },
        ),
      ),
    ],
    ['same', 'same', 'same'],
    LOG,
  ),
];

const TICKETS = {
  mappings: [replica('t', { keyTemplates: { PK: 'QUEUE#{v}', SK: 'TICKET#{id}' }, keyColumns: ['id'] })],
};
const put = (at: number, queue: string) =>
  dynamoOnKinesis(at, { PK: `QUEUE#${queue}`, SK: 'TICKET#1' }, null, {});
const remove = (at: number, queue: string) =>
  dynamoOnKinesis(at, { PK: `QUEUE#${queue}`, SK: 'TICKET#1' }, {}, null);
const ONE_IS_KEPT = { query: 'select count(*) from t', kept: 1, lake: { rows: [['2']], kept: 0 } };
const TWO_TABLES = { ...ONE_IS_KEPT, mappings: [replica('t', { source: '*.t' })] };

const owners = [
  story(
    'an item moves to another partition, and back',
    [put(0, 'new'), put(1, 'mine'), remove(2, 'new'), put(3, 'new'), remove(4, 'mine')],
    ['1 new'],
    TICKETS,
  ),
  story(
    'an item moves twice before either old key is deleted',
    [
      [put(0, 'a'), put(1, 'b'), put(2, 'c')],
      [remove(3, 'b'), remove(4, 'a')],
    ],
    ['1 c'],
    TICKETS,
  ),
  story(
    'an item moves in one transaction, and its delete comes last',
    [put(0, 'a'), [put(5, 'b'), remove(5, 'a')]],
    ['1 b'],
    TICKETS,
  ),
  story(
    'an item that has moved is deleted',
    [[put(0, 'a'), put(1, 'b'), remove(2, 'a')], remove(3, 'b')],
    [],
    TICKETS,
  ),
  story(
    'two keys round to one',
    ['2.501', '2.504'].map((id, at) => dynamoOnKinesis(at, { id: Decimal.from(id) }, null, { v: id })),
    ['1'],
    { ddl: 'create table t(id numeric(6,2) primary key, v text)', ...ONE_IS_KEPT },
  ),
  story(
    'two keys differ only in case',
    ['ann', 'Ann'].map((id, at) => dynamoOnKinesis(at, { id }, null, { v: id })),
    ['1'],
    {
      ddl: 'create table t(id varchar(9) collate utf8mb4_general_ci primary key, v text)',
      engine: 'mysql',
      ...ONE_IS_KEPT,
      lake: false,
    },
  ),
  story(
    'a key that was never written is deleted, and reads as the same number as one that was',
    [dynamoOnKinesis(0, { id: '1' }, null, { v: 'a' }), dynamoOnKinesis(1, { id: '01' }, { v: 'b' }, null)],
    ['1 a'],
  ),
  story(
    "two schemas' DMS loads share a key",
    ['north', 'south'].map((schema, at) => dms('load', at, row(schema), { 'schema-name': schema })),
    ['1'],
    TWO_TABLES,
  ),
  story(
    "a Maxwell bootstrap has the key of another database's row",
    [
      maxwell(0, null, row('a'), { database: 'north' }),
      maxwell(9, null, row('b'), { database: 'south', type: 'bootstrap-insert' }),
    ],
    ['1'],
    TWO_TABLES,
  ),
  story(
    "the target is keyed by a column that changes, and GoldenGate's old images have only the source's key",
    [
      [goldenGate(0, 1, null, row('a')), goldenGate(0, 2, null, row('b', 2))],
      [goldenGate(1, 3, { id: 1 }, row('c')), goldenGate(1, 4, { id: 2 }, null)],
    ],
    ['1 c'],
    {
      ddl: 'create table t(id int, v text primary key)',
      lake: {
        mayQuarantine: true,
        rowsMeanwhile(kept) {
          const isKept = (op: string) => kept.some(({ op_type }) => op_type === op);
          return [['1', isKept('U') ? 'a' : 'c'], ...(isKept('D') ? [['2', 'b']] : [])];
        },
      },
    },
  ),
  story(
    "the target's key has a column more, and a Debezium update changes it twice",
    [
      debezium('c', 0, wal(1), null, row('a')),
      [debezium('u', 1, wal(2), null, row('b')), debezium('u', 2, wal(3), null, row('c'))],
    ],
    ['1 c'],
    {
      ddl: 'create table t(id int, v text, primary key(id, v))',
      lake: { mayQuarantine: true, rowsMeanwhile: () => [['1', 'a']] },
    },
  ),
];

const family = (onChange: string) => ({
  ddl: `create table t(id int primary key, v text); create table c(id int primary key, p int references t${onChange})`,
  mappings: [replica(), replica('c')],
});
const CASCADES = {
  ...family(' on delete cascade on update cascade'),
  query: 'select * from c',
  lake: false as const,
};

const keyChanges = [
  story(
    "Maxwell changes a parent's key twice, and logs no cascade",
    [
      [maxwell(0, null, row('a')), maxwell(0, null, { id: 7, p: 1 }, { table: 'c' })],
      [maxwell(1, row('a'), row('a', 2)), maxwell(2, row('a', 2), row('b', 3))],
    ],
    ['7 3'],
    CASCADES,
  ),
  story(
    "DMS changes a parent's key, and a new parent takes the old one",
    [
      [
        dms('insert', 0, row('a'), details(0, 100)),
        dms('insert', 1, { id: 7, p: 1 }, { ...details(1, 200), 'table-name': 'c' }),
      ],
      [
        dms('update', 2, row('a', 2), details(2, 300), { id: 1 }),
        dms('insert', 3, row('b'), details(3, 400)),
      ],
    ],
    ['7 2'],
    CASCADES,
  ),
  story(
    "a child and a change of its parent's key come in one batch",
    [
      [
        maxwell(0, null, row('a')),
        maxwell(0, null, { id: 7, p: 1 }, { table: 'c' }),
        maxwell(1, row('a'), row('a', 2)),
      ],
    ],
    ['7 2'],
    CASCADES,
  ),
  story(
    "Debezium sends a parent's new key as a delete and an insert",
    [
      [
        debezium('c', 0, binlog(1, 100), null, row('a')),
        debezium('c', 0, { ...binlog(1, 200), table: 'c' }, null, { id: 7, p: 1 }),
      ],
      [debezium('d', 1, binlog(1, 300), row('a'), null), debezium('c', 1, binlog(1, 300), null, row('a', 2))],
    ],
    ['7 2'],
    { ...CASCADES, needsItsBatches: true },
  ),
  story(
    'two parents with children swap keys by partial images',
    [
      [
        goldenGate(0, 1, null, row('a')),
        goldenGate(0, 2, null, row('b', 2)),
        goldenGate(0, 3, null, { id: 7, p: 1 }, 'c'),
      ],
      goldenGate(1, 4, { id: 1 }, { id: 9 }),
      goldenGate(1, 5, { id: 2 }, { id: 1 }),
      goldenGate(1, 6, { id: 9 }, { id: 2 }),
      goldenGate(1, 7, { id: 7 }, { id: 7, p: 2 }, 'c'),
    ],
    ['1 b', '2 a'],
    family(''),
  ),
];

/** By kind. */
export const ORDER_CASES = [
  clocks,
  lateSendings,
  sharedPositions,
  snapshots,
  restarts,
  sameMillisecond,
  equalChanges,
  owners,
  keyChanges,
];

const KEYS = Array.from({ length: 150 }, (_, n) => `${n}`.padEnd(120, '-'));

/** Too long for a cold start at each record. */
export const LONG_ORDER_CASES = [
  story(
    'a long key changes many times, by partial images',
    [
      goldenGate(0, 1, null, { id: KEYS[0], v: 'a' }),
      KEYS.slice(1).map((id, n) => goldenGate(1, 2 + n, { id: KEYS[n] }, { id })),
    ],
    [`${KEYS.at(-1)} a`],
    { ddl: 'create table t(id text primary key, v text)' },
  ),
];
