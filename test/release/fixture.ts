import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { CreateTableCommand, GlueClient } from '@aws-sdk/client-glue';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { expect, onTestFinished, vi } from 'vitest';
import { type LocalAws, startLocalAws } from '../../lib/testing/index.js';
import { scratchFolder } from '../support/duckdb.js';
import { hostHandler } from '../support/handler-process.js';
import { inScratchFolder } from '../support/live-table.js';
import type { Backend } from '../support/rig.js';
import { freshDatabase } from '../support/servers.js';
import { emptyMysqlDatabase, FIXTURES } from './places.js';
import { HASH_KEY, type PhasedStep, stepsOf, TABLES } from './story.js';

export function linesOf(path: string): any[] {
  const bytes = readFileSync(join(FIXTURES, path));
  const text = (path.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
  return text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const STEPS = new Map(TABLES.map((table) => [table.name, stepsOf(table)]));

export type Input = PhasedStep & { table: string; record: any };

/** Every record of the story, with its step. The `stored` ones are those that the release was given. */
export const INPUTS: Input[] = linesOf('records.jsonl.gz').map((input) => ({
  ...input,
  ...STEPS.get(input.table)?.find(({ at }) => at === input.at),
}));

let lastSequence = 50n * 10n ** 54n;

/** The same message, as its producer would send it again. */
export function resent(record) {
  const sequenceNumber = String(++lastSequence);
  const approximateArrivalTimestamp = record.kinesis.approximateArrivalTimestamp + 600;
  return {
    ...record,
    eventID: `shardId-000000000000:${sequenceNumber}`,
    kinesis: { ...record.kinesis, sequenceNumber, approximateArrivalTimestamp },
  };
}

/** A copy of the folder of the release's embedded database. */
export function embeddedFolder() {
  const folder = scratchFolder();
  const input = brotliDecompressSync(readFileSync(join(FIXTURES, 'embedded/database.tar.br')));
  execFileSync('tar', ['-x', '--no-same-owner', '-f', '-', '-C', folder], { input });
  return folder;
}

async function databaseFor(fixture: Backend | 'lake') {
  if (fixture === 'lake') return false;
  if (fixture === 'embedded') return embeddedFolder();
  const url = await freshDatabase(fixture);
  return fixture === 'mysql' ? emptyMysqlDatabase(url) : url;
}

async function restore(aws: LocalAws, engine: 'postgres' | 'mysql') {
  const dump = readFileSync(join(FIXTURES, engine, 'database.sql'), 'utf8');
  // The dump is MariaDB's. On MySQL itself the release chooses the other name for this collation.
  const [{ version }] = await aws.query('SELECT version() AS version');
  const isMariadb = String(version).includes('MariaDB');
  await aws.query(isMariadb ? dump : dump.replaceAll('utf8mb4_nopad_bin', 'utf8mb4_0900_bin'));
}

async function upload(client: S3Client, Bucket: string, folder: string, edit = (body: Buffer) => body) {
  for (const file of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (!file.isFile()) continue;
    const path = join(file.parentPath, file.name);
    const Body = edit(readFileSync(path));
    await client.send(new PutObjectCommand({ Bucket, Key: relative(folder, path), Body }));
  }
}

async function restoreLake({ env }: LocalAws, s3: S3Client) {
  await upload(s3, env.TAILRACE_LAKE_BUCKET, join(FIXTURES, 'lake/files'));
  const glue = new GlueClient();
  for (const TableInput of linesOf('lake/catalog.jsonl.gz')) {
    await glue.send(new CreateTableCommand({ DatabaseName: env.TAILRACE_GLUE_DATABASE, TableInput }));
  }
}

/** A record stops waiting after a day, so the upgrade must follow the release's last batch closely. */
const setAsideJustNow = (body: Buffer) =>
  Buffer.from(body.toString().replace(/"since":"[^"]+"/g, `"since":"${new Date().toISOString()}"`));

/** Today's handler and commands, over all that the release stored for one database or for the lake. */
export async function upgraded(fixture: Backend | 'lake') {
  const database = await databaseFor(fixture);
  const aws = await startLocalAws({ database });
  onTestFinished(() => aws.close());
  const { env } = aws;
  vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
  onTestFinished(() => void vi.unstubAllEnvs());
  inScratchFolder();

  if (fixture === 'postgres' || fixture === 'mysql') await restore(aws, fixture);
  const [s3, ssm] = [new S3Client(), new SSMClient()];
  await upload(s3, env.TAILRACE_QUARANTINE_BUCKET, join(FIXTURES, fixture, 'quarantine'), setAsideJustNow);
  if (fixture === 'lake') await restoreLake(aws, s3);
  for (const parameter of linesOf('parameters.jsonl')) await ssm.send(new PutParameterCommand(parameter));
  aws.putSecret(HASH_KEY.name, HASH_KEY.value);

  const handler = hostHandler(fixture === 'lake' ? 'parquet-sink' : 'sql-sink', env);
  onTestFinished(handler.close);
  const cluster = [
    env.TAILRACE_CLUSTER_ARN,
    env.TAILRACE_SECRET_ARN,
    env.TAILRACE_DATABASE,
    env.TAILRACE_ENGINE,
  ];
  const mappings = `ssm:${env.TAILRACE_MAPPINGS_PATH}`;
  const quarantine = ['--quarantine', `s3://${env.TAILRACE_QUARANTINE_BUCKET}`, '--json'];
  const sink = fixture === 'lake' ? ['--lake', `s3://${env.TAILRACE_LAKE_BUCKET}`] : ['--db', cluster.join()];
  return {
    aws,
    database,
    mappings,
    /** Options of the commands. */
    quarantine,
    sink,
    places: ['--mappings', mappings, ...sink, ...quarantine],
    invoke: handler.invoke,
    async send(Records: object[]) {
      const { response, log } = await handler.invoke({ Records });
      expect(response, log.join('\n')).toEqual({ batchItemFailures: [] });
    },
  };
}

export type Upgraded = Awaited<ReturnType<typeof upgraded>>;
