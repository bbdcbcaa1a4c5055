// The single-table example's life after its first day, with the application writing throughout.

import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { tailraceProgram } from '../../lib/cli/program.js';
import { lakeFolder, lakeViews } from '../conformance/lake-reader.js';
import { decoded, storedIn } from '../operations/erase/support.js';
import { invoke } from '../support/cli.js';
import { inScratchFolder, liveTable } from '../support/live-table.js';
import { seeded } from '../support/random.js';
import { restartHandler } from '../support/reused-handler.js';
import { emptyAws } from '../support/rig.js';
import { IS_MYSQL_ONLY } from '../support/servers.js';

const example = (name: string) =>
  readFileSync(resolve(import.meta.dirname, '../../examples/single-table', name), 'utf8');

const CUSTOMERS = 12;
const ANN = 990_017;

const profileOf = (id: number, name: string) => ({
  PK: `CUSTOMER#${id}`,
  SK: 'PROFILE',
  tier: 'gold',
  fullName: name,
  phone: `555-01${id}`,
});

const orderOf = (customer: number, id: number, status: string, lines = 2) => ({
  PK: `CUSTOMER#${customer}`,
  SK: `ORDER#2025-03-01#${id}`,
  status,
  zip: '0170',
  lines: Array.from({ length: lines }, (_, qty) => ({ sku: `${status}-${qty}`, qty })),
});

/** The table, both handlers and the command line, over one database, lake and quarantine. */
async function openShop() {
  const [{ aws, url }, table] = [await emptyAws('postgres'), await liveTable('Shop', ['PK', 'SK'])];
  const { env } = aws;
  await aws.query(example('schema.sql'));
  for (const [name, value] of Object.entries({ ...env, AWS_ENDPOINT_URL_DYNAMODB: table.endpoint }))
    vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const file = join(inScratchFolder(), 'mappings.json');
  const ssm = `ssm:${env.TAILRACE_MAPPINGS_PATH}`;
  const [db, lake] = [`--db ${url}`, `--lake s3://${env.TAILRACE_LAKE_BUCKET}`];
  const places = `--mappings ${ssm} ${db} ${lake} --quarantine s3://${env.TAILRACE_QUARANTINE_BUCKET}`;

  const start = () => ['sql-sink', 'parquet-sink'].map((name) => restartHandler(name, { ...env }));
  let handlers = start();
  onTestFinished(async () => void (await Promise.all(handlers.map((each) => each.close()))));
  let turn: Promise<unknown> = Promise.resolve();
  const inTurn = (work: () => Promise<unknown>) => (turn = turn.then(work));
  const sent: object[] = [];
  const stream = (Records: object[]) =>
    inTurn(async () => {
      for (const handler of handlers) {
        const { response, log } = await handler.invoke({ Records });
        expect(response, log.join('\n')).toEqual({ batchItemFailures: [] });
      }
      sent.push(...Records);
    });

  async function tailrace(line: string, ...more: string[]) {
    const { code, text } = await invoke(tailraceProgram, ...line.split(' '), ...more);
    expect(code, `${line}\n${text}`).toBe(0);
    return text;
  }

  return {
    ...table,
    aws,
    sent,
    stream,
    async push(mappings: object[], options = '') {
      writeFileSync(file, JSON.stringify(mappings));
      const text = await tailrace(`mappings push ${options}${db} ${ssm} ${file}`);
      // New handlers stand in for the minute that warm ones take to read the mappings again.
      await inTurn(async () => {
        await Promise.all(handlers.map((each) => each.close()));
        handlers = start();
      });
      return text;
    },
    backfill: (options = '') =>
      tailrace(`backfill ${places} ${options}--read-capacity 100000 dynamodb://Shop`),
    verify: (options = '') =>
      tailrace(`verify --mappings ${ssm} ${db} ${options}--read-capacity 100000 dynamodb://Shop`),
    erase: (...words: string[]) => tailrace(`erase ${places} --table Shop --yes`, ...words),
    redrive: (options: string) => tailrace(`redrive ${places} ${options}`),
    query: async (sql: string) => JSON.parse(await tailrace(`query ${db} --json`, sql)),
  };
}

