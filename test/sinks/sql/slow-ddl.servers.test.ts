import { describe, expect, it, onTestFinished } from 'vitest';
import { connect } from '../../../lib/index.js';
import { raw } from '../../../lib/sinks/sql/statement.js';
import { dynamo, openRig, replica } from '../../support/rig.js';
import { ENGINES } from '../../support/servers.js';

import { openSite } from '../../support/site.js';

const { insert } = dynamo();
const RUNNING_ALTERS = {
  postgres: `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND query LIKE 'ALTER%'`,
  mysql: `SELECT id FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND info LIKE 'ALTER%'`,
};

const cancelling = (engine, id) =>
  engine === 'mysql' ? `KILL QUERY ${id}` : `SELECT pg_cancel_backend(${id})`;

describe.each(ENGINES)('DDL that outlives its call on %s', (engine) => {
  /** A reader keeps an ALTER waiting past the time-out. Gives every ALTER that was sent. */
  async function addColumn(whenTimedOut = async (_rig) => {}) {
    const rig = await openRig(engine, '', replica('t', { sql: { create: true } }), {
      statementTimeoutMs: 3000,
    });
    await rig.send(insert(1, { id: 'a' }));
    const database = await connect(rig.url);
    onTestFinished(() => database.close());
    const reader = await database.begin();
    await reader.query(raw('SELECT id FROM t'));

    const alters: object[] = [];
    let waits = 0;
    rig.aws.faults = async ({ input }) => {
      if (String(input.sql).startsWith('ALTER')) alters.push(input);
      if (input.sql === 'SELECT 1' && ++waits === 3) await whenTimedOut(rig).then(reader.rollback);
    };
    await rig.send(insert(2, { id: 'b', more: 'x' }));
    expect(await rig.rows('SELECT id, more FROM t ORDER BY id')).toEqual([
      ['a', null],
      ['b', 'x'],
    ]);
    return alters;
  }

  it('runs on, and is waited for', async () => {
    expect(await addColumn()).toMatchObject([{ continueAfterTimeout: true }]);
  });

  it('is sent again if it then fails', async () => {
    const alters = await addColumn(async ({ rows, query }) => {
      const [[id]] = await rows(RUNNING_ALTERS[engine]);
      return query(cancelling(engine, id));
    });
    expect(alters).toHaveLength(2);
  });
});

describe.each(ENGINES)('widening that outlives its handler on %s', (engine) => {
  const declaring = (type) =>
    replica('t', { columns: { id: { type: 'int' }, n: { type } }, sql: { create: true } });
  const wide = insert(2, { id: 2, n: 2n ** 40n });

  /** A reader keeps the ALTER running, and its call times out. */
  async function slowWidening() {
    const site = await openSite(engine, '', declaring('int'));
    await site.send(insert(1, { id: 1, n: 1 }));
    const database = await connect(site.url);
    onTestFinished(() => database.close());
    const reader = await database.begin();
    await reader.query(raw('SELECT id FROM t'));
    const alters: Promise<unknown>[] = [];
    const running = () => database.query(raw(RUNNING_ALTERS[engine]));
    site.aws.faults = async ({ input }) => {
      if (!String(input.sql).startsWith('ALTER')) return undefined;
      expect(input).toMatchObject({ continueAfterTimeout: true });
      expect(input.transactionId).toBeUndefined();
      alters.push(database.query(raw(String(input.sql))).catch(() => {}));
      await expect.poll(running, { timeout: 30_000 }).toHaveLength(1);
      return { error: 'StatementTimeoutException' };
    };
    const send = (deadline?: number) => site.coldHandler(declaring('long')).sendBy(deadline, wide);
    const meta = engine === 'mysql' ? 'tailrace_meta' : 'tailrace.meta';
    const resting = `SELECT 1 FROM ${meta} WHERE number > ${Math.floor(Date.now() / 1000) + 300}`;
    const seenRunning = () => expect.poll(() => site.rows(resting), { timeout: 30_000 }).toHaveLength(1);
    return { site, reader, alters, running, send, seenRunning };
  }

  it('is sent once, and commits with no handler there', async () => {
    const { site, reader, alters, send } = await slowWidening();
    for (const _ of [1, 2]) await expect(send(Date.now())).rejects.toThrow('still being altered');
    await reader.rollback();
    await Promise.all(alters);
    await Promise.all([send(), send()]);
    expect(await site.rows('SELECT n FROM t ORDER BY id')).toEqual([['1'], [`${2n ** 40n}`]]);
    expect(alters).toHaveLength(1);
  });

  it('is not taken for a failure if it ends just after another handler has read the table', async () => {
    const { site, reader, alters, send, seenRunning } = await slowWidening();
    const first = send();
    await seenRunning();
    site.aws.faults = async ({ input }) => {
      if (!input.transactionId || !/PROCESSLIST|pg_stat_activity/.test(String(input.sql))) return;
      site.aws.faults = undefined;
      await reader.rollback();
      await Promise.all(alters);
    };
    await Promise.all([first, send()]);
    expect(await site.rows('SELECT n FROM t ORDER BY id')).toEqual([['1'], [`${2n ** 40n}`]]);
  });

  it('is not sent again at once if it fails after locking its table', async () => {
    const { site, reader, alters, running, send, seenRunning } = await slowWidening();
    const held = expect(send()).rejects.toThrow(/the last try failed.*run ALTER TABLE/);
    await seenRunning();
    const [[id]] = await running();
    await site.query(cancelling(engine, id));
    await held;
    await reader.rollback();
    expect(alters).toHaveLength(1);
  });
});

it.runIf(ENGINES.includes('postgres'))(
  'does not queue for a lock again when an ALTER has given up on it',
  async () => {
    const site = await openSite('postgres', '', replica('t', { sql: { create: true } }));
    await site.send(insert(1, { id: 'a' }));
    const database = await connect(site.url);
    onTestFinished(() => database.close());
    const reader = await database.begin();
    await reader.query(raw('SELECT id FROM t'));
    const sent: string[] = [];
    site.aws.faults = async ({ input }) => {
      const [verb] = /^(?:ALTER|LOCK)/.exec(String(input.sql)) ?? [];
      if (!verb) return undefined;
      if (sent.push(verb) === 1)
        return { error: 'DatabaseErrorException', message: 'ERROR: lock timeout; SQLState: 55P03' };
      if (sent.length === 4) await reader.rollback();
    };
    await site.send(insert(2, { id: 'b', more: 'x' }));
    expect(sent).toEqual(['ALTER', 'LOCK', 'LOCK', 'LOCK', 'ALTER']);
    expect(await site.rows('SELECT max(more) FROM t')).toEqual([['x']]);
  },
);
