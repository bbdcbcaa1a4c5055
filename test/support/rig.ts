import { expect, onTestFinished } from 'vitest';
import {
  dynamoRecord,
  kinesisRecord,
  type LocalAws,
  type LocalAwsOptions,
  startLocalAws,
} from '../../lib/testing/index.js';
import { hostHandler } from './handler-process.js';
import { restartHandler } from './reused-handler.js';
import { freshDatabase } from './servers.js';

export type Backend = 'embedded' | 'postgres' | 'mysql';

/** A session keeps the plans of dropped functions, and each schema change looks through them all. */
const RIGS_A_DATABASE = 30;
let embedded: Promise<LocalAws> | undefined;
let rigs = 0;

/** The embedded database is slow to start, so a worker's tests share one and empty it. */
export async function emptyAws(backend: Backend, options: LocalAwsOptions = {}) {
  if (backend !== 'embedded') {
    const url = await freshDatabase(backend);
    // On MySQL a killed writer's locks last until the Data API ends its transaction, which is shortened here.
    const aws = await startLocalAws({
      database: url,
      ...(backend === 'mysql' && {
        transactionIdleMs: 10_000,
        connectionSql: process.env.TAILRACE_TEST_MYSQL_CONNECTION_SQL,
      }),
      ...options,
    });
    onTestFinished(() => aws.close());
    return { aws, url };
  }
  if (rigs++ % RIGS_A_DATABASE === 0) {
    await (await embedded)?.close();
    embedded = undefined;
  }
  embedded ??= startLocalAws();
  const aws = await embedded;
  aws.faults = undefined;
  const schemas = await aws.query(`SELECT oid::regnamespace::text AS name FROM pg_namespace
    WHERE nspname !~ '^(pg_|information_schema$)'`);
  await aws.query(
    `${schemas.map(({ name }) => `DROP SCHEMA ${name} CASCADE;`).join('')} CREATE SCHEMA public`,
  );
  Object.assign(aws.env, {
    TAILRACE_MAPPINGS_PATH: `/rig/${rigs}`,
    TAILRACE_QUARANTINE_BUCKET: `quarantine-${rigs}`,
    TAILRACE_LAKE_BUCKET: `lake-${rigs}`,
  });
  return { aws, url: '' };
}

/** The built SQL handler over an empty database, through the local Data API. */
export async function openRig(
  backend: Backend,
  ddl: string,
  mappings: object | string,
  options?: LocalAwsOptions,
) {
  const { aws, url } = await emptyAws(backend, options);
  if (ddl) await aws.query(ddl);
  aws.putMapping(mappings);
  const log: string[] = [];

  function coldHandler(env = {}) {
    const start = backend === 'embedded' ? restartHandler : hostHandler;
    const handler = start('sql-sink', { ...aws.env, ...env });
    onTestFinished(handler.close);
    async function invoke(event) {
      const { response, error, log: lines } = await handler.invoke(event);
      log.push(...lines);
      if (error) throw new Error(error);
      return { response, log: lines.join('\n') };
    }
    return {
      invoke,
      /** Gives the number of Data API calls that it took. */
      async send(...records) {
        const before = aws.calls;
        const { response, log } = await invoke({ Records: records.flat() });
        expect(response, log).toEqual({ batchItemFailures: [] });
        return aws.calls - before;
      },
      /** Gives the log of a batch that must be held whole. */
      async hold(...records) {
        const [first] = records.flat();
        const { response, log } = await invoke({ Records: records.flat() });
        const itemIdentifier = first.kinesis?.sequenceNumber ?? first.dynamodb.SequenceNumber;
        expect(response).toEqual({ batchItemFailures: [{ itemIdentifier }] });
        return log;
      },
    };
  }

  const kept = (prefix = '') =>
    aws
      .objects(aws.env.TAILRACE_QUARANTINE_BUCKET, prefix)
      .flatMap(({ body }) => JSON.parse(Buffer.from(body).toString()).entries);

  return {
    aws,
    url,
    log,
    coldHandler,
    ...coldHandler(),
    query: aws.query,
    rows: async (sql: string) => (await aws.query(sql)).map((row) => Object.values(row)),
    kept,
    reasons: (prefix = '') => kept(prefix).flatMap(({ problems }) => problems.map(({ reason }) => reason)),
  };
}

export const replica = (table = 't', more: any = {}) => ({
  name: table,
  source: table,
  ...more,
  sql: { table, ...more.sql },
});

const TIME = 1_700_000_000;

/** DynamoDB records of a table keyed by `id`, at the sequence number `at`. */
export function dynamo(table = 't') {
  const record = (op, at, { id, ...newImage }: any, oldImage?) =>
    dynamoRecord({
      table,
      op,
      keys: { id },
      newImage,
      oldImage,
      sequence: 10n ** 20n + BigInt(at),
      time: TIME + at,
    });
  return {
    insert: (at, row) => record('insert', at, row),
    update: (at, row, old?) => record('update', at, row, old),
    remove: (at, { id, ...old }) => record('delete', at, { id }, old),
  };
}

export function debezium(op, lsn, before, after, { table = 't', seconds = TIME } = {}) {
  const source = { connector: 'postgresql', db: 'd', schema: 'public', table, lsn, ts_ms: seconds * 1000 };
  return kinesisRecord({ op, before, after, source });
}

/** GoldenGate leaves out the columns that did not change. */
export function goldenGate(op_type, pos, before, after, table = 'T') {
  const at = { pos: String(pos).padStart(20, '0'), op_ts: '2024-01-01 00:00:00.000000' };
  return kinesisRecord({ table: `S.${table}`, op_type, ...at, primary_keys: ['id'], before, after });
}
