import { kinesisRecord } from '../../lib/testing/events.js';
import { formats } from '../support/histories.js';

/** One thing that happens to a source table. `at` counts seconds, and rises with the log's position. */
export interface Step {
  readonly at: number;
  /** Without it, the images say whether this is an insert, an update or a delete. */
  readonly op?: 'snapshot' | 'truncate';
  readonly before?: any;
  readonly after?: any;
}

/** A format, with one choice of its producer's settings. */
export interface Feed {
  readonly format: string;
  /** Edits each of the format's messages, to stand for those settings. */
  readonly adapt?: (message: any, step: Step) => void;
  /** These edit an insert's message. A feed without one does not send that kind. */
  readonly snapshot?: (message: any) => void;
  readonly truncate?: (message: any) => void;
  /** DynamoDB's keys cannot change. */
  readonly fixedKeys?: boolean;
  /** Updates may leave out columns that did not change. */
  readonly partial?: boolean;
  /** Whether the message has only a time, so that its resend cannot be told from a second change. */
  readonly resendIsNew?: (step: Step) => boolean;
}

const isSnapshot = ({ op }: Step) => op === 'snapshot';

const debezium: Feed = {
  format: 'debezium',
  partial: true,
  snapshot: (message) => Object.assign(message, { op: 'r', source: { ...message.source, snapshot: 'true' } }),
  truncate: (message) => Object.assign(message, { op: 't', after: null }),
};

const dms: Feed = {
  format: 'dms',
  snapshot(message) {
    withoutTransactionDetails(message);
    message.metadata.operation = 'load';
  },
  truncate(message) {
    delete message.data;
    Object.assign(message.metadata, { 'record-type': 'control', operation: 'truncate-table' });
  },
};

function withoutTransactionDetails({ metadata }) {
  for (const name of ['commit-timestamp', 'transaction-id', 'transaction-record-id', 'stream-position']) {
    delete metadata[name];
  }
}

const maxwell: Feed = {
  format: 'maxwell',
  resendIsNew: isSnapshot,
  snapshot: (message) =>
    Object.assign(message, {
      type: 'bootstrap-insert',
      position: undefined,
      xid: undefined,
      commit: undefined,
    }),
};

const FEEDS: Record<string, Omit<Feed, 'format'> & Partial<Feed>> = {
  dynamodb: { fixedKeys: true },
  'dynamodb on kinesis': { fixedKeys: true },
  debezium,
  'debezium with incremental snapshots': {
    ...debezium,
    snapshot: (message) =>
      Object.assign(message, { op: 'r', source: { ...message.source, snapshot: 'incremental', lsn: null } }),
  },
  'debezium on mysql': {
    ...debezium,
    partial: false,
    adapt(message, { at, before = null, after = null }) {
      const { table, ts_ms } = message.source;
      const place = { file: `binlog.00000${at > 40 ? 2 : 1}`, pos: 100 * (at > 40 ? at - 40 : at), row: 0 };
      const source = { connector: 'mysql', db: 's', table, ts_ms, ...place };
      Object.assign(message, { before, after, source });
    },
  },
  dms,
  'dms without positions': { ...dms, adapt: withoutTransactionDetails },
  maxwell,
  'maxwell without positions': {
    ...maxwell,
    adapt: (message, { at }) => Object.assign(message, { position: undefined, xid: at, commit: true }),
  },
  canal: {
    resendIsNew: () => true,
    truncate: (message) =>
      Object.assign(message, { type: 'TRUNCATE', isDdl: true, data: null, mysqlType: null, pkNames: null }),
  },
  goldengate: {
    partial: true,
    truncate: (message) => Object.assign(message, { op_type: 'T', after: undefined }),
  },
  striim: {
    resendIsNew: isSnapshot,
    partial: true,
    snapshot: ({ metadata }) => Object.assign(metadata, { OperationName: 'SELECT', SCN: undefined }),
    truncate(message) {
      message.data = null;
      message.metadata.OperationName = 'TRUNCATE';
    },
  },
};

/** Every format of `formats`, and the settings that change how its messages are ordered. */
export const feeds: Record<string, Feed> = Object.fromEntries(
  Object.keys({ ...formats, ...FEEDS }).map((name) => [name, { format: name, ...FEEDS[name] }]),
);

/** A new send of the step. A feed that has no snapshots sends an insert for one. */
export function recordOf(feed: Feed, table: string, step: Step, wholeImages = false) {
  const change = step.op === 'truncate' ? { at: step.at, after: { id: 0 } } : step;
  const record = formats[feed.format](change as any, { table, wholeImages });
  if (!record.kinesis) return record;
  const message = JSON.parse(Buffer.from(record.kinesis.data, 'base64').toString());
  feed.adapt?.(message, step);
  if (wholeImages && feed.format === 'debezium' && !step.op) {
    Object.assign(message, { before: step.before ?? null, after: step.after ?? null });
  }
  if (step.op) feed[step.op]?.(message);
  return kinesisRecord(message);
}

/** The source table after these steps, in key order. */
export function sourceAfter(steps: readonly Step[]): any[] {
  const rows = new Map();
  for (const { op, before, after } of steps.toSorted((a, b) => a.at - b.at)) {
    if (op === 'truncate') rows.clear();
    if (before) rows.delete(before.id);
    if (after) rows.set(after.id, after);
  }
  return [...rows.values()].sort((a, b) => a.id - b.id);
}
