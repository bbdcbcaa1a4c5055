import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { root } from '../scripts/bundle.js';
import { forkHandler } from '../test/support/handler-process.js';
import {
  answerOf,
  bundleFor,
  type Case,
  checkRows,
  type Figures,
  measure,
  median,
  openArena,
  scratch,
} from './contest.js';
import { bytesOfTable } from './database-load.js';
import { COMPOSITE, NARROW, ORDERS, WIDE } from './tables.js';
import { together } from './together.js';
import { generate } from './workload.js';

const whole = (number: number) => Math.round(number).toLocaleString('en-US');

function show(name: string, figures: Figures) {
  const { rate, calls, bytesAChange, handlerCpu, databaseCpu, walBytesAChange, peakMb } = figures;
  const each = [
    `${whole(bytesAChange)} bytes sent`,
    `${handlerCpu.toFixed(1)} µs of the handler`,
    databaseCpu > 0.2 && `${databaseCpu.toFixed(1)} µs of the database`,
    walBytesAChange > 1 && `${whole(walBytesAChange)} bytes of WAL`,
  ];
  console.log(
    `  ${name.padEnd(14)} ${whole(rate).padStart(8)} changes/s ${calls.toFixed(1).padStart(6)} calls ${whole(peakMb).padStart(4)} MB; a change: ${each.filter(Boolean).join(', ')}`,
  );
}

function verdict(what: string, value: number, target?: number, atMost = false) {
  const met =
    target === undefined
      ? ''
      : ` (target ${atMost ? '≤' : '≥'} ${target}: ${(atMost ? value <= target : value >= target) ? 'met' : 'MISSED'})`;
  console.log(`  → ${what}: ${value.toFixed(2)}${met}`);
}

async function shown(contender: string, setting: Case, name = contender): Promise<Figures> {
  const [figures] = await measure([contender], setting);
  show(name, figures);
  return figures;
}

/** `targets` gives, for each peer, the least that Tailrace's rate should be over that peer's. */
async function against(targets: Record<string, number | undefined>, setting: Case) {
  const peers = Object.keys(targets);
  const [ours, ...theirs] = await measure(['tailrace', ...peers], setting);
  show('tailrace', ours);
  for (const [place, peer] of peers.entries()) show(peer, theirs[place]);
  for (const [place, peer] of peers.entries())
    verdict(`rate over ${peer}`, ours.rate / theirs[place].rate, targets[peer]);
  return [ours, ...theirs];
}

/** `rowsAChange` is for a mapping that writes several rows for each change. */
async function besidePlain(setting: Case, target: number, plain: Case = {}, rowsAChange = 1) {
  const [base, ours] = [await shown('tailrace', plain, 'plain'), await shown('tailrace', setting)];
  verdict('row rate over plain', (ours.rate * rowsAChange) / base.rate, target);
}

const mapped = (settings: object): Case => ({
  mappings: [{ name: 't', source: 't', otherColumns: 'match', sql: {}, ...settings }],
});
const SLOWER_PEERS = { drizzle: undefined, 'batch-execute': undefined };
const NO_SLOWER = { kysely: 0.95 };
const FORMATS = ['dynamodb on kinesis', 'debezium', 'dms', 'maxwell', 'canal', 'goldengate', 'striim'];

const withBadRows = (spoil: object, prepare?: Case['prepare']): Case => ({
  prepare,
  alter: (row, at) => (at % 500 === 0 ? { ...row, ...spoil } : row),
  check: async (aws) =>
    assert(
      aws.objects(aws.env.TAILRACE_QUARANTINE_BUCKET).length > 0 &&
        (await aws.query('SELECT 1 FROM t LIMIT 1')).length,
    ),
});

const ledgerSize = (setting: Case, target?: number) =>
  measure(['tailrace'], {
    ...setting,
    async check(aws, made) {
      await checkRows(aws, {}, made);
      const [ledger, table] = [await bytesOfTable(aws, 'tailrace.ledger'), await bytesOfTable(aws, 't')];
      console.log(
        `  ${whole(ledger / 1e3)} KB beside a table of ${whole(table / 1e3)} KB and ${whole(made.rows)} rows`,
      );
      const [{ entries }] = await aws.query('SELECT count(*) AS entries FROM tailrace.ledger');
      console.log(
        `  ${whole(ledger / Number(entries))} bytes an entry, and ${whole(table / made.rows)} a row`,
      );
      verdict('ledger over table', ledger / table, target, true);
    },
  });

