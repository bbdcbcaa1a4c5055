import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { redriveCommand } from '../../../lib/cli/quarantine.js';
import { toItem } from '../../../lib/decode/attribute-value.js';
import { Decimal } from '../../../lib/event/decimal.js';
import { invoke } from '../../support/cli.js';
import { writeExport } from '../../support/dynamodb-export.js';
import { backfillRig } from '../../support/live-table.js';
import { compilePrograms } from '../../support/program.js';
import { seeded } from '../../support/random.js';
import type { Backend } from '../../support/rig.js';

export const TABLE = 'CREATE TABLE t (id varchar(20) PRIMARY KEY, n int)';
export const REPLICA = { sql: { table: 't' } };
const WITH_LOG = `${TABLE}; CREATE TABLE t_log (id text, n int, operation text)`;
const LOG = { sql: { table: 't_log', mode: 'log', operationColumn: 'operation' } };

export function fullExport(root: string, day: string, items: object[]) {
  const lines = items.map((item: any) => ({ Item: toItem(item) }));
  return writeExport(root, `full-${day}`, [lines], { exportTime: `${day}T00:00:00.000Z` });
}

/** An item that has only its id is deleted. */
export function incrementalExport(root: string, day: string, items: any[]) {
  const lines = items.map((item) => ({
    Metadata: { WriteTimestampMicros: { N: `${Date.parse(day) - 1000}000` } },
    Keys: toItem({ id: item.id }),
    NewImage: item.n === undefined ? undefined : toItem(item),
  }));
  return writeExport(root, `changes-${day}`, [lines], {
    exportToTime: `${day}T00:00:00.000Z`,
    outputView: 'NEW_IMAGE',
  });
}

