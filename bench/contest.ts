import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { slices, sum } from '../lib/event/collections.js';
import { type LocalAws, startLocalAws } from '../lib/testing/index.js';
import { compile, root } from '../scripts/bundle.js';
import { type Answer, bundleOf, forkHandler } from '../test/support/handler-process.js';
import { type Engine, type Server, startServer } from '../test/support/servers.js';
import { cpuMsOf, walBytesOf } from './database-load.js';
import { createTable, ORDERS } from './tables.js';
import { generate, tableNames, WARM_UP_BATCHES, type Workload } from './workload.js';

const LATENCY_MS = 15;

export interface Case extends Workload {
  engine?: Engine;
  mode?: 'replicate' | 'log' | 'lake';
  /** Tailrace's mappings, if not the plain one. */
  mappings?: object[];
  prepare?: (aws: LocalAws) => Promise<unknown>;
  /** Runs once the handler is warm. */
  whenWarm?: (aws: LocalAws) => Promise<unknown>;
  /** In place of the check that the table holds the source's rows. */
  check?: (aws: LocalAws, made: ReturnType<typeof generate>) => Promise<unknown>;
}

export interface Figures {
  /** Changes a second, in the median batch. */
  rate: number;
  calls: number;
  /** Microseconds a change, over all the timed batches. */
  handlerCpu: number;
  databaseCpu: number;
  /** On PostgreSQL. */
  walBytesAChange: number;
  /** Of requests, or of lake files. */
  bytesAChange: number;
  peakMb: number;
  /** After the first event alone. */
  firstPeakMb: number;
}

export const scratch = mkdtempSync(join(tmpdir(), 'tailrace-bench-'));
const servers: Partial<Record<Engine, Promise<Server>>> = {};

export async function finish() {
  for (const server of Object.values(servers)) await (await server).stop();
  rmSync(scratch, { recursive: true });
}

export const median = (numbers: number[]) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** An empty database behind the stand-in, with the case's tables and mappings. */
export async function openArena({
  engine = 'postgres',
  mode = 'replicate',
  shape = ORDERS,
  format,
  tables,
  mappings,
  prepare,
}: Case) {
  servers[engine] ??= startServer(engine);
  const server = await servers[engine];
  const url = await server.createDatabase();
  const aws = await startLocalAws({ database: url, latencyMs: LATENCY_MS });
  for (const name of tableNames(tables)) await aws.query(createTable(engine, name, shape, mode === 'log'));
  const sink = {
    replicate: { sql: {} },
    log: { sql: { mode, operationColumn: 'operation', logPreviousValues: false } },
    lake: {
      parquet: {},
      otherColumns: 'match',
      columns: { qty: { type: 'int' }, price: { type: 'decimal(38,5)' }, placed: { type: 'timestamp' } },
    },
  }[mode];
  aws.putMapping(mappings ?? { name: 'all', source: 't*', ...sink });
  await prepare?.(aws);
  return {
    aws,
    url,
    server,
    env: {
      ...aws.env,
      PEER_ROOT: root,
      PEER_URL: url,
      PEER_SPEC: JSON.stringify({ ...shape, format, mode, engine }),
    },
  };
}

/** Peers are bundled just as Tailrace's own functions are. */
export async function bundleFor(contender: string, mode?: Case['mode']): Promise<string> {
  if (contender === 'tailrace') return bundleOf(mode === 'lake' ? 'parquet-sink' : 'sql-sink');

  const folder = join(scratch, contender);
  await compile(`bench/peers/${contender}.ts`, folder);
  return join(folder, 'index.mjs');
}

export async function answerOf(handler: ReturnType<typeof forkHandler>, event: string): Promise<Answer> {
  const answer = await handler.invoke(event);
  assert.deepEqual(answer?.response, { batchItemFailures: [] }, handler.recentLog());
  return answer as Answer;
}

