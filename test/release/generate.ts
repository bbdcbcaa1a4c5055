// Makes test/release/fixtures by running a built checkout of release 0.1.0, commit 374d1d0:
//
//   npx tsx test/release/generate.ts PATH_OF_THAT_CHECKOUT
//
// It needs the servers of `npm run test:servers`, pg_dump, mariadb-dump and tar. What the release
// stored never changes, so run it only to add a case, never to make a failing test pass.
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import { paginateGetParametersByPath, SSMClient } from '@aws-sdk/client-ssm';
import { DuckDBInstance } from '@duckdb/node-api';
import { kinesisRecord } from '../../lib/testing/events.js';
import { recordOf } from '../conformance/feeds.js';
import { writeExport } from '../support/dynamodb-export.js';
import { startMysql, startPostgres } from '../support/servers.js';
import { emptyMysqlDatabase, FIXTURES, MYSQL_DATABASE } from './places.js';
import { HASH_KEY, mappingsOf, stepsOf, TABLES } from './story.js';

if (!process.argv[2]) throw new Error('Give the path of a built checkout of 374d1d0.');
const release = resolve(process.argv[2], 'dist/lib');
const { startHandler, startLocalAws } = await import(pathToFileURL(join(release, 'testing/index.js')).href);
const scratch = mkdtempSync(join(tmpdir(), 'tailrace-release-'));
const mappings = TABLES.flatMap(mappingsOf);

function save(path: string, body: string | Uint8Array) {
  mkdirSync(dirname(join(FIXTURES, path)), { recursive: true });
  writeFileSync(join(FIXTURES, path), body);
}

const linesOf = (lines: object[]) => lines.map((line) => `${JSON.stringify(line)}\n`).join('');

function saveBucket(aws, bucket: string, folder: string) {
  for (const { key, body } of aws.objects(bucket)) save(join(folder, key), body);
}

async function tailrace(aws, ...words: string[]) {
  const command = [join(release, 'cli/main.js'), ...words];
  return (await promisify(execFile)(process.execPath, command, { env: aws.env, cwd: scratch })).stdout;
}

function saveInputs() {
  const inputs = TABLES.flatMap((table) => {
    const { name, feed, isBackfilled } = table;
    const steps = stepsOf(table);
    const loaded = steps.filter(({ op }) => isBackfilled && op === 'snapshot');
    if (loaded.length > 0) {
      writeExport(
        join(FIXTURES, 'exports', name),
        '1',
        [loaded.map((step) => ({ Item: recordOf(feed, name, step).dynamodb.NewImage }))],
        {
          tableArn: `arn:aws:dynamodb:us-east-1:111122223333:table/${name}`,
          exportTime: '2023-11-14T22:13:20.000Z',
        },
      );
    }
    return steps
      .filter((step) => !loaded.includes(step))
      .map((step) => ({ table: name, at: step.at, record: recordOf(feed, name, step) }));
  });
  save('records.jsonl.gz', gzipSync(linesOf(inputs)));
  const isStored = ({ table, at }) =>
    stepsOf(TABLES.find(({ name }) => name === table) as any).some(
      (step) => step.at === at && step.phase === 'stored',
    );
  return inputs.filter(isStored);
}

/** Backfills, then streams in three batches, so that the ledger is both made and updated. */
async function feed(aws, sink: 'sql' | 'parquet', place: string[], beforeLastBatch = async () => {}) {
  aws.putSecret(HASH_KEY.name, HASH_KEY.value);
  writeFileSync(join(scratch, 'mappings.json'), JSON.stringify(mappings));
  await tailrace(aws, 'mappings', 'push', 'mappings.json');
  for (const { name, settings = {}, isBackfilled } of TABLES) {
    if (!isBackfilled || (sink === 'parquet' && 'parquet' in settings)) continue;
    const from = ['--mappings', 'ssm:/tailrace/mappings', '--key', 'id', join(FIXTURES, 'exports', name)];
    await tailrace(aws, 'backfill', ...from, ...place, '--quarantine', 's3://quarantine');
  }
  const handler = startHandler(`${sink}-sink`, aws.env);
  for (const [from, to] of [
    [0, 10],
    [10, 20],
    [20, 100],
  ]) {
    if (from === 20) await beforeLastBatch();
    const Records = stored.filter(({ at }) => at >= from && at < to).map(({ record }) => record);
    const { response, log } = await handler.invoke({ Records: from ? Records : [...Records, unreadable] });
    if (response?.batchItemFailures.length !== 0) throw new Error(log.join('\n'));
  }
  await handler.close();
}

