import { setTimeout as sleep } from 'node:timers/promises';
import type { GetSecretValueRequest } from '@aws-sdk/client-secrets-manager';
import { parse } from 'yaml';
import type { Engine } from '../../sinks/sql/database.js';
import type { Backend, ResultColumn, TextValue } from './backends/backend.js';
import { dataApiService } from './data-api/data-api.js';
import { type SessionOptions, Sessions } from './data-api/sessions.js';
import { DataCatalog, type LocalGlueTable } from './glue.js';
import { type LocalObject, ObjectStorage } from './s3/s3.js';
import { type FaultHook, serve } from './server.js';
import { AwsError, jsonService, type Service } from './service.js';
import { ParameterStore } from './ssm.js';

export interface LocalAwsOptions extends SessionOptions {
  /**
   * A `postgres://` or `mysql://` URL, a folder for the embedded PostgreSQL, or `false` for no Data API.
   * @default the embedded PostgreSQL, in memory
   */
  readonly database?: string | false;
  /** Added to every Data API call. @default 0 */
  readonly latencyMs?: number;
  readonly faults?: FaultHook;
}

export type Row = Record<string, string | number | bigint | boolean | Buffer | null>;

export interface LocalAws {
  readonly endpoint: string;
  /** All the variables that a built handler needs. */
  readonly env: ReturnType<typeof environmentOf>;
  /** Data API calls so far. */
  readonly calls: number;
  /** Their size, headers included. */
  readonly requestBytes: number;
  /** May be replaced at any time. */
  faults: FaultHook | undefined;
  /**
   * Runs statements straight on the database, and gives the last one's rows. Integers are numbers
   * (bigints past 2^53); decimals, times, JSON and arrays are the database's own text.
   */
  query(sql: string): Promise<Row[]>;
  /** Stores a mapping or a list of them, as YAML, JSON or objects, without validating it. */
  putMapping(mapping: string | object): void;
  putSecret(id: string, value: string | Uint8Array): void;
  /** In key order. */
  objects(bucket: string, prefix?: string): LocalObject[];
  /** The tables and views of the Glue database, in name order. */
  glueTables(): LocalGlueTable[];
  close(): Promise<void>;
}

const GLUE_DATABASE = 'lake';

/** Starts stand-ins for the RDS Data API, S3, Glue, Parameter Store and Secrets Manager on a loopback port. */
export async function startLocalAws(options: LocalAwsOptions = {}): Promise<LocalAws> {
  const backend = await openBackend(options.database);
  const sessions = backend && new Sessions(backend, options);
  const s3 = new ObjectStorage();
  const catalog = new DataCatalog(GLUE_DATABASE);
  const parameters = new ParameterStore();
  const secrets = new Map<string, string | Uint8Array>();
  const state = { calls: 0, requestBytes: 0, faults: options.faults };

  const services = {
    ...(sessions && { 'rds-data': dataApiService(sessions) }),
    s3,
    glue: catalog.service,
    ssm: parameters.service,
    secretsmanager: secretsManager(secrets),
  };
  const server = await serve(services, async (call, request) => {
    if (call.service === 'rds-data') {
      state.calls += 1;
      state.requestBytes += request.bytes;
      if (options.latencyMs) await sleep(options.latencyMs);
    }
    return state.faults?.(call);
  });
  const env = environmentOf(server.endpoint, backend?.engine, backend?.database);

  return Object.assign(state, {
    endpoint: server.endpoint,
    env,
    query: (sql: string) => query(backend, sql),
    putMapping(mapping: string | object) {
      const given = typeof mapping === 'string' ? parse(mapping) : mapping;
      for (const each of [given].flat()) {
        const Name = `${env.TAILRACE_MAPPINGS_PATH}/${each.name}`;
        const Value = typeof mapping === 'string' && each === given ? mapping : JSON.stringify(each);
        parameters.put({ Name, Value, Overwrite: true, Tier: 'Intelligent-Tiering' });
      }
    },
    putSecret: (id: string, value: string | Uint8Array) => void secrets.set(id, value),
    objects: (bucket: string, prefix?: string) => s3.objects(bucket, prefix),
    glueTables: () => catalog.tables(),
    async close() {
      await server.close();
      await sessions?.close();
    },
  });
}

function environmentOf(endpoint: string, engine: Engine = 'postgres', database = 'postgres') {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'local',
    AWS_SECRET_ACCESS_KEY: 'local',
    AWS_EC2_METADATA_DISABLED: 'true',
    TAILRACE_MAPPINGS_PATH: '/tailrace/mappings',
    TAILRACE_QUARANTINE_BUCKET: 'quarantine',
    TAILRACE_LAKE_BUCKET: 'lake',
    TAILRACE_GLUE_DATABASE: GLUE_DATABASE,
    TAILRACE_ENGINE: engine,
    TAILRACE_CLUSTER_ARN: 'arn:aws:rds:us-east-1:111122223333:cluster:local',
    TAILRACE_SECRET_ARN: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:local-AbCdEf',
    TAILRACE_DATABASE: database,
  };
}

async function query(backend: Backend | undefined, sql: string): Promise<Row[]> {
  if (!backend) throw new Error('There is no database to query: leave out `database: false`.');
  const connection = await backend.connect();
  const { columns, rows } = await connection.run(sql).finally(connection.release);
  return rows.map((row) =>
    Object.fromEntries(
      columns.map((column, index) => [column.name, nativeValue(row[index] ?? null, column)]),
    ),
  );
}

function nativeValue(cell: TextValue, { kind, isArray }: ResultColumn): Row[string] {
  if (cell === null || isArray) return cell;
  if (kind === 'long') return Number.isSafeInteger(Number(cell)) ? Number(cell) : BigInt(cell);
  if (kind === 'double') return Number(cell);
  if (kind === 'boolean') return cell === 't';
  return kind === 'blob' ? Buffer.from(cell.slice(2), 'hex') : cell;
}

/** Each driver is loaded only when it is asked for. */
async function openBackend(location?: string | false): Promise<Backend | undefined> {
  if (location === false) return undefined;
  if (location?.startsWith('mysql://')) return (await import('./backends/mysql.js')).mysqlBackend(location);
  if (location && /^postgres(ql)?:\/\//.test(location)) {
    return (await import('./backends/postgres.js')).postgresBackend(location);
  }
  return (await import('./backends/pglite.js')).pgliteBackend(location);
}

/** Secrets Manager's `GetSecretValue`, over secrets keyed by the id that callers will ask for. */
function secretsManager(secrets: ReadonlyMap<string, string | Uint8Array>): Service {
  return jsonService({
    GetSecretValue({ SecretId: Name = '' }: GetSecretValueRequest) {
      const value = secrets.get(Name);
      if (value === undefined) {
        throw new AwsError('ResourceNotFoundException', "Secrets Manager can't find the specified secret.");
      }
      return typeof value === 'string'
        ? { Name, SecretString: value }
        : { Name, SecretBinary: Buffer.from(value).toString('base64') };
    },
  });
}