/** From a binlog, each row refers to one of 50,000 customers. Under `isParent`, other rows may refer to it too. */
const withForeignKeys = (action: string, isParent = false): Case => ({
  format: 'maxwell',
  prepare: (aws) =>
    aws.query(`CREATE TABLE customers AS SELECT 'c-' || n AS id FROM generate_series(0, 49999) n;
      ALTER TABLE customers ADD PRIMARY KEY (id);
      ALTER TABLE t ADD FOREIGN KEY (customer) REFERENCES customers ON DELETE ${action};
      ${isParent ? `CREATE TABLE lines (id text PRIMARY KEY REFERENCES t ON DELETE ${action})` : ''}`),
});

const MILLIONS = 5_000_000;

export const cases: Record<string, () => Promise<unknown>> = {
  async 'batches of 5,000'() {
    const [ours, oneCall] = await against({ 'one-call': 0.8, kysely: 3 }, {});
    verdict('WAL over one-call', ours.walBytesAChange / oneCall.walBytesAChange, 1.5, true);
  },
  'batches of 100': () => against({ 'one-call': 0.9, kysely: 1.8 }, { batchSize: 100, batches: 200 }),
  async 'other peers'() {
    await against({ ...SLOWER_PEERS, copy: undefined }, {});
    await against(SLOWER_PEERS, { batchSize: 100, batches: 200 });
    await shown('call-a-record', { batchSize: 100, batches: 3 });
  },
  'ledger size': () => ledgerSize({}, 0.8),
  'ledger size, with no log position': () => ledgerSize({ format: 'canal' }),
  async 'eight handlers'() {
    for (const handlers of [1, 8])
      for (const contender of ['tailrace', 'one-call']) await together(contender, handlers);
  },
  'log mode': () => against({ kysely: 2 }, { mode: 'log' }),
  mysql: () => against({ kysely: 1.6 }, { engine: 'mysql' }),
  ...Object.fromEntries(
    FORMATS.map((format) => [
      `format: ${format}`,
      () => against({ kysely: 2.5 }, { format, wholeImages: true }),
    ]),
  ),
  '50 tables': () => against({ kysely: 5 }, { format: 'dms', tables: 50 }),
  async parquet() {
    const [ours, peer] = await against({ parquetjs: 3 }, { mode: 'lake' });
    verdict('bytes over the peer', ours.bytesAChange / peer.bytesAChange, 0.7, true);
  },
  expressions: () =>
    besidePlain(
      mapped({
        where: "status <> 'DRAFT' AND qty >= 0",
        columns: { price: { expr: 'price * 1.2' }, region: { expr: 'UPPER(region)' } },
      }),
      0.6,
    ),
  masks: () =>
    besidePlain(
      {
        ...mapped({
          hashKeySecret: 'key',
          mask: { customer: 'hmac', note: { method: 'partial', keepLast: 4 } },
        }),
        prepare: async (aws) => aws.putSecret('key', 'a key for the benchmark alone'),
      },
      0.6,
    ),
  'child tables': () =>
    besidePlain(
      {
        ...mapped({
          explode: 'lines',
          otherColumns: 'ignore',
          columns: { id: 'id', n: 'item_index', sku: 'item.sku', qty: 'item.qty' },
        }),
        batchSize: 4000,
        alter: (row) => ({
          ...row,
          lines: [0, 1, 2].map((n) => ({ sku: `${row.customer}-${n}`, qty: row.qty })),
        }),
        prepare: (aws) =>
          aws.query('DROP TABLE t; CREATE TABLE t (id text, n int, sku text, qty int, PRIMARY KEY (id, n))'),
        check: (aws, made) =>
          checkRows(aws, {}, { ...made, rows: made.rows * 3, quantity: made.quantity * 3 }),
      },
      0.6,
      {},
      3,
    ),
  'partial images': () => besidePlain({ format: 'goldengate' }, 0.6),
  async 'cascading foreign keys'() {
    for (const isParent of [false, true])
      await besidePlain(withForeignKeys('CASCADE', isParent), 0.6, withForeignKeys('NO ACTION', isParent));
  },
  '10 bad records, by type': () => besidePlain(withBadRows({ qty: 'many' }), 0.3),
  '10 bad records, by constraint': () =>
    besidePlain(
      withBadRows({ qty: -1 }, (aws) => aws.query('ALTER TABLE t ADD CHECK (qty >= 0)')),
      0.3,
    ),
  '5 million rows': () =>
    besidePlain(
      {
        async whenWarm(aws) {
          await aws.query(
            `INSERT INTO t SELECT 'o-' || n || 'x', 'c', 'OLD', 'eu', 1, 1, true, now(), 'note' FROM generate_series(1, ${MILLIONS}) n`,
          );
          await aws.query(`INSERT INTO tailrace.ledger (row_key, times, state, newest)
            SELECT CAST(left(CAST(row_key AS text), 13) || left(md5(int4send(n)), 20) AS uuid), times, 'w', newest
            FROM (SELECT * FROM tailrace.ledger LIMIT 1) one, generate_series(1, ${MILLIONS}) n`);
          for (const statement of ['VACUUM ANALYZE', 'CHECKPOINT']) await aws.query(statement);
        },
        check: (aws, made) => checkRows(aws, {}, made, "status <> 'OLD'"),
      },
      0.6,
    ),
  async 'cold start'() {
    const { aws, env } = await openArena({});
    const { events } = generate({ batchSize: 1, batches: 12 });
    const times = { tailrace: [] as number[], 'call-a-record': [] as number[] };
    for (const [contender, own] of Object.entries(times)) {
      const bundle = await bundleFor(contender);
      for (const event of events) {
        const handler = forkHandler(bundle, env);
        own.push((await answerOf(handler, event)).sinceLaunchMs);
        await handler.stop();
      }
      console.log(`  ${contender.padEnd(16)} ${whole(median(own))} ms from launch to the first commit`);
    }
    await aws.close();
    verdict(
      'time over a bare SDK handler',
      median(times.tailrace) / median(times['call-a-record']),
      1.6,
      true,
    );
  },
  async 'memory on 6 MB events'() {
    const setting = { batchSize: 8500 };
    console.log(`  events of ${(generate(setting).events[5].length / 1e6).toFixed(1)} MB`);
    for (const mode of ['replicate', 'lake'] as const) {
      const [{ firstPeakMb, peakMb }] = await measure(['tailrace'], { ...setting, mode });
      verdict(`${mode}, peak MB on one event`, firstPeakMb, 256, true);
      verdict(`${mode}, peak MB over 24 in a row`, peakMb);
    }
  },
  'shape: 3 columns': () => against(NO_SLOWER, { shape: NARROW }),
  'shape: 100 columns': () => against(NO_SLOWER, { shape: WIDE, batchSize: 1000 }),
  'shape: 100 KB items': () => against(NO_SLOWER, { shape: { ...ORDERS, padding: 100_000 }, batchSize: 40 }),
  'shape: 100 hot keys': () => against(NO_SLOWER, { hotKeys: 100 }),
  'shape: composite and binary key': () => against(NO_SLOWER, { shape: COMPOSITE }),
  'shape: one record': () => against(NO_SLOWER, { batchSize: 1, batches: 200 }),
  async 'tailrace run'() {
    for (const batches of [0, 36]) {
      const { aws, url } = await openArena({});
      const made = generate({ batches, batchSize: batches ? 5000 : 25 });
      const [mapping, input] = [join(scratch, 'mapping.yaml'), join(scratch, 'events.jsonl')];
      writeFileSync(mapping, '{ name: t, source: t, sql: {} }');
      writeFileSync(input, made.events.join('\n'));
      const started = performance.now();
      await promisify(execFile)(
        process.execPath,
        [join(root, 'dist/lib/cli/main.js'), 'run', '--mappings', mapping, '--db', url, input],
        { cwd: scratch },
      );
      const seconds = (performance.now() - started) / 1000;
      await checkRows(aws, {}, made).finally(aws.close);
      console.log(
        `  ${whole(made.changes)} changes in ${seconds.toFixed(2)} s, start-up included: ${whole(made.changes / seconds)} a second`,
      );
    }
  },
};