it.skipIf(IS_MYSQL_ONLY)(
  'lives through changed mappings and an erasure, and ends as the source',
  async () => {
    const shop = await openShop();
    const [customers, orders, lines] = parse(example('mappings.yaml'));
    const zipAs = (type: string) => ({
      columns: { zip: { type } },
      otherColumns: 'match',
      sql: { table: 'orders', create: true },
    });
    const mappings = {
      customers: { ...customers, parquet: { prefix: 'customers' } },
      orders: { ...orders, ...zipAs('int') },
      lines: { ...lines, parquet: { prefix: 'lines' }, keyColumns: ['order_id', 'line_no'] },
      log: { ...orders, name: 'order-log', sql: { table: 'order_log', mode: 'log', create: true } },
    };
    const push = (changes: object, options?: string) =>
      shop.push(Object.values(Object.assign(mappings, changes)).filter(Boolean), options);

    for (let id = 1; id <= CUSTOMERS; id++) await shop.put(profileOf(id, `name ${id}`));
    await shop.put(profileOf(ANN, 'Ann Erasmus'));
    await shop.put(orderOf(ANN, ANN + 1, 'for Erasmus'));
    await push({});
    await shop.backfill();

    const random = seeded(1);
    const closing = new AbortController();
    const traffic = (async () => {
      for (let count = 0; !closing.signal.aborted; count++) {
        const id = 1 + random.below(CUSTOMERS);
        const order = orderOf(id, id * 10 + random.below(3), `status ${count}`, random.below(3));
        const isCancelled = shop.items.has(`${order.PK} ${order.SK}`) && random.chance(0.3);
        const change = await (isCancelled ? shop.remove(order.PK, order.SK) : shop.put(order));
        await shop.stream([change, await shop.put(profileOf(id, `name ${count}`))]);
        await sleep(50);
      }
    })();
    traffic.catch(() => {});
    onTestFinished(() => closing.abort());
    // The second of these is quarantined, since the table requires a tier.
    const versions = [
      profileOf(ANN, 'Dr Erasmus'),
      { ...profileOf(ANN, 'Erasmus'), tier: null },
      profileOf(ANN, 'A Erasmus'),
    ];
    for (const item of versions) await shop.stream([await shop.put(item)]);

    expect(await push({ orders: { ...orders, ...zipAs('string') } })).toContain(
      'verify --repair --only orders',
    );
    await shop.verify('--repair --wait 0 --only orders ');

    expect(await push({ customers: { ...mappings.customers, mask: { phone: 'drop' } } })).toContain(
      'stays readable',
    );
    await shop.erase('--column', 'phone');

    await push({ lines: { ...mappings.lines, paused: true } });
    await shop.aws.query('ALTER TABLE order_lines RENAME TO lines');
    await push({ lines: { ...mappings.lines, paused: false, sql: { table: 'lines' } } });
    await shop.redrive('--only order-lines');

    const rebuilt = {
      ...mappings.customers,
      name: 'people',
      naming: 'snake_case',
      restColumn: undefined,
      parquet: undefined,
    };
    await push({ people: { ...rebuilt, sql: { table: 'people', create: true } } });
    await shop.backfill('--only people ');

    const { PK, SK } = orderOf(ANN, ANN + 1, '');
    await shop.stream([await shop.remove(PK, SK), await shop.remove(PK, 'PROFILE')]);
    await shop.erase('--key', JSON.stringify({ PK, SK }), '--key', JSON.stringify({ PK, SK: 'PROFILE' }));

    closing.abort();
    await traffic;
    await shop.stream(random.shuffle(shop.sent));
    expect(await shop.verify('--wait 0 ')).toContain('No differences');
    expect(await shop.query('SELECT DISTINCT zip FROM orders')).toEqual([{ zip: '0170' }]);
    const names = [...shop.items.values()].flatMap(({ fullName }) => fullName ?? []).sort();
    expect(
      (await shop.query('SELECT full_name FROM people')).map(({ full_name }) => full_name).sort(),
    ).toEqual(names);
    const lake = lakeFolder(shop.aws);
    const inLake = await lakeViews(lake);
    expect(await inLake('SELECT count(*)::int FROM customers_current')).toEqual([[CUSTOMERS]]);

    const tables = await shop.aws.query(
      `SELECT schemaname || '.' || tablename AS name FROM pg_tables WHERE schemaname IN ('public', 'tailrace')`,
    );
    const rows = await Promise.all(tables.map(({ name }) => shop.aws.query(`SELECT t::text FROM ${name} t`)));
    const kept = shop.aws
      .objects(shop.aws.env.TAILRACE_QUARANTINE_BUCKET)
      .map(({ body }) => Buffer.from(body).toString());
    const everything = decoded(JSON.stringify([rows, kept])) + (await storedIn(lake));
    expect(everything).toContain('status 0');
    for (const trace of ['Erasmus', `#${ANN}`, `"${ANN}"`, `\\(${ANN},`, '555-01'])
      expect(everything.match(new RegExp(`.{0,120}${trace}.{0,120}`, 'g'))).toBeNull();
  },
);
