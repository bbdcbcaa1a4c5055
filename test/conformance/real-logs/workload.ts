import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Random, seeded } from '../../support/random.js';
import type { Session, Snapshot, Source, Story } from './history.js';

/** Long enough for a binlog's clock to move on. */
const OVER_A_SECOND = 1100;
const CONTENDING_PAIRS = 18;
const REGIONS = ['EU', 'US'];

const range = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

let values = 0;
/** No two statements write the same text, so an old version of a row never passes for the last. */
const fresh = (stem: string) => `'${stem}-${++values}'`;
const list = (length: number) =>
  JSON.stringify(range(1, length).map((qty) => ({ sku: `sku-${++values}`, qty })));
const customer = (id: number, region = REGIONS[id % 2]) =>
  `(${id}, ${fresh('mail')}, '${region}', ${fresh('note')})`;
const order = (id: number, parent: number, length = 2) =>
  `(${id}, ${parent}, ${fresh('new')}, '${list(length)}')`;
const setNote = (ids: unknown) => `UPDATE customers SET note = ${fresh('note')} WHERE id IN (${ids})`;
const setItems = (id: number, length: number) =>
  `UPDATE orders SET items = '${list(length)}' WHERE id = ${id}`;
const changeRegion = (ids: unknown) =>
  `UPDATE customers SET region = CASE region WHEN 'EU' THEN 'US' ELSE 'EU' END WHERE id IN (${ids})`;

async function swapEmails(session: Session, one: number, other: number) {
  const rows = await session.query(`SELECT * FROM customers WHERE id IN (${one}, ${other}) FOR UPDATE`);
  if (rows.length < 2) return;
  const [a, b] = rows;
  await session.query(`UPDATE customers SET email = ${fresh('spare')} WHERE id = ${a.id};
    UPDATE customers SET email = '${a.email}' WHERE id = ${b.id};
    UPDATE customers SET email = '${b.email}' WHERE id = ${a.id}`);
}

/** Statements on a few rows, all below 100, so that sessions wait for each other and keys are used again. */
function randomStatement(session: Session, random: Random) {
  const [c, d] = [1 + random.below(8), 1 + random.below(10)];
  // Only the first few customers have orders, so the others' keys can change.
  const parent = 1 + random.below(4);
  const [o, p] = [1 + random.below(8), 1 + random.below(12)];
  if (random.chance(0.15)) return session.query(`UPDATE orders SET id = ${p} WHERE id = ${o}`);
  if (random.chance(0.15)) {
    return session.query(`SELECT id FROM customers WHERE id = ${c} FOR UPDATE;
      UPDATE customers SET id = ${d} WHERE id = ${c} AND id NOT IN (SELECT customer_id FROM orders)`);
  }
  if (random.chance(0.1)) return swapEmails(session, c, d);
  return session.query(
    random.oneOf([
      setNote(c),
      setNote([c, d]),
      `UPDATE customers SET note = NULL WHERE id = ${c}`,
      changeRegion(c),
      `INSERT INTO customers SELECT ${customer(c).slice(1, -1)} WHERE ${c} NOT IN (SELECT id FROM customers)`,
      `DELETE FROM orders WHERE customer_id = ${c}; DELETE FROM customers WHERE id = ${c}`,
      `DELETE FROM orders WHERE id = ${o}; INSERT INTO orders VALUES ${order(o, parent, random.below(4))}`,
      `UPDATE orders SET status = ${fresh('paid')} WHERE customer_id IN (${c}, ${d})`,
      `UPDATE orders SET customer_id = ${parent} WHERE id = ${o}`,
      `UPDATE orders SET items = NULL WHERE id = ${o}`,
      setItems(o, random.below(4)),
      setItems(p, random.below(4)),
    ]),
  );
}

/** Begins a transaction of random statements. Gives what ends it. */
async function transact(source: Source, session: Session, random: Random) {
  await session.query('BEGIN');
  try {
    for (const _ of range(0, random.below(3))) await randomStatement(session, random);
    return () => session.query('COMMIT');
  } catch (error) {
    if (!source.isRefusal(error)) throw error;
    await session.query('ROLLBACK');
    return async () => {};
  }
}

/** Pairs of transactions overlap. The second runs until it ends or waits for the first's locks, so a seed gives one history. */
async function contend(source: Source, [a, b]: Session[], random: Random) {
  for (const _ of range(1, CONTENDING_PAIRS)) {
    const endFirst = await transact(source, a, random);
    const second = transact(source, b, seeded(random.below(1e9)));
    let isWaiting = false;
    while (!isWaiting && !(await Promise.race([second, sleep(5)])))
      isWaiting = await source.isSomeoneWaiting();
    if (isWaiting) await endFirst();
    await (await second)();
    if (!isWaiting) await endFirst();
  }
}

