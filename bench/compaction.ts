// Compacts a day of one-minute files. Run with: npx tsx bench/compaction.ts [changes a minute]

import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderStore } from '../lib/files/folder-store.js';
import { compact } from '../lib/sinks/lake/compact.js';
import { duckdbViews } from '../lib/sinks/lake/duckdb-views.js';
import { listTables } from '../lib/sinks/lake/table.js';
import { LAMBDA_HEAP, NODE_24, requireEngine } from '../test/support/engines.js';

const MINUTES = 1440;
const RESENT_A_MINUTE = 10;
const KEYS = 100_000;
const MEMORY_LIMIT_MB = 512;
const MIDNIGHT = Date.UTC(2025, 0, 1) / 1000;

const MAPPING = `
name: orders
source: orders
otherColumns: match
columns:
  price: { type: "decimal(38,5)" }
  quantity: { type: int }
  placed: { type: timestamp, epoch: seconds }
parquet: { prefix: orders }
`;

const QUERIES = {
  'sum of raw changes': 'SELECT count(*), sum(price) FROM orders',
  'sum of _current': 'SELECT count(*), sum(price) FROM orders_current',
  'one key of _current': "SELECT * FROM orders_current WHERE id = 'order-7919'",
};

async function fill(lake: string, changesAMinute: number): Promise<void> {
  const { parseMappings } = await import('../lib/mapping/load.js');
  const { DecodedBatch } = await import('../lib/pipeline/deliver.js');
  const { lakeSink } = await import('../lib/sinks/lake/sink.js');
  const { deliver } = await import('../lib/pipeline/deliver.js');
  const { dynamoRecord } = await import('../lib/testing/events.js');
  const change = (n: number) =>
    dynamoRecord({
      table: 'orders',
      op: n % 11 === 10 ? 'delete' : 'update',
      keys: { id: `order-${(n * 7919) % KEYS}` },
      newImage: {
        customer: `customer-${(n * 31) % 20_011}`,
        status: ['NEW', 'PAID', 'SHIPPED'][n % 3] as string,
        price: ((n * 104_729) % 1_000_003) / 100,
        quantity: n % 97,
        gift: n % 13 === 0,
        placed: MIDNIGHT - (n % 86_400),
        note: `note ${((n * 2_654_435_761) % 2 ** 32).toString(36)}`,
        address: { zone: n % 50 },
      },
      sequence: 10n ** 21n + BigInt(n),
      time: MIDNIGHT + (n * 60) / changesAMinute,
    });
  const [sink, mappings] = [lakeSink(folderStore(lake)), parseMappings(MAPPING, 'the benchmark')];
  for (let minute = 0; minute < MINUTES; minute++) {
    const first = Math.max(minute * changesAMinute - RESENT_A_MINUTE, 0);
    const records = Array.from({ length: (minute + 1) * changesAMinute - first }, (_, n) =>
      change(first + n),
    );
    await deliver(new DecodedBatch(records), mappings, sink);
  }
}

/** Each query's best time of three, and its rows. */
async function timeQueries(lake: string) {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  for (const { sql } of duckdbViews(lake, await listTables(folderStore(lake)))) await connection.run(sql);
  const timings = [];
  for (const [name, sql] of Object.entries(QUERIES)) {
    const timing = { name, ms: Number.POSITIVE_INFINITY, rows: '' };
    for (let round = 0; round < 3; round++) {
      const started = performance.now();
      timing.rows = JSON.stringify((await connection.runAndReadAll(sql)).getRowsJson());
      timing.ms = Math.min(timing.ms, Math.round(performance.now() - started));
    }
    timings.push(timing);
  }
  connection.closeSync();
  instance.closeSync();
  return timings;
}

async function compactHere(lake: string) {
  const store = folderStore(lake);
  const started = performance.now();
  const result = await compact(store, await listTables(store));
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  const seconds = (performance.now() - started) / 1000;
  return {
    ...result,
    seconds,
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    peakMb: Math.round(maxRSS / 1024),
  };
}

function inChild(...words: string[]) {
  // Compaction is a deployed function.
  const [node, flags] =
    words[0] === 'compact' ? [requireEngine(NODE_24), LAMBDA_HEAP] : [process.execPath, []];
  return execFileSync(node, [...process.execArgv, ...flags, fileURLToPath(import.meta.url), ...words], {
    encoding: 'utf8',
  });
}

// Every stage has a process of its own, since a child's peak memory starts from its parent's.
async function main(changesAMinute: string): Promise<void> {
  const lake = await mkdtemp(join(tmpdir(), 'tailrace-bench-'));
  try {
    inChild('fill', lake, changesAMinute);
    const before: Awaited<ReturnType<typeof timeQueries>> = JSON.parse(inChild('query', lake));
    const run: Awaited<ReturnType<typeof compactHere>> = JSON.parse(inChild('compact', lake));
    const after: typeof before = JSON.parse(inChild('query', lake));
    console.log(
      `${run.filesMerged} files into ${run.filesWritten}: ${run.rowsWritten} rows, ${run.repeatsDropped} repeats dropped`,
    );
    console.log(
      `${run.seconds.toFixed(1)} s (${run.cpuSeconds.toFixed(1)} s of CPU), ${Math.round(run.rowsWritten / run.seconds).toLocaleString('en-US')} rows/s, peak memory ${run.peakMb} MB of ${MEMORY_LIMIT_MB}`,
    );
    console.table(
      before.map(({ name, ms }, at) => ({
        'DuckDB query': name,
        'ms before': ms,
        'ms after': after[at]?.ms,
      })),
    );
    if (run.failures.length > 0) throw new Error(run.failures.join('\n'));
    if (before.some(({ name, rows }, at) => name.includes('_current') && rows !== after[at]?.rows)) {
      throw new Error('compaction changed _current');
    }
    if (run.peakMb >= MEMORY_LIMIT_MB) throw new Error('compaction took too much memory');
  } finally {
    await rm(lake, { recursive: true, force: true });
  }
}

const [stage = '500', lake = '', changesAMinute] = process.argv.slice(2);
if (stage === 'fill') await fill(lake, Number(changesAMinute));
else if (stage === 'query') console.log(JSON.stringify(await timeQueries(lake)));
else if (stage === 'compact') console.log(JSON.stringify(await compactHere(lake)));
else await main(stage);
