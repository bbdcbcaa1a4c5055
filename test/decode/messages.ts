import { decodeRecord } from '../../lib/decode/record.js';
import { BadRecord } from '../../lib/event/errors.js';
import { toJson } from '../../lib/event/json.js';
import { WAEvent } from '../../lib/event/wa-event.js';
import { type KinesisOptions, kinesisRecord, type Message } from '../../lib/testing/events.js';

export const decode = (message: Message, options?: KinesisOptions) =>
  decodeRecord(kinesisRecord(message, options));

export function eventOf(message: Message, options?: KinesisOptions): WAEvent {
  const [event] = decode(message, options);
  if (!(event instanceof WAEvent))
    throw new Error(`no event: ${(event as any).message ?? (event as any).kind}`);
  return event;
}

export function reasonOf(message: Message): string {
  const [bad] = decode(message);
  if (!(bad instanceof BadRecord)) throw new Error('the message was accepted');
  return bad.message;
}

/** Exact values as plain JSON, for comparing. */
export const plain = (value: any) => (value === undefined ? undefined : JSON.parse(toJson(value)));

const row = { id: 1, v: 'a' };

export const debezium = (source: object = { lsn: 1 }, rest: object = {}) => ({
  op: 'u',
  before: null,
  after: row,
  source: { db: 'd', schema: 's', table: 't', ts_ms: 1_700_000_000_000, ...source },
  ...rest,
});

export const dms = (metadata: object = {}, rest: object = {}) => ({
  data: row,
  metadata: {
    timestamp: '2024-01-01T00:00:00.000001Z',
    'record-type': 'data',
    operation: 'update',
    'schema-name': 's',
    'table-name': 't',
    ...metadata,
  },
  ...rest,
});

export const maxwell = (rest: object = {}) => ({
  database: 'd',
  table: 't',
  type: 'update',
  ts: 1_700_000_000,
  data: row,
  ...rest,
});

export const canal = (rest: object = {}) => ({
  database: 'd',
  table: 't',
  type: 'UPDATE',
  isDdl: false,
  es: 1_700_000_000_000,
  id: 1,
  pkNames: ['id'],
  mysqlType: { id: 'int(11)', v: 'varchar(9)' },
  data: [{ id: '1', v: 'a' }],
  ...rest,
});

export const goldenGate = (rest: object = {}) => ({
  table: 'S.T',
  op_type: 'U',
  op_ts: '2024-01-01 00:00:00.000000',
  pos: '00000000000000000143',
  after: row,
  ...rest,
});

export const striim = (metadata: object = {}, rest: object = {}) => ({
  metadata: { TableName: 'S.T', OperationName: 'UPDATE', TimeStamp: 1_700_000_000_000, ...metadata },
  data: row,
  ...rest,
});

export const dynamoOnKinesis = (change: object = {}) => ({
  eventName: 'MODIFY',
  tableName: 't',
  dynamodb: {
    ApproximateCreationDateTime: 1_700_000_000_123,
    Keys: { id: { N: '1' } },
    NewImage: { id: { N: '1' }, v: { S: 'a' } },
    ...change,
  },
});

/** A Debezium insert with a schema, from each column's declaration and value. */
export function withSchema(columns: Record<string, [object, unknown]>) {
  const fields = Object.entries(columns).map(([field, [declaration]]) => ({ field, ...declaration }));
  const after = Object.fromEntries(Object.entries(columns).map(([name, [, value]]) => [name, value]));
  return {
    schema: { type: 'struct', fields: [{ field: 'after', type: 'struct', fields }] },
    payload: debezium({ lsn: 1 }, { op: 'c', after }),
  };
}