export function backfillSuite(backend: Backend) {
  describe(`backfill on ${backend}`, async () => {
    const cli = await compilePrograms('lib/cli/main.ts');

    it.each([1, 2])(
      'ends right when it is killed midway while the table is written (seed %i)',
      async (seed) => {
        const random = seeded(seed);
        const rig = await backfillRig(backend, WITH_LOG, REPLICA, LOG);
        const item = (n: number) => ({ id: `k${n}`, n: random.below(1000) });
        await rig.putAll(Array.from({ length: 300 }, (_, n) => item(n)));
        let stream: any[] = [];
        let isLoading = true;
        const writing = (async () => {
          for (; isLoading; await sleep(10)) {
            const next = item(random.below(400));
            stream.push(
              await (rig.items.has(next.id) && random.chance(0.4) ? rig.remove(next.id) : rig.put(next)),
            );
            if (!random.chance(0.1)) continue;
            // Some changes come late, and some twice.
            const sent = random.shuffle(stream).filter(() => random.chance(0.6));
            stream = stream.filter((record) => !sent.includes(record) || random.chance(0.2));
            await rig.send(sent);
          }
        })();
        onTestFinished(() => {
          isLoading = false;
        });

        const words = ['backfill', 'dynamodb://Orders', ...rig.places, '--read-capacity', '2'];
        const child = spawn(process.execPath, [...cli(), ...words], { stdio: 'ignore' });
        onTestFinished(() => void child.kill('SIGKILL'));
        const saved = () =>
          (existsSync('.tailrace/backfill') ? readdirSync('.tailrace/backfill') : []).filter((name) =>
            name.endsWith('.json'),
          );
        await expect.poll(saved, { timeout: 60_000, interval: 20 }).toHaveLength(1);
        await sleep(random.below(300));
        child.kill('SIGKILL');
        expect((await once(child, 'exit'))[1]).toBe('SIGKILL');
        const { checkpoints } = JSON.parse(readFileSync(join('.tailrace/backfill', saved()[0]), 'utf8'));
        expect(Object.values(checkpoints).some((each: any) => each.cursor)).toBe(true);

        await rig.backfill();
        isLoading = false;
        await writing;
        await rig.send(stream);
        expect(saved()).toEqual([]);
        expect(await rig.verify()).toMatchObject({ code: 0, rows: rig.items.size, changing: 0 });
        expect((await rig.query('SELECT * FROM t')).map(({ id, n }) => `${id} ${n}`).sort()).toEqual(
          [...rig.items.values()].map(({ id, n }) => `${id} ${n}`).sort(),
        );
      },
    );

    it('neither moves a row back nor revives one, and fills an emptied table', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      const items = [
        { id: 'a', n: 1 },
        { id: 'b', n: 1 },
        { id: 'c', n: 1 },
      ];
      await rig.putAll(items);
      await rig.send(await rig.put({ id: 'a', n: 2 }), await rig.remove('b'));
      await rig.backfill(fullExport(rig.folder, '2040-01-01', items));
      expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
        ['a', 2],
        ['c', 1],
      ]);
      await rig.query('DELETE FROM t');
      await rig.backfill();
      expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
        ['a', 2],
        ['c', 1],
      ]);
    });

    it('logs a row once, from scans and exports alike', async () => {
      const rig = await backfillRig(backend, WITH_LOG, LOG);
      const items = [
        { id: 'a', n: 1 },
        { id: 'b', n: 2 },
      ];
      await rig.putAll(items);
      const folder = fullExport(rig.folder, '2024-01-01', items);
      for (const words of [[], [folder], [], [folder]]) await rig.backfill(...words);
      expect(await rig.rows('SELECT * FROM t_log ORDER BY id')).toEqual([
        ['a', 1, 'Added'],
        ['b', 2, 'Added'],
      ]);
    });

    it.each([[0, 1, 2], [2, 1, 0], [1, 2, 0], [3]])(
      'orders exports by time, whichever is run first (%#)',
      async (...order) => {
        const rig = await backfillRig(backend, TABLE, REPLICA);
        const root = join(rig.folder, 'exports');
        const folders = [
          fullExport(root, '2024-01-01', [
            { id: 'a', n: 1 },
            { id: 'b', n: 1 },
            { id: 'c', n: 1 },
          ]),
          incrementalExport(root, '2024-01-02', [{ id: 'a', n: 2 }, { id: 'b' }, { id: 'd', n: 2 }]),
          incrementalExport(root, '2024-01-03', [{ id: 'a', n: 3 }, { id: 'd' }]),
          root,
        ];
        for (const index of order) await rig.backfill(folders[index]);
        expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
          ['a', 3],
          ['c', 1],
        ]);
        expect(await rig.verify(root)).toMatchObject({ code: 0, rows: 2, changing: 0 });
      },
    );

    it('keeps a bad row in quarantine, and redrives it exactly', async () => {
      const rig = await backfillRig(
        backend,
        'CREATE TABLE t (id varchar(20) PRIMARY KEY, s varchar(2), n decimal(38,5))',
        REPLICA,
      );
      const n = '123456789012345678901234567890123.45678';
      await rig.putAll(
        { id: 'a', s: 'long', n: new Decimal(n) },
        { id: 'b', s: 'ok' },
        { id: 'c', s: 'long' },
      );
      expect((await rig.backfill()).sql).toMatchObject({ records: 3, applied: 1, quarantined: 2 });
      await rig.send(await rig.remove('c'));
      await rig.query(`ALTER TABLE t ${backend === 'mysql' ? 'MODIFY s text' : 'ALTER s TYPE text'}`);
      const { json } = await invoke(redriveCommand, ...rig.places, '--quarantine', '.tailrace/quarantine');
      expect(json).toMatchObject({ redriven: 2, stillFailing: 0 });
      expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
        ['a', 'long', n],
        ['b', 'ok', null],
      ]);
    });

    it('lands rows that were read before the rows they refer to', async () => {
      const ddl =
        'CREATE TABLE t (id varchar(20) PRIMARY KEY, up varchar(20), FOREIGN KEY (up) REFERENCES t (id))';
      const rig = await backfillRig(backend, ddl, REPLICA);
      await rig.putAll(Array.from({ length: 12 }, (_, n) => ({ id: `k${n}`, up: n ? `k${n >> 2}` : null })));
      expect((await rig.backfill()).sql).toMatchObject({ waiting: 0, quarantined: 0 });
      expect(await rig.verify()).toMatchObject({ code: 0, rows: 12 });
    });
  });
}
