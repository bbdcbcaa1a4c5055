// Sends an example's events through the built handlers, over local stand-ins for AWS, and prints what they wrote.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatTable } from '../lib/cli/support/output.js';
import { slices } from '../lib/event/collections.js';
import { toText } from '../lib/event/json.js';
import { readParquet } from '../lib/files/parquet/reader.js';
import type { QuarantineObject } from '../lib/pipeline/quarantine.js';
import { readRecords } from '../lib/sources/event-file.js';
import { type LocalTailrace, startTailrace } from '../lib/testing/index.js';

const EXAMPLES = ['orders', 'single-table', 'dms-wildcard', 'masking'];
/** Small, so that late and repeated records arrive in a later invocation. */
const BATCH_SIZE = 5;

const [example = 'orders'] = process.argv.slice(2);
if (!EXAMPLES.includes(example)) {
  console.error(`There is no example "${example}". Choose from: ${EXAMPLES.join(', ')}.`);
  process.exit(2);
}
const folder = join(import.meta.dirname, example);
const files = (prefix: string) =>
  readdirSync(folder).flatMap((name) => (name.startsWith(prefix) ? join(folder, name) : []));

const tailrace = await startTailrace({ mappings: join(folder, 'mappings.yaml') });
try {
  tailrace.aws.putSecret('tailrace/hash-key', 'a made-up key, for the examples only');
  for (const file of files('schema')) await tailrace.query(readFileSync(file, 'utf8'));
  const records = [];
  for await (const record of readRecords(files('events'))) records.push(record);
  for (const batch of slices(records, BATCH_SIZE)) await tailrace.send(batch);

  console.log(`Sent ${records.length} records through the handlers; see examples/${example}/README.md.`);
  await printTables(tailrace);
  printQuarantine(tailrace);
  await printLake(tailrace);
} finally {
  await tailrace.close();
}

function print(title: string, headers: string[], rows: unknown[][]): void {
  console.log(`\n${title}\n${formatTable(headers, rows).replace(/^/gm, '  ')}`);
}

async function printTables({ query }: LocalTailrace): Promise<void> {
  await query(`SET TIME ZONE 'UTC'`);
  const tables = await query(`SELECT CAST(relid AS regclass)::text AS name FROM pg_stat_user_tables
    WHERE schemaname <> 'tailrace' ORDER BY relid`);
  for (const { name } of tables) {
    const rows = await query(`SELECT * FROM ${name} ORDER BY 1, 2 DESC`);
    print(`Table ${name}`, Object.keys(rows[0] ?? {}), rows.map(Object.values));
  }
}

function printQuarantine({ quarantine }: LocalTailrace): void {
  const rows = quarantine().flatMap(({ body }) => {
    const { sink, entries }: QuarantineObject = JSON.parse(Buffer.from(body).toString());
    return entries.flatMap(({ problems }) => problems.map(({ mapping, reason }) => [sink, mapping, reason]));
  });
  if (rows.length) print('Quarantine', ['sink', 'mapping', 'reason'], rows);
}

async function printLake({ lakeFiles }: LocalTailrace): Promise<void> {
  for (const { key, body } of lakeFiles()) {
    const file = await readParquet(body);
    const names = file.schema.columns.map(({ name }) => name);
    const shown = ['_op', ...names.filter((name) => !/^(_|tailrace_)/.test(name))];
    const rows = [];
    for await (const batch of file.batches()) rows.push(...batch);
    print(
      `Parquet file ${key}`,
      shown,
      rows.map((row) => shown.map((name) => toText(row[names.indexOf(name)] ?? ''))),
    );
  }
}
