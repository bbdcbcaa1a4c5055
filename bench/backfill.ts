// Loads an export with the built CLI. Run after npm run build, with: npx tsx bench/backfill.ts [items]
import '../test/support/offline.js';
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { toItem } from '../lib/decode/attribute-value.js';
import { startLocalAws } from '../lib/testing/stand-ins/local-aws.js';
import { writeExport } from '../test/support/dynamodb-export.js';
import { seeded } from '../test/support/random.js';
import { startPostgres } from '../test/support/servers.js';
import { createTable, ORDERS, randomRow } from './tables.js';

const ITEMS = Number(process.argv[2] ?? 1_000_000);
const ITEMS_A_FILE = 125_000;
const LATENCY_MS = 15;
const MEMORY_LIMIT_MB = 400;
const CLI = join(import.meta.dirname, '../dist/lib/cli/main.js');
const TELL_PEAK =
  'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';

let quantity = 0;

function* files() {
  const random = seeded(1);
  for (let first = 0; first < ITEMS; first += ITEMS_A_FILE) {
    yield Array.from({ length: Math.min(ITEMS_A_FILE, ITEMS - first) }, (_, index) => {
      const row = randomRow(ORDERS, first + index, random);
      quantity += row.qty;
      return { Item: toItem(row) };
    });
  }
}

const cwd = await mkdtemp(join(tmpdir(), 'tailrace-'));
const server = await startPostgres();
const aws = await startLocalAws({ database: await server.createDatabase(), latencyMs: LATENCY_MS });
try {
  const source = writeExport(cwd, 'bench', files());
  await aws.query(createTable('postgres', 'orders', ORDERS));
  await writeFile(join(cwd, 'orders.yaml'), 'name: orders\nsource: Orders\nsql: { table: orders }\n');
  const { env } = aws;
  const db = [env.TAILRACE_CLUSTER_ARN, env.TAILRACE_SECRET_ARN, env.TAILRACE_DATABASE].join();

  for (const command of ['backfill', 'verify']) {
    const words = ['--import', TELL_PEAK, CLI, command, '--mappings', 'orders.yaml', '--db', db, source];
    const [started, calls] = [performance.now(), aws.calls];
    const { stderr } = await promisify(execFile)(process.execPath, words, { cwd, env });
    const seconds = (performance.now() - started) / 1000;
    const peak = Math.round(Number(/^peak (\d+)$/m.exec(stderr)?.[1]) / 1024);
    const [items, rate] = [ITEMS, ITEMS / seconds].map((number) =>
      Math.round(number).toLocaleString('en-US'),
    );
    console.log(
      `${command}: ${items} items in ${seconds.toFixed(1)} s, ${rate} items/s, ${aws.calls - calls} calls, peak memory ${peak} MB`,
    );
    if (!(peak < MEMORY_LIMIT_MB)) throw new Error(`${command} must stay under ${MEMORY_LIMIT_MB} MB`);
  }
  const [stored] = await aws.query('SELECT count(*) AS items, sum(qty) AS quantity FROM orders');
  if (stored.items !== ITEMS || stored.quantity !== quantity) throw new Error('the table is not the export');
} finally {
  await aws.close();
  await server.stop();
  await rm(cwd, { recursive: true, force: true });
}
