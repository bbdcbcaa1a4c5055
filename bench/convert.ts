/**
 * CSV to Parquet, then ORC beside Parquet: `npx tsx bench/convert.ts [megabytes] [contender…]`.
 * Each contender runs in its own process, and DuckDB checks what it wrote. `formats` is the second part.
 */
import { execFileSync } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { formatTable } from '../lib/cli/support/output.js';
import { slices } from '../lib/event/collections.js';

type Conversion = (input: string, output: string) => Promise<unknown>;

/** Each loads its libraries, which is not timed, and gives its conversion. */
const contenders: Record<string, () => Promise<Conversion>> = {
  // It is told the types, holds the price as a double, and reads the file once.
  async 'parquetjs-lite'() {
    const { parse } = await import('csv-parse');
    const { ParquetSchema, ParquetWriter } = createRequire(import.meta.url)('parquetjs-lite');
    const types = { id: 'INT32', account: 'INT64', zip: 'UTF8', sym: 'UTF8', qty: 'INT32', px: 'DOUBLE' };
    const fields = Object.entries({ ...types, at: 'TIMESTAMP_MILLIS', open: 'BOOLEAN', comment: 'UTF8' });
    const schema = new ParquetSchema(
      Object.fromEntries(
        fields.map(([name, type]) => [name, { type, optional: true, compression: 'SNAPPY' }]),
      ),
    );
    return async (input, output) => {
      const writer = await ParquetWriter.openFile(schema, output);
      for await (const row of createReadStream(input).pipe(parse({ from: 2 }))) {
        const [id, account, zip, sym, qty, px, at, open, comment] = row;
        const parsed = {
          id: +id,
          account: +account,
          qty: +qty,
          px: +px,
          at: new Date(at),
          open: open === 'true',
        };
        await writer.appendRow({ ...parsed, zip, sym, comment });
      }
      await writer.close();
    };
  },
  async tailrace() {
    return (await import('../lib/library/convert.js')).convert;
  },
  async duckdb() {
    const connection = await duckdb();
    return (input, output) => connection.run(`COPY (FROM read_csv($1)) TO ${quoted(output)}`, [input]);
  },
};

async function duckdb() {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  return (await DuckDBInstance.create()).connect();
}

const quoted = (text: string) => `'${text.replaceAll("'", "''")}'`;

async function writeTrades(path: string, bytes: number) {
  const expected = { rows: 0, quantity: 0 };
  let seed = 1;
  const random = (below: number) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % below;
  };
  function line() {
    const id = ++expected.rows;
    const quantity = random(10_000);
    expected.quantity += quantity;
    const zip = String(random(100_000)).padStart(5, '0');
    const sym = ['MSFT', 'AAPL', 'AMZN', 'GOOG', 'NVDA'][random(5)];
    const px = (random(10_000_000) / 10_000).toFixed(4);
    const at = new Date(1_700_000_000_000 + id * 137).toISOString();
    const comment =
      id % 10 ? `order ${random(1e9)} from desk ${random(40)}` : '"late, and marked ""urgent"""';
    return `${id},${1e12 + random(1e9)},${zip},${sym},${quantity},${px},${at},${id % 3 === 0},${comment}\n`;
  }
  function* text() {
    yield 'id,account,zip,sym,qty,px,at,open,comment\n';
    for (let written = 0; written < bytes; ) {
      const lines = Array.from({ length: 1000 }, line).join('');
      written += lines.length;
      yield lines;
    }
  }
  await writeFile(path, text());
  return expected;
}

async function measure(name: string, input: string, output: string) {
  const convert = await contenders[name]();
  const started = performance.now();
  const cpu = await cpuSecondsOf(() => convert(input, output));
  const seconds = (performance.now() - started) / 1000;
  const peak = (process.resourceUsage().maxRSS * 1024) / 1e6;
  console.log(JSON.stringify({ seconds, cpu, peak }));
}

const cpuSecondsOf = async (work: () => Promise<unknown>) => {
  const usage = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(usage);
  return (user + system) / 1e6;
};

const FORMAT_ROWS = 200_000;

/** Writes rows that are in memory, and reads every column back. The best of three rounds counts. */
async function compareFormats(input: string, folder: string) {
  const { CsvSource, DataStream, OrcSink, OrcSource, ParquetSink, ParquetSource } = await import(
    '../lib/index.js'
  );
  const source = CsvSource(input).toDataStream().take(FORMAT_ROWS);
  const [schema, rows] = [await source.schema(), (await source.collect()).map((row) => row.values)];
  const inMemory = new DataStream(async () => ({ schema, batches: Readable.from(slices(rows, 1024)) }));
  const formats = { parquet: [ParquetSink, ParquetSource], orc: [OrcSink, OrcSource] } as const;
  const table = [];
  for (const [name, [Sink, Source]] of Object.entries(formats)) {
    const path = join(folder, `rows.${name}`);
    const read = async () => {
      let last;
      for await (last of Source(path).toDataStream());
      if (String(last?.values.at(-1)) !== String(rows.at(-1)?.at(-1)))
        throw new Error(`${name} read the wrong rows`);
    };
    const rates = [];
    for (const work of [() => inMemory.to(Sink(path)), read]) {
      const seconds = [await cpuSecondsOf(work), await cpuSecondsOf(work), await cpuSecondsOf(work)];
      rates.push(Math.round(rows.length / Math.min(...seconds)).toLocaleString('en-US'));
    }
    table.push([name, ...rates, ((await stat(path)).size / 1e6).toFixed(1)]);
  }
  console.log(`\nRows a CPU second, over ${rows.length.toLocaleString('en-US')} of those rows`);
  console.log(formatTable(['format', 'writing', 'reading', 'file MB'], table));
}

async function compare(megabytes: number, names: string[]) {
  const folder = await mkdtemp(join(tmpdir(), 'tailrace-bench-'));
  try {
    const input = join(folder, 'trades.csv');
    const expected = await writeTrades(input, megabytes * 1e6);
    const results = names
      .filter((name) => name !== 'formats')
      .map((name) => {
        const output = join(folder, `${name}.parquet`);
        const args = [...process.execArgv, fileURLToPath(import.meta.url), '--measure', name, input, output];
        return { name, output, ...JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' })) };
      });
    const judge = await duckdb();
    const rows = [];
    for (const { name, output, seconds, cpu, peak } of results) {
      const found = await judge.runAndReadAll('SELECT count(*), sum(qty) FROM read_parquet($1)', [output]);
      if (found.getRows().join() !== `${expected.rows},${expected.quantity}`) {
        throw new Error(`${name} wrote the wrong rows`);
      }
      const size = (await stat(output)).size / 1e6;
      const speed = `${(results[0].seconds / seconds).toFixed(1)}x`;
      rows.push([name, seconds.toFixed(1), cpu.toFixed(1), speed, peak.toFixed(0), size.toFixed(1)]);
    }
    console.log(`CSV to Parquet: ${megabytes} MB, ${expected.rows.toLocaleString('en-US')} rows`);
    console.log(formatTable(['contender', 'seconds', 'CPU seconds', 'speed', 'peak MB', 'file MB'], rows));
    if (names.includes('formats')) await compareFormats(input, folder);
  } finally {
    await rm(folder, { recursive: true });
  }
}

const [first = '100', ...rest] = process.argv.slice(2);
if (first === '--measure') await measure(rest[0], rest[1], rest[2]);
else await compare(Number(first), rest.length > 0 ? rest : [...Object.keys(contenders), 'formats']);
