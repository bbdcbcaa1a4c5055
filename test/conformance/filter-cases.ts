// Ways in which a value could get past a filter, a mask or an exclude.
import { replica } from '../support/rig.js';
import type { FaultCase } from './fault-cases.js';
import {
  binlog,
  debezium,
  details,
  dms,
  dynamoOnKinesis,
  goldenGate,
  maxwell,
  striim,
  wal,
} from './fault-messages.js';

const SECRET = 'not for export';
const UNREAD = '__debezium_unavailable_value';
const open = (note = 'hello', id = 1) => ({ id, plan: 'open', note });
const closed = (note = SECRET, id = 1) => ({ id, plan: 'closed', note });
const filtered = (sql = {}, where = "plan = 'open'") => [replica('t', { where, sql })];

/** Each record is a batch, unless it is in a list. The table ends with `rows`. */
const story = (
  title: string,
  batches: (object | object[])[],
  rows: string[][],
  more: Partial<FaultCase> = {},
): FaultCase => ({
  title,
  ddl: 'create table t(id int primary key, plan text, note text, gone boolean)',
  mappings: filtered(),
  batches: batches.map((batch) => [batch].flat()),
  query: 'select id, plan, note from t',
  rows,
  keptOut: [SECRET],
  ...more,
});

const WHOLE_OR_QUARANTINED = { mayQuarantine: true, rowsMeanwhile: () => [], keptOut: [] };

const partialImages = [
  story(
    'a partial Striim update of a row that was left out',
    [
      [
        striim(0, null, closed('first'), { SCN: '1' }),
        striim(1, { id: 1 }, { id: 1, note: SECRET }, { SCN: '2' }),
      ],
    ],
    [],
  ),
  story(
    "Debezium has not read the filter's column of a row that was left out",
    [
      debezium('c', 0, wal(1), null, closed('first')),
      debezium('u', 1, wal(2), null, { ...closed(), plan: UNREAD }),
    ],
    [],
  ),
  story(
    'a partial update of a row that has left the filter',
    [
      goldenGate(0, 1, null, open()),
      goldenGate(1, 2, { id: 1 }, { id: 1, plan: 'closed' }),
      goldenGate(2, 3, { id: 1 }, { id: 1, note: 'later' }),
    ],
    [],
  ),
  story(
    'a partial key change of a row that was left out',
    [goldenGate(0, 1, null, closed()), goldenGate(1, 2, { id: 1 }, { id: 2 })],
    [],
  ),
  story(
    'partial updates arrive before their inserts, of which the filter takes one',
    [
      [
        goldenGate(1, 3, { id: 1 }, { id: 1, note: 'newer' }),
        goldenGate(1, 4, { id: 2 }, { id: 2, note: 'other' }),
      ],
      [goldenGate(0, 1, null, open()), goldenGate(0, 2, null, closed(SECRET, 2))],
    ],
    [['1', 'open', 'newer']],
  ),
  story(
    'a row enters the filter while Debezium has not read one of its columns',
    [debezium('c', 0, wal(1), null, closed('long')), debezium('u', 1, wal(2), null, open(UNREAD))],
    [['1', 'open', 'long']],
    WHOLE_OR_QUARANTINED,
  ),
  story(
    'a row leaves the filter, changes, and returns, all by partial images',
    [
      striim(0, null, open(), { SCN: '1' }),
      [{ plan: 'closed' }, { note: 'changed' }, { plan: 'open' }].map((data, n) =>
        striim(1 + n, { id: 1 }, { id: 1, ...data }, { SCN: `${2 + n}` }),
      ),
    ],
    [['1', 'open', 'changed']],
    WHOLE_OR_QUARANTINED,
  ),
  story(
    'a reload finds that a row has left the filter',
    [dms('insert', 1, open(), details(0, 100)), dms('load', 900, closed())],
    [],
  ),
];

const LOG = {
  ddl: 'create table t(id int, plan text, note text, op text)',
  mappings: filtered({ mode: 'log', operationColumn: 'op' }),
};

