// Times the built CLI and library at one size and ten times it, and checks what they did.
// Run after npm run build, with: npx tsx bench/commands.ts [rows] [group…]
// With TAILRACE_BENCH_PROFILE set to a folder, each step leaves a .cpuprofile there.
import '../test/support/offline.js';
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { formatTable } from '../lib/cli/support/output.js';
import { inTemporaryFolder } from '../lib/files/temporary.js';
import { seeded } from '../test/support/random.js';
import { startPostgres } from '../test/support/servers.js';

const CLI = join(import.meta.dirname, '../dist/lib/cli/main.js');
const LIBRARY = join(import.meta.dirname, '../dist/lib/index.js');
/** Not `maxRSS`, which starts from that of this process. */
const TELL_USAGE = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync } from 'node:fs';
  process.on('exit', () => {
    const { user, system } = process.cpuUsage();
    console.error('usage', (user + system) / 1e6, /VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
  });`)}`;

const [usual = '10000', ...wanted] = process.argv.slice(2);
const server = await startPostgres();
const results = new Map<string, { size: number; seconds: number; cpu: number; peak: number }[]>();

async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  const answer = await client.query(sql).finally(() => client.end());
  return Object.values([answer].flat().at(-1)?.rows[0] ?? {}).map(Number);
}