/** What every history must have. It is done to rows above 100, which nothing overwrites afterwards. */
async function setPieces(source: Source, [a, b, c]: Session[], spare: number) {
  // Two statements wait for locks, and so began before the changes that they follow.
  await a.query(`INSERT INTO orders VALUES ${order(spare, 102)}`);
  await a.query(`BEGIN; ${setNote(102)}; ${setItems(spare, 1)}`);
  const waiting = [b.query(setNote(102)), c.query(`DELETE FROM orders WHERE id = ${spare}`)];
  await sleep(2 * OVER_A_SECOND);
  await a.query(`${setNote(102)}; ${setItems(spare, 3)}; COMMIT`);
  await Promise.all(waiting);

  // A statement's second row is the next statement's first.
  await a.query(`BEGIN; ${setNote([103, 104])}; ${setNote(104)}`);
  await swapEmails(a, 103, 104);
  await a.query('COMMIT');

  const path = join(tmpdir(), `tailrace-${crypto.randomUUID()}.tsv`);
  const lines = range(1, 3).map((n) => `${spare + n}\t103\tcopied\t${list(n)}\n`);
  writeFileSync(path, lines.join(''), { mode: 0o644 });
  await a
    .query(`BEGIN; ${source.bulkLoad('orders', path)}; ${setItems(spare + 3, 1)}; COMMIT`)
    .finally(() => rmSync(path));

  // Keys change, and the old ones are used again.
  await a.query(`UPDATE customers SET id = ${spare} WHERE id = 106`);
  await a.query(`BEGIN; UPDATE orders SET id = ${spare + 4} WHERE id = 102;
    INSERT INTO customers VALUES ${customer(106)}; INSERT INTO orders VALUES ${order(102, spare, 1)}; COMMIT`);

  // One row enters the filter as another leaves it, and a third is never in it.
  await a.query(changeRegion([107, 108]));
  await a.query(setNote([105, 107, 108]));
}

/** Runs contending sessions on the source, and cuts its log into what a producer might have read. */
export async function recordStories(source: Source, seed: number): Promise<Record<string, Story>> {
  const sessions = await Promise.all(range(1, 3).map(() => source.connect()));
  const [a, b] = sessions;

  const snapshot = async (): Promise<Snapshot> => ({
    ...(await source.endOfLog()),
    time: Date.now(),
    tables: {
      customers: await b.query('SELECT * FROM customers'),
      orders: await b.query('SELECT * FROM orders'),
    },
  });

  /** A snapshot, the transaction that was open during it, and a busy spell. */
  async function chapter(spare: number, last: string) {
    await a.query(`BEGIN; ${setNote(101)}; ${setItems(101, spare % 3)}`);
    await b.query(setNote(105));
    await sleep(OVER_A_SECOND);
    const [earlier, start] = [await source.readLog(), await snapshot()];
    await a.query('COMMIT');
    await setPieces(source, sessions, spare);
    await contend(source, sessions, seeded(seed * 1000 + spare));
    await a.query(last);
    return { earlier, start, log: await source.readLog(), end: await snapshot() };
  }

  try {
    await a.query(
      `INSERT INTO customers VALUES ${[...range(1, 7), ...range(101, 110)].map((id) => customer(id))}`,
    );
    await a.query(`INSERT INTO orders VALUES ${range(1, 6).map((id) => order(id, 1 + (id % 3)))}`);
    await a.query(`INSERT INTO orders VALUES ${range(101, 103).map((id) => order(id, 101))}`);
    const first = await chapter(200, `${setNote([109, 110])}; ${setItems(103, 3)}`);

    // The stream misses these. None removes a row, since no reload could tell of that, and only the reload mends them.
    await a.query(`BEGIN; ${changeRegion([109, 110])}; ${setItems(103, 1)}; ${setNote([109, 110])};
      INSERT INTO customers VALUES ${customer(111)}; INSERT INTO orders VALUES ${order(111, 111)}`);
    await swapEmails(a, 109, 110);
    await a.query('COMMIT');
    const second = await chapter(301, setNote(111));

    const stories: Record<string, Story> = {
      'the whole log': { steps: [...first.earlier, ...first.log], end: first.end },
      'a gap and a reload': {
        steps: [first.start, ...first.log, second.start, ...second.log],
        end: second.end,
      },
    };
    if (!source.logsCascades) return stories;
    await a.query('UPDATE customers SET id = 401 WHERE id = 101');
    await a.query(`BEGIN; ${setNote(401)}; ${setItems(101, 3)}; COMMIT`);
    const steps = [second.end, ...(await source.readLog())];
    return { ...stories, 'a key change that cascades': { steps, end: await snapshot() } };
  } finally {
    await Promise.all(sessions.map((each) => each.end()));
  }
}