const logs = [
  story(
    'a log gets nothing of a Maxwell row that never passed',
    [[maxwell(0, null, closed('first')), maxwell(1, closed('first'), closed()), maxwell(2, closed(), null)]],
    [],
    LOG,
  ),
  story(
    'a log gets nothing of a row that never passed, when there are no old images',
    [
      debezium('c', 0, wal(1), null, closed()),
      debezium('u', 1, wal(2), null, closed()),
      debezium('d', 2, wal(3), { id: 1 }, null),
    ],
    [],
    LOG,
  ),
  story(
    'a log does not get the key of a Maxwell row that never passed, from a minimal delete',
    [maxwell(0, null, closed()), maxwell(1, { id: 1 }, null)],
    [],
    { ...LOG, mayQuarantine: true, rowsMeanwhile: () => [] },
  ),
  story(
    'a log does not get the values with which a row left',
    [debezium('c', 0, wal(1), null, open()), debezium('u', 1, wal(2), null, closed())],
    [['0']],
    {
      ...LOG,
      query: `select count(*) from t where note = '${SECRET}'`,
    },
  ),
];

const softly = (where?: string) => ({ mappings: filtered({ softDelete: { column: 'gone' } }, where) });

const softDeletes = [
  story(
    'no row is marked for a delete that has only its key',
    [dms('insert', 0, closed(), details(0, 100)), dms('delete', 1, { id: 1 }, details(1, 200))],
    [],
    softly(),
  ),
  story(
    'no row is marked for a DMS update of a row that never passed',
    [[dms('insert', 0, closed()), dms('update', 1, closed())]],
    [],
    softly(),
  ),
  story(
    'a row that leaves the filter is marked, and keeps its old values',
    [dms('insert', 0, open()), dms('update', 1, closed())],
    [['1', 'hello']],
    {
      ...softly(),
      query: 'select id, note from t where gone',
      lake: { query: 'select * from t', rows: [] },
    },
  ),
  ...["plan = 'open' AND note <> 'META(x)'", "plan = 'open' AND META(x, 'TableName') IS NOT NULL"].map(
    (where) =>
      story(
        `no row is marked for a delete that fails ${where}`,
        [maxwell(0, null, closed()), maxwell(1, closed(), null)],
        [],
        softly(where),
      ),
  ),
];

const created = (row: object) => debezium('c', 0, binlog(1, 100), null, { id: 1, ...row });
const wildcard = (settings: object) => ({
  name: 'all',
  source: 'shop.*',
  sql: { table: '${table}' },
  ...settings,
});
const REDACTED = { method: 'redact', optional: true };
const hidden = (title: string, mappings: object[], batches: object[] = [created(open(SECRET))]) =>
  story(title, batches, [['0']], {
    mappings,
    query: `select count(*) from t where note like '%${SECRET}%'`,
    mayRefuse: true,
  });

const masks = [
  hidden("a table's own mapping keeps the wildcard's exclude", [replica(), wildcard({ exclude: ['note'] })]),
  hidden("a narrower wildcard keeps the wider one's mask", [
    replica('t', { source: 'shop.t*' }),
    wildcard({ mask: { note: REDACTED } }),
  ]),
  hidden("a mapping with a mask of its own keeps the wildcard's", [
    replica('t', { mask: { plan: 'redact' } }),
    wildcard({ mask: { note: REDACTED } }),
  ]),
  hidden("an expression does not read past the wildcard's mask", [
    replica('t', { columns: { id: 'id', note: { expr: "'said ' || note" } } }),
    wildcard({ mask: { note: REDACTED } }),
  ]),
  story("`none` lifts the wildcard's mask", [created(open())], [['1', 'open', 'hello']], {
    mappings: [replica('t', { mask: { note: 'none' } }), wildcard({ mask: { note: REDACTED } })],
  }),
  hidden('an exclude has two letters swapped', [replica('t', { exclude: ['ntoe'] })]),
  hidden('an exclude names a column that no record has', [replica('t', { exclude: ['remarks'] })]),
  hidden(
    "an exclude's path is misspelt",
    [replica('t', { exclude: ['note.privat'] })],
    [dynamoOnKinesis(0, { id: 1 }, null, { note: { private: SECRET } })],
  ),
  hidden(
    'a misspelt mask is borne out by one stray item',
    [replica('t', { mask: { notes: 'redact' } })],
    [
      dynamoOnKinesis(0, { id: 1 }, null, { notes: 'stray' }),
      dynamoOnKinesis(1, { id: 2 }, null, { note: SECRET }),
    ],
  ),
];

/** By kind. */
export const FILTER_CASES = [partialImages, logs, softDeletes, masks];
