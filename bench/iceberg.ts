// Merges into Iceberg tables through the S3 stand-in, beside Trino.
// Run with: npm run build && TAILRACE_TEST_TRINO=FOLDER npx tsx bench/iceberg.ts [merge|day] [merges]
// With TAILRACE_BENCH_PROFILE set, each run of the function leaves a .cpuprofile in this folder.

import '../test/support/offline.js';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Decimal } from '../lib/event/decimal.js';
import { Temporal } from '../lib/event/temporal.js';
import { s3Store } from '../lib/files/s3-store.js';
import type { Store } from '../lib/files/store.js';
import { parseMappings } from '../lib/mapping/load.js';
import { DecodedBatch, deliver } from '../lib/pipeline/deliver.js';
import { glueCatalog } from '../lib/sinks/lake/catalog.js';
import { IcebergTable } from '../lib/sinks/lake/iceberg/iceberg-table.js';
import { merge } from '../lib/sinks/lake/iceberg/merger.js';
import { lakeSink } from '../lib/sinks/lake/sink.js';
import { readLakeTable } from '../lib/sinks/lake/table.js';
import { dynamoRecord, startLocalAws } from '../lib/testing/index.js';
import { LAMBDA_HEAP, NODE_24, requireEngine } from '../test/support/engines.js';
import { seeded } from '../test/support/random.js';
import { JAVA_OPTIONS, startTrino } from '../test/support/start-trino.js';
import { withTrino } from '../test/support/trino.js';

const LATENCY_MS = 20;
/** What Lambda would pass to a function of 512 MB. V8 fills a larger young generation whether it needs to or not. */
const SMALL_HEAP = ['--max-semi-space-size=25', '--max-old-space-size=461'];
const BATCH = 10_000;
const NOW = Math.floor(Date.now() / 1000);
const SEQUENCE = 10n ** 21n;

const mappingOf = (name: string) => ({
  name,
  source: name,
  keyColumns: ['id'],
  columns: {
    id: { type: 'long' },
    customer: { type: 'string' },
    status: { type: 'string' },
    price: { type: 'decimal(12,2)' },
    quantity: { type: 'int' },
    placed: { type: 'timestamp', epoch: 'seconds' },
    note: { type: 'string' },
  },
  parquet: { prefix: name, iceberg: true },
});

const valuesOf = (n: number) => ({
  customer: `customer-${(n * 31) % 20_011}`,
  status: ['NEW', 'PAID', 'SHIPPED'][n % 3],
  price: ((n * 104_729) % 1_000_003) / 100,
  quantity: n % 97,
  placed: NOW - (n % 86_400),
  note: `note ${((n * 2_654_435_761) % 2 ** 32).toString(36)}`,
});

/** Runs the deployed bundle once, in a process of its own, as a cold function would. */
const IN_CHILD = `
  const { handler } = await import(${JSON.stringify(fileURLToPath(new URL('../dist/functions/merge/index.mjs', import.meta.url)))});
  const [started, before] = [performance.now(), process.cpuUsage()];
  await handler({}, {});
  const { user, system } = process.cpuUsage(before);
  const peak = /VmHWM:\\s*(\\d+)/.exec((await import('node:fs')).readFileSync('/proc/self/status', 'utf8'))[1];
  console.error(JSON.stringify({ ms: Math.round(performance.now() - started), cpuMs: Math.round((user + system) / 1000), peakMb: Math.round(peak / 1024) }));
  process.exit();`;

