import { describe, expect, it, onTestFinished } from 'vitest';
import { connect } from '../../../lib/index.js';
import { raw } from '../../../lib/sinks/sql/statement.js';
import { dynamo, openRig, replica } from '../../support/rig.js';
import { ENGINES } from '../../support/servers.js';

const { insert } = dynamo();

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
      if (engine === 'postgres') {
        return query(`SELECT pg_cancel_backend(pid) FROM pg_stat_activity
          WHERE datname = current_database() AND query LIKE 'ALTER%'`);
      }
      const [[id]] = await rows(
        `SELECT id FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND info LIKE 'ALTER%'`,
      );
      return query(`KILL QUERY ${id}`);
    });
    expect(alters).toHaveLength(2);
  });
});