async function replicate(engine: string, database: string) {
  const aws = await startLocalAws({ database });
  for (const { name, ddl } of TABLES) await aws.query(`CREATE TABLE ${name} (${ddl})`);
  const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, TAILRACE_ENGINE } = aws.env;
  const db = [TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, TAILRACE_ENGINE].join();
  await feed(aws, 'sql', ['--db', db]);
  saveBucket(aws, 'quarantine', `${engine}/quarantine`);
  await aws.close();
}

async function saveEmbedded() {
  const folder = join(scratch, 'db');
  await replicate('embedded', folder);
  const tar = execFileSync('tar', ['-c', '--numeric-owner', '-C', folder, '.'], { maxBuffer: 2 ** 28 });
  const params = { [constants.BROTLI_PARAM_QUALITY]: 10, [constants.BROTLI_PARAM_LGWIN]: 24 };
  save('embedded/database.tar.br', brotliCompressSync(tar, { params }));
}

async function savePostgres() {
  const server = await startPostgres();
  const url = await server.createDatabase();
  await replicate('postgres', url);
  const dump = execFileSync('pg_dump', ['--rows-per-insert=1000', '--no-owner', url]).toString();
  // Comments, and the commands that only psql knows.
  save('postgres/database.sql', dump.replace(/^(?:--.*|\\\w+ .*)\n/gm, '').replace(/\n{3,}/g, '\n\n'));
  await server.stop();
}

async function saveMysql() {
  const server = await startMysql();
  await replicate('mysql', await emptyMysqlDatabase(server.url));
  const login = ['--no-defaults', '-h127.0.0.1', `-P${new URL(server.url).port}`, '-uroot'];
  const dump = execFileSync('mariadb-dump', [...login, '--compact', MYSQL_DATABASE]).toString();
  save('mysql/database.sql', dump.replace(/^\/\*.*\*\/;? *\n/gm, ''));
  await server.stop();
}

/** What the release sends to Glue, for which its own stand-ins had no service. */
async function saveCatalog(aws) {
  const { catalogInputs } = await import(pathToFileURL(join(release, 'lake/catalog-inputs.js')).href);
  const inputs = aws.objects('lake', '_tailrace/tables/').flatMap(({ body }) => {
    const table = JSON.parse(body);
    return catalogInputs(table, { database: 'lake', name: table.prefix, lake: 's3://lake' });
  });
  save('lake/catalog.jsonl.gz', gzipSync(linesOf(inputs)));
}

async function saveLake() {
  const aws = await startLocalAws({ database: false });
  const lake = ['--lake', 's3://lake'];
  await feed(aws, 'parquet', lake, async () => void (await tailrace(aws, 'compact', ...lake)));
  saveBucket(aws, 'lake', 'lake/files');
  saveBucket(aws, 'quarantine', 'lake/quarantine');
  await saveCatalog(aws);

  const duckdb = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await duckdb.connect();
  const shown: object[] = [];
  const views = JSON.parse(await tailrace(aws, 'views', '--json', '--lake', join(FIXTURES, 'lake/files')));
  for (const { sql, names } of views) {
    await connection.run(`SET TimeZone = 'UTC'; ${sql}`);
    for (const view of names.slice(1)) {
      // The rest are Tailrace's own columns, whose spelling may change.
      const wanted = "COLUMNS('^([a-z]+|_op|_valid_from|_valid_to)$')";
      const result = await connection.runAndReadAll(`SELECT ${wanted} FROM ${view} ORDER BY ALL`);
      shown.push({ view, columns: result.columnNames(), rows: result.getRowsJson() });
    }
  }
  save('lake/views.jsonl.gz', gzipSync(linesOf(shown)));

  Object.assign(process.env, aws.env);
  const client = new SSMClient();
  const parameters: object[] = [];
  for await (const page of paginateGetParametersByPath({ client }, { Path: '/tailrace/mappings' })) {
    parameters.push(...(page.Parameters ?? []).map(({ Name, Type, Value }) => ({ Name, Type, Value })));
  }
  save('parameters.jsonl', linesOf(parameters));
  await aws.close();
}

rmSync(FIXTURES, { recursive: true, force: true });
const stored = saveInputs();
const unreadable = kinesisRecord({ of: 'no known format' });
await saveLake();
await savePostgres();
await saveMysql();
await saveEmbedded();
rmSync(scratch, { recursive: true });
