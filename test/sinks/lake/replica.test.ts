import { afterAll, describe, expect, it } from 'vitest';
import { compact } from '../../../lib/sinks/lake/compact.js';
import { lakeSink } from '../../../lib/sinks/lake/sink.js';
import { sqlSink } from '../../../lib/sinks/sql/sink.js';
import { raw } from '../../../lib/sinks/sql/statement.js';
import { pgliteDatabase } from '../../../lib/sinks/sql/transports/pglite.js';
import { mappingsOf, testLake, write } from '../../support/lake.js';
import { history, SHAPES } from './histories.js';

const database = await pgliteDatabase();
afterAll(() => database.close());

const cases = Object.keys(SHAPES).flatMap((shape) =>
  [false, true].flatMap((partial) => [1, 2, 3].map((seed) => ({ shape, partial, seed }))),
);

describe('_current, for a history that is shuffled, repeated and rebatched', () => {
  it.each(cases)(
    'equals the source and its replica: $shape, partial $partial, seed $seed',
    async ({ shape, partial, seed }) => {
      const { settings, columns, ddl, expected } = SHAPES[shape];
      const { inOrder, batches, rows } = history(seed, partial);
      const lake = testLake({ ...settings, onTruncate: 'apply' });
      const writers = [lake.sink, lakeSink(lake.store)];
      for (const [index, batch] of batches.entries()) {
        expect((await write(writers[index % 2], lake.mappings, batch)).rejected).toEqual([]);
      }
      const current = () => lake.query(`SELECT ${columns} FROM orders_current ORDER BY 1, 2`);
      const changes = () => lake.query('FROM orders_history ORDER BY _position, _event_id');
      const before = { current: await current(), changes: await changes() };
      expect(before.current).toEqual(expected(rows.toSorted((a, b) => a.id.localeCompare(b.id))));

      expect((await compact(lake.store, await lake.tables(), { runBytes: 8000 })).failures).toEqual([]);
      expect({ current: await current(), changes: await changes() }).toEqual(before);
      expect(await lake.query('SELECT _event_id FROM orders GROUP BY 1 HAVING count(*) > 1')).toEqual([]);

      // The SQL sink asks for a repair when a parent's key changes and its list is left out.
      if (shape === 'elements' && partial) return;
      const table = `${shape}_${partial}_${seed}`;
      await database.query(raw(`CREATE TABLE ${table} (${ddl})`));
      const [replica, mappings] = [
        sqlSink(database),
        mappingsOf({ ...settings, onTruncate: 'apply', sql: { table } }),
      ];
      expect((await write(replica, mappings, inOrder)).rejected).toEqual([]);
      const replicated = await database.query(
        raw(`SELECT to_json(r)::text FROM (SELECT ${columns} FROM ${table} ORDER BY 1, 2) r`),
      );
      expect(replicated.map(([row]) => JSON.parse(row))).toEqual(before.current);
    },
  );
});