/** Ways to run a step in a folder. One without a name only prepares for others. */
function stepsIn(cwd: string) {
  function node(name: string, size: number, words: string[], code = 0) {
    const folder = process.env.TAILRACE_BENCH_PROFILE;
    const file = `${name.replace(/\W+/g, '-')}.cpuprofile`;
    const profile =
      folder && name ? ['--cpu-prof', `--cpu-prof-dir=${folder}`, `--cpu-prof-name=${file}`] : [];
    const started = performance.now();
    const { status, stdout, stderr } = spawnSync(
      process.execPath,
      [...profile, '--import', TELL_USAGE, ...words],
      {
        cwd,
        encoding: 'utf8',
        maxBuffer: 1 << 30,
      },
    );
    const seconds = (performance.now() - started) / 1000;
    assert.equal(status, code, `${words.join(' ')}\n${stdout.slice(0, 2000)}${stderr}`);
    const [cpu, peak] = /^usage (\S+) (\d+)$/m.exec(stderr).slice(1).map(Number);
    if (name) results.set(name, [...(results.get(name) ?? []), { size, seconds, cpu, peak: peak / 1024 }]);
    return stdout;
  }
  return {
    cli: (name: string, size: number, line: string, code = 0) =>
      JSON.parse(
        node(name, size, [CLI, ...(line.match(/"[^"]*"|\S+/g) as string[]).map(unquoted), '--json'], code),
      ),
    program: (name: string, size: number, text: string) =>
      node(name, size, [
        '--input-type=module',
        '-e',
        `const tailrace = await import(${JSON.stringify(LIBRARY)}); ${text}`,
      ]),
    write: (name: string, lines: string | string[]) =>
      writeFileSync(join(cwd, name), [lines].flat().join('\n')),
    read: (name: string) => readFileSync(join(cwd, name), 'utf8'),
  };
}

type Steps = ReturnType<typeof stepsIn>;

const unquoted = (word: string) => word.replaceAll('"', '');
const WORDS = [
  'printer',
  'is',
  'offline',
  'Größe',
  'again',
  '"urgent",',
  '請求書',
  'refund',
  'since',
  'café',
];
const idOf = (n: number) => hash('md5', String(n)).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

/** Support tickets: keys in no order, text beyond ASCII of uneven length, nulls and a document. */
function ticketMaker() {
  const random = seeded(7);
  return (n: number) => ({
    id: idOf(n),
    account: 5e12 + random.below(1e5),
    subject: Array.from({ length: 2 + random.below(12) }, () => random.oneOf(WORDS)).join(' '),
    minutes: random.below(600),
    fee: random.chance(0.3) ? null : random.below(1e6) / 100,
    opened: new Date(1.7e12 + random.below(1e7) * 1000).toISOString(),
    labels: { team: random.below(30), tags: [random.oneOf(WORDS)] },
  });
}

/** Maxwell's messages. Each key is inserted, and every fourth is later updated. */
function changesOf(count: number) {
  const [ticket, keys] = [ticketMaker(), count * 0.8];
  const latest = new Map<string, number>();
  const lines = Array.from({ length: count }, (_, n) => {
    const data = ticket(n < keys ? n : (n - keys) * 4);
    const change = n < keys ? { type: 'insert' } : { type: 'update', old: { minutes: latest.get(data.id) } };
    latest.set(data.id, data.minutes);
    const order = {
      ts: 1.7e9 + (n >> 6),
      xid: n + 1,
      commit: true,
      position: `binlog.000001:${4 + n * 300}`,
    };
    return JSON.stringify({
      database: 'desk',
      table: 'tickets',
      ...change,
      ...order,
      primary_key_columns: ['id'],
      data,
    });
  });
  return { lines, keys, minutes: [...latest.values()].reduce((a, b) => a + b) };
}

const MAPPING = 'name: tickets\nsource: desk.tickets';
const TOTALS = 'SELECT count(*), sum(minutes) FROM';
const ticketsIn = (table: string, rows: number) => `CREATE TABLE ${table} AS
  SELECT CAST(md5(CAST(n AS text)) AS uuid) AS id, n % 7 AS part, repeat('Größe ', n % 20) AS subject, n % 600 AS minutes,
    CAST(NULLIF(n % 9973, 0) / 7.0 AS numeric(12,2)) AS fee, to_timestamp(1700000000 + n) AS opened,
    jsonb_build_object('team', n % 30) AS labels
  FROM generate_series(1, ${rows}) n`;

const groups: Record<string, (steps: Steps, rows: number) => Promise<void>> = {
  async events({ cli, write, read }, rows) {
    const { lines, keys, minutes } = changesOf(rows);
    const db = await server.createDatabase();
    const given = `--mappings mappings.yaml --db ${db}`;
    write('events.jsonl', lines);
    cli('init', rows, `init events.jsonl --limit ${rows}`);
    assert.match(read('schema.sql'), /PRIMARY KEY/);
    assert.match(
      JSON.stringify(cli('plan', rows, `plan ${given} events.jsonl --limit ${rows}`)),
      RegExp(`:${keys}\\b`),
    );
    cli('doctor', rows, `doctor ${given} events.jsonl --limit ${rows}`);
    cli('run, to PostgreSQL', rows, `run ${given} events.jsonl`);
    assert.deepEqual(await query(db, `${TOTALS} tickets`), [keys, minutes]);
    assert.match(JSON.stringify(cli('status', keys, `status ${given}`)), /tickets/);
    assert.equal(cli('query, every row', keys, `query "SELECT * FROM tickets" --db ${db}`).length, keys);
    cli('run, to the embedded database', rows, 'run --mappings mappings.yaml events.jsonl');
    assert.deepEqual(Object.values(cli('query, embedded', keys, `query "${TOTALS} tickets"`)[0]), [
      keys,
      minutes,
    ]);
  },

  async lake({ cli, write }, rows) {
    const { lines, keys } = changesOf(rows);
    const db = await server.createDatabase();
    write('events.jsonl', lines);
    write('mappings.yaml', [
      MAPPING,
      'sql: { table: tickets, create: true }',
      'parquet: { prefix: tickets, iceberg: true }',
    ]);
    write('lake.yaml', [MAPPING, 'parquet: { prefix: tickets, iceberg: true }']);
    cli('run, to the lake', rows, 'run --mappings lake.yaml --lake alone events.jsonl');
    const merged = cli('merge --rebuild', rows, 'merge --mappings lake.yaml --lake alone --rebuild');
    assert.match(JSON.stringify(merged), RegExp(`:${rows}\\b`));

    const given = `--mappings mappings.yaml --db ${db} --lake lake`;
    cli('', rows, `run ${given} events.jsonl`);
    write(
      'keys.jsonl',
      Array.from({ length: keys / 100 }, (_, n) => JSON.stringify({ id: idOf(n * 100) })),
    );
    cli('erase, 1% of keys', keys / 100, `erase ${given} --table desk.tickets --keys keys.jsonl --yes`);
    assert.equal((await query(db, `${TOTALS} tickets`))[0], keys * 0.99);
    assert.equal(cli('', rows, 'convert "lake/tickets/**/*.parquet" left.csv').rows, rows - keys / 50);
  },

  async quarantine({ cli, write }, all) {
    const rows = all / 2;
    const { lines, keys, minutes } = changesOf(rows);
    const db = await server.createDatabase();
    const given = `--mappings mappings.yaml --db ${db} --quarantine bad`;
    await query(db, 'CREATE TABLE tickets (id uuid PRIMARY KEY, minutes int, subject varchar(3))');
    write('events.jsonl', lines);
    write('mappings.yaml', [MAPPING, 'sql: { table: tickets }']);
    cli('run, every record bad', rows, `run ${given} events.jsonl`);
    assert.match(
      JSON.stringify(cli('quarantine list', rows, 'quarantine list --quarantine bad')),
      RegExp(`:${rows}\\b`),
    );
    await query(db, 'ALTER TABLE tickets ALTER subject TYPE text');
    cli('redrive', rows, `redrive ${given}`);
    assert.deepEqual(await query(db, `${TOTALS} tickets`), [keys, minutes]);
  },

  async table({ cli, write }, rows) {
    const [from, db] = [await server.createDatabase(), await server.createDatabase()];
    await query(
      from,
      `${ticketsIn('tickets', rows)}; ALTER TABLE tickets ADD PRIMARY KEY (part, id); ANALYZE`,
    );
    const totals = await query(from, `${TOTALS} tickets`);
    const source = `--db ${db} ${from}#public.tickets`;
    write('replica.yaml', 'name: tickets\nsource: public.tickets\nsql: { table: tickets, create: true }');
    write('log.yaml', 'name: log\nsource: public.tickets\nsql: { table: log, mode: log, create: true }');
    cli('backfill, a SQL table', rows, `backfill --mappings replica.yaml ${source}`);
    assert.equal(cli('verify', rows, `verify --mappings replica.yaml ${source}`)[0].rows, rows);
    await query(
      db,
      `DELETE FROM tickets WHERE minutes < 20; UPDATE tickets SET fee = -1 WHERE minutes < 40;
       UPDATE tickets SET part = 9 WHERE minutes BETWEEN 40 AND 49`,
    );
    cli('verify --repair, 10% wrong', rows, `verify --mappings replica.yaml ${source} --repair --wait 0`);
    assert.deepEqual(await query(db, `${TOTALS} tickets WHERE part < 9 AND fee IS DISTINCT FROM -1`), totals);
    assert.deepEqual(await query(db, `${TOTALS} tickets`), totals);
    cli('backfill, to a log', rows, `backfill --mappings log.yaml ${source}`);
    assert.deepEqual(await query(db, `${TOTALS} log`), totals);

    await query(from, `${ticketsIn('keyless', rows)}; ANALYZE`);
    write(
      'keyless.yaml',
      'name: keyless\nsource: public.keyless\nsql: { table: keyless, mode: log, create: true }',
    );
    cli(
      'backfill, a table with no key',
      rows,
      `backfill --mappings keyless.yaml --db ${db} ${from}#public.keyless`,
    );
    assert.deepEqual(await query(db, `${TOTALS} keyless`), await query(from, `${TOTALS} keyless`));
  },

  async schema({ cli }, rows) {
    const [from, db] = [await server.createDatabase(), await server.createDatabase()];
    const tables = Math.ceil(rows / 1000);
    for (let n = 0; n < tables; n++) {
      const parent = n ? `, ADD FOREIGN KEY (id) REFERENCES t${n >> 1}` : '';
      await query(from, `${ticketsIn(`t${n}`, 100)}; ALTER TABLE t${n} ADD PRIMARY KEY (id)${parent}`);
    }
    const source = `--mappings mappings.yaml --db ${db} ${from}#public.*`;
    cli('init, tables of a schema', tables, `init ${from}#public.*`);
    cli('backfill, tables of a schema', tables, `backfill ${source}`);
    const reports = cli('verify, tables of a schema', tables, `verify ${source}`);
    assert.deepEqual(
      reports.map((each) => each.rows),
      Array(tables).fill(100),
    );
  },

  async convert({ cli, write, read }, rows) {
    const ticket = ticketMaker();
    const db = await server.createDatabase();
    write(
      'in.jsonl',
      Array.from({ length: rows }, (_, n) => JSON.stringify({ ...ticket(n), labels: undefined })),
    );
    cli('convert, JSON to CSV', rows, 'convert in.jsonl in.csv');
    const places = {
      JSON: 'out.json',
      Parquet: 'out.parquet',
      ORC: 'out.orc',
      Avro: 'out.avro',
      SQL: `${db}#out`,
    };
    for (const [format, place] of Object.entries(places)) {
      cli(`convert, CSV to ${format}`, rows, `convert in.csv ${place}${format === 'SQL' ? ' --key id' : ''}`);
      cli(format === 'JSON' ? '' : `convert, ${format} to CSV`, rows, `convert ${place} back.csv`);
      const firstCells = (name: string) =>
        read(name)
          .replace(/(?<=^[^,]*,[^,]*),.*/gm, '')
          .split('\n')
          .sort();
      assert.deepEqual(firstCells('back.csv'), firstCells('in.csv'));
    }
  },

  async library({ program }, rows) {
    const db = await server.createDatabase();
    const written = program(
      'DataStream, four steps',
      rows,
      `function* values() { for (let n = 0; n < ${rows}; n++) yield { id: n, fee: n / 100, tags: ['a', 'é' + n] }; }
       console.log(await tailrace.DataStream.fromValues({ id: 'long', fee: 'decimal(12,2)', tags: 'list<string>' }, values())
         .filter('fee >= 0').addField('tax', 'decimal(12,2)', (row) => row.get('fee').times('0.2'))
         .explode('tags').map((row) => row.toObject()).to(tailrace.ParquetSink('out.parquet')));`,
    );
    assert.equal(Number(written), rows * 2);
    await query(db, 'CREATE TABLE tickets (id int PRIMARY KEY, minutes int)');
    program(
      'SqlLogger, updates of 100',
      rows,
      `const live = new tailrace.LiveTable('tickets', { id: 'int', minutes: 'int' });
       const rows = Array.from({ length: ${rows / 2} }, (_, id) => live.add({ id, minutes: 0 }));
       const logger = await tailrace.SqlLogger.builder('${db}', 'tickets').build();
       await logger.logTable(live, { updates: true });
       while (rows.length) live.update(() => { for (const row of rows.splice(-100)) live.modify(row, { minutes: 2 }); });
       await logger.close();`,
    );
    assert.deepEqual(await query(db, `${TOTALS} tickets`), [rows / 2, rows]);
  },
};

try {
  for (const [name, run] of Object.entries(groups)) {
    if (wanted.length > 0 && !wanted.includes(name)) continue;
    for (const rows of [Number(usual), Number(usual) * 10])
      await inTemporaryFolder((cwd) => run(stepsIn(cwd), rows));
  }
} finally {
  await server.stop();
  const lines = Array.from(results, ([name, runs]) => {
    const both = (figure: (run: (typeof runs)[number]) => string) => runs.map(figure).join(', ');
    return [
      name,
      runs[0].size.toLocaleString('en-US'),
      both(({ seconds }) => seconds.toFixed(1)),
      both(({ cpu }) => cpu.toFixed(1)),
      both(({ peak }) => peak.toFixed(0)),
    ];
  });
  console.log('Each at this size, and at ten times it');
  console.log(formatTable(['command', 'size', 'seconds', 'its CPU seconds', 'peak MB'], lines));
}