async function openLake() {
  const aws = await startLocalAws({ database: false });
  Object.assign(process.env, aws.env);
  const store = s3Store(aws.env.TAILRACE_LAKE_BUCKET);
  const sink = lakeSink(store, { catalog: glueCatalog(aws.env.TAILRACE_GLUE_DATABASE) });
  const random = seeded(1);
  let sent = 0;

  /** One in ten is a delete. */
  async function change(name: string, count: number, keys: number) {
    const mappings = parseMappings(JSON.stringify(mappingOf(name)), name);
    for (let left = count; left > 0; left -= BATCH) {
      const records = Array.from({ length: Math.min(left, BATCH) }, () => {
        const op = ++sent % 10 ? 'update' : 'delete';
        const newImage = op === 'update' ? valuesOf(sent) : undefined;
        return dynamoRecord({
          table: name,
          op,
          keys: { id: random.below(keys) },
          newImage,
          sequence: SEQUENCE + BigInt(sent),
          time: NOW,
        });
      });
      await deliver(new DecodedBatch(records), mappings, sink);
    }
  }

  async function mergeHere(into: Store = store) {
    const { failures } = await merge(into, { onlyBusy: true });
    if (failures.length) throw new Error(failures.join('\n'));
  }

  /** Writes the table's files directly, in key order, since sending so many rows would take most of the time. */
  async function fill(name: string, rows: number) {
    aws.putMapping(mappingOf(name));
    await change(name, 1, 1);
    await mergeHere();
    function* batches() {
      for (let start = 0; start < rows; start += BATCH)
        yield Array.from({ length: BATCH }, (_, at) => {
          const id = start + at;
          const { customer, status, price, quantity, placed, note } = valuesOf(id);
          const position = `00000m${SEQUENCE / 2n + BigInt((id * 2_654_435_761) % 2 ** 32)}`;
          const time = new Temporal('timestamp', placed);
          return [
            BigInt(id),
            customer,
            status,
            Decimal.from(price),
            quantity,
            time,
            note,
            name,
            `w ${placed} -2 ${position}`,
          ];
        });
    }
    await new IcebergTable(store, (await readLakeTable(store, name)).table).attempt(async (draft) => {
      draft.drop(draft.data);
      await draft.addRows(batches());
      return draft.commit();
    });
  }

  async function mergeInFunction(heap = LAMBDA_HEAP) {
    let requests = 0;
    aws.faults = () => sleep(LATENCY_MS).then(() => void requests++);
    const flags = [...heap, ...(process.env.TAILRACE_BENCH_PROFILE ? ['--cpu-prof'] : [])];
    const { stderr } = await promisify(execFile)(
      requireEngine(NODE_24),
      [...flags, '--input-type=module', '-e', IN_CHILD],
      { env: aws.env },
    );
    aws.faults = undefined;
    return { ...JSON.parse(stderr.trim().split('\n').at(-1) as string), requests };
  }

  return { aws, store, change, fill, mergeHere, mergeInFunction };
}

type Lake = Awaited<ReturnType<typeof openLake>>;

/** With its optimising compiler on, as in production. */
async function onTrino(
  { aws }: Lake,
  use: (timed: (sql: string) => Promise<{ ms: number; cpuMs: number }>) => Promise<void>,
) {
  if (!process.env.TAILRACE_TEST_TRINO) return console.log('Set TAILRACE_TEST_TRINO to compare with Trino.');
  const stop = await startTrino(JAVA_OPTIONS.filter((option) => !option.includes('TieredStop')));
  /** Linux counts in hundredths of a second. */
  const cpuMs = () => {
    const [user, system] = readFileSync(`/proc/${process.env.TAILRACE_TEST_TRINO_PID}/stat`, 'utf8')
      .split(' ')
      .slice(13);
    return (Number(user) + Number(system)) * 10;
  };
  await withTrino(aws, (query) =>
    use(async (sql) => {
      const [started, before] = [performance.now(), cpuMs()];
      await query(sql);
      return { ms: Math.round(performance.now() - started), cpuMs: cpuMs() - before };
    }),
  ).finally(stop);
}