/** A contender in an arena of its own. It keeps what each of its timed batches has cost. */
async function enter(contender: string, setting: Case) {
  const { aws, env, server } = await openArena(setting);
  const profile = process.env.BENCH_PROFILE
    ? ['--cpu-prof', `--cpu-prof-dir=${join(process.env.BENCH_PROFILE, contender)}`]
    : [];
  const handler = forkHandler(await bundleFor(contender, setting.mode), env, profile);
  const meters = async () => ({
    calls: aws.calls,
    requestBytes: aws.requestBytes,
    walBytes: setting.engine === 'mysql' ? 0 : await walBytesOf(aws),
    databaseMs: cpuMsOf(server.pid),
  });
  const spent = { calls: 0, requestBytes: 0, walBytes: 0, databaseMs: 0 };
  const answers: Answer[] = [];
  return {
    aws,
    handler,
    answers,
    spent,
    async time(events: string[]) {
      const before = await meters();
      for (const event of events) answers.push(await answerOf(handler, event));
      for (const [name, now] of Object.entries(await meters())) spent[name] += now - before[name];
    },
  };
}

/** So that a slow spell of the machine falls on all contenders alike, they take this many turns each. */
const TURNS = 5;

export async function measure(contenders: string[], setting: Case): Promise<Figures[]> {
  const made = generate(setting);
  const timed = made.events.slice(WARM_UP_BATCHES);
  const batchSize = made.changes / made.events.length;
  const entrants: Awaited<ReturnType<typeof enter>>[] = [];
  try {
    const firstPeaks: number[] = [];
    for (const contender of contenders) {
      const entrant = await enter(contender, setting);
      entrants.push(entrant);
      for (const [place, event] of made.events.slice(0, WARM_UP_BATCHES).entries()) {
        const { peakMb } = await answerOf(entrant.handler, event);
        if (place === 0) firstPeaks.push(peakMb);
      }
      await setting.whenWarm?.(entrant.aws);
    }
    for (const events of slices(timed, Math.ceil(timed.length / TURNS)))
      for (const entrant of entrants) await entrant.time(events);

    const figures: Figures[] = [];
    for (const [place, { aws, answers, spent }] of entrants.entries()) {
      const lake = aws.objects(aws.env.TAILRACE_LAKE_BUCKET).filter(({ key }) => key.endsWith('.parquet'));
      const changes = timed.length * batchSize;
      figures.push({
        rate: (batchSize * 1000) / median(answers.map(({ ms }) => ms)),
        calls: spent.calls / timed.length,
        handlerCpu: (sum(answers, ({ cpuMs }) => cpuMs) * 1000) / changes,
        databaseCpu: (spent.databaseMs * 1000) / changes,
        walBytesAChange: spent.walBytes / changes,
        bytesAChange: lake.length
          ? sum(lake, ({ body }) => body.length) / made.changes
          : spent.requestBytes / changes,
        peakMb: answers.at(-1)?.peakMb ?? 0,
        firstPeakMb: firstPeaks[place],
      });
      if (setting.check) await setting.check(aws, made);
      else if (setting.mode === 'lake') assert.equal(await rowsInFiles(lake), made.changes);
      else await checkRows(aws, setting, made);
    }
    return figures;
  } finally {
    for (const { handler, aws } of entrants) {
      await handler.stop();
      await aws.close();
    }
  }
}

export async function checkRows(
  aws: LocalAws,
  { mode, tables }: Case,
  { changes, rows, quantity },
  where = 'TRUE',
) {
  const all = tableNames(tables).map((name) => `SELECT qty FROM ${name} WHERE ${where}`);
  const [found] = await aws.query(
    `SELECT count(*) AS n, sum(qty) AS q FROM (${all.join(' UNION ALL ')}) every_table`,
  );
  if (mode === 'log') assert.equal(Number(found.n), changes);
  else assert.deepEqual([Number(found.n), Number(found.q)], [rows, quantity]);
}

async function rowsInFiles(files: { body: Uint8Array }[]): Promise<number> {
  const folder = mkdtempSync(join(scratch, 'lake-'));
  for (const [index, { body }] of files.entries()) writeFileSync(join(folder, `${index}.parquet`), body);
  const duckdb = await (await DuckDBInstance.create()).connect();
  return Number((await duckdb.runAndReadAll(`SELECT count(id) FROM '${folder}/*.parquet'`)).getRows()[0][0]);
}