async function merges(lake: Lake) {
  const results = {};
  const sizes = { small: 200_000, large: 2_000_000 };
  for (const [name, rows] of Object.entries(sizes)) await lake.fill(name, rows);
  for (const [name, rows] of Object.entries(sizes)) {
    await lake.change(name, 10, rows);
    results[`10 changes into ${rows}`] = await lake.mergeInFunction();
  }
  await lake.change('large', 50_000, sizes.large);
  results[`50000 changes into ${sizes.large}`] = await lake.mergeInFunction();
  await lake.fill('tight', sizes.large);
  await lake.change('tight', 50_000, sizes.large);
  results['the same, with the heap of a 512 MB function'] = await lake.mergeInFunction(SMALL_HEAP);
  console.table(results);

  // Trino is given the lake's files of those changes, and has no tombstones to keep.
  const columns = Object.keys(mappingOf('').columns);
  const given = columns.map((name) => `c.${name}`);
  await onTrino(lake, async (timed) => {
    const runs = [];
    for (const pass of [1, 2, 3]) {
      runs.push(
        await timed(`MERGE INTO iceberg.lake.large_iceberg t
          USING (SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY _position DESC) AS nth FROM large) WHERE nth = 1) c
          ON t.id = c.id
          WHEN MATCHED AND c._op = 'delete' THEN DELETE
          WHEN MATCHED THEN UPDATE SET ${columns.map((name) => `${name} = c.${name}`)}, tailrace_entry = c._position || '${pass}'
          WHEN NOT MATCHED AND c._op <> 'delete' THEN INSERT VALUES (${given}, c._source_table, c._position)`),
      );
    }
    console.table(Object.fromEntries(runs.map((run, at) => [`Trino's MERGE INTO, run ${at + 1}`, run])));
  });
}

/** A day of one-minute merges, with the clock moved on for each. */
async function day(lake: Lake, count: number) {
  const [rows, changes] = [200_000, 100];
  await lake.fill('fresh', rows);
  await lake.fill('worn', rows);
  let ahead = 0;
  const { now } = Date;
  Date.now = () => now() + ahead;
  const writtenAt = new Map<string, Date>();
  const store: Store = {
    ...lake.store,
    put: (key, body) => lake.store.put(key, body).then(() => void writtenAt.set(key, new Date(Date.now()))),
    async *list(prefix) {
      for await (const object of lake.store.list(prefix))
        yield { ...object, modified: writtenAt.get(object.key) ?? object.modified };
    },
  };
  const growth = {};
  for (let minute = 1; minute <= count; minute++, ahead += 60_000) {
    await lake.change('worn', changes, rows);
    await lake.mergeHere(store);
    if (minute % (count / 4)) continue;
    const objects = lake.aws.objects(lake.aws.env.TAILRACE_LAKE_BUCKET, '_tailrace/iceberg/tables/worn/');
    const newest = objects.findLast(({ key }) => key.endsWith('.metadata.json'))?.body;
    const { snapshots } = JSON.parse(String(newest));
    const { 'total-data-files': data, 'total-delete-files': deletes } = snapshots.at(-1).summary;
    growth[`after ${minute} merges`] = {
      data,
      deletes,
      snapshots: snapshots.length,
      metadataBytes: newest?.length,
      objects: objects.length,
    };
  }
  Date.now = now;
  console.table(growth);

  await onTrino(lake, async (timed) => {
    const queries = { count: 'SELECT count(*) FROM T', 'one key': 'SELECT * FROM T WHERE id = 123456' };
    const times: Record<string, { ms: number; cpuMs: number }[]> = {};
    for (let round = 0; round < 25; round++)
      for (const [name, sql] of Object.entries(queries))
        for (const table of ['fresh', 'worn']) {
          const time = await timed(sql.replace(/\bT\b/, `iceberg.lake.${table}_iceberg`));
          // The first rounds warm the JVM up.
          if (round >= 10) times[`${name}, ${table}`] = [...(times[`${name}, ${table}`] ?? []), time];
        }
    const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1];
    const medians = Object.entries(times).map(([name, all]) => [
      name,
      { ms: median(all.map(({ ms }) => ms)), cpuMs: median(all.map(({ cpuMs }) => cpuMs)) },
    ]);
    console.table(Object.fromEntries(medians));
  });
}

const [only, count = '1440'] = process.argv.slice(2);
for (const [name, run] of Object.entries({ merge: merges, day: (lake: Lake) => day(lake, Number(count)) })) {
  if (only && only !== name) continue;
  const lake = await openLake();
  await run(lake).finally(lake.aws.close);
}
