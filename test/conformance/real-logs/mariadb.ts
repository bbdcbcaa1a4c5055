import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import pRetry from 'p-retry';
import { type Change, COLUMNS, type Source, type Transaction, tablesDdl } from './history.js';

const cellOf = (text: string) =>
  text === 'NULL' ? null : text.startsWith("'") ? text.slice(1, -1) : Number(text);

/** `mariadb-binlog -v` prints a row as `### UPDATE`, then its old values under `WHERE` and its new under `SET`. */
function changesOf(event: string, position: number, time: number): Change[] {
  return event
    .split(/^### (?=INSERT|UPDATE|DELETE)/m)
    .slice(1)
    .map((text, row) => {
      const table = /`\.`(\w+)`/.exec(text)?.[1] as Change['table'];
      const image = (heading: string) => {
        const lines = new RegExp(`### ${heading}\n((?:###   @.*\n)+)`).exec(text)?.[1].trim().split('\n');
        const values = lines?.map((line) => cellOf(line.slice(line.indexOf('=') + 1)));
        return values && Object.fromEntries(COLUMNS[table].map((name, index) => [name, values[index]]));
      };
      return { table, before: image('WHERE'), after: image('SET'), position, row, time };
    });
}

function transactionsOf(file: string, listing: string) {
  const transactions: Transaction[] = [];
  let changes: Change[] = [];
  let start = 0;
  for (const event of listing.split(/^# at /m).slice(1)) {
    const header = /^(\d+)\n#(\d\d)(\d\d)(\d\d) +(\d+):(\d+):(\d+) .*end_log_pos (\d+)/.exec(event);
    if (!header) continue;
    const [position, year, month, day, hour, minute, second, end] = header.slice(1).map(Number);
    const time = Date.UTC(2000 + year, month - 1, day, hour, minute, second);
    if (/\tGTID \d/.test(event)) [start, changes] = [position, []];
    changes.push(...changesOf(event, position, time));
    const xid = /\tXid = (\d+)/.exec(event)?.[1];
    if (xid) transactions.push({ id: Number(xid), file, start, end, time, changes });
  }
  return transactions;
}

/** A MariaDB server of its own, with a row binlog. It listens only on a socket in its private folder. */
export async function mariadbSource(): Promise<Source> {
  const folder = mkdtempSync(join(tmpdir(), 'tailrace-binlog-'));
  const socketPath = join(folder, 'socket');
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, TZ: 'UTC' };
  const server = spawn(
    'mariadbd',
    [
      ...['--no-defaults', `--datadir=${folder}`, `--socket=${socketPath}`, `--user=${userInfo().username}`],
      ...['--skip-networking', '--skip-grant-tables', '--log-bin=mysql-bin', '--binlog-format=ROW'],
    ],
    { env, stdio: 'ignore' },
  );
  const signal = () => server.kill();
  process.on('exit', signal);
  await once(server, 'spawn');

  async function connect(database = 'shop') {
    const options = { socketPath, user: 'root', database, multipleStatements: true, jsonStrings: true };
    const connection = await mysql.createConnection(options);
    return {
      query: async (sql: string) => (await connection.query(sql))[0] as any[],
      end: () => connection.end(),
    };
  }

  const shouldRetry = () => server.exitCode === null;
  const admin = await pRetry(() => connect(''), { retries: 600, factor: 1, minTimeout: 100, shouldRetry });
  await admin.query(`CREATE DATABASE shop; USE shop; ${tablesDdl('items json,')}`);

  async function endOfLog() {
    const [{ File, Position }] = await admin.query('SHOW MASTER STATUS');
    return { file: File, position: Position };
  }

  return {
    logsCascades: false,
    connect,
    bulkLoad: (table, path) => `LOAD DATA INFILE '${path}' INTO TABLE ${table}`,
    async readLog() {
      const { file } = await endOfLog();
      await admin.query('FLUSH BINARY LOGS');
      const words = ['--no-defaults', '-v', '--base64-output=decode-rows', join(folder, file)];
      return transactionsOf(file, execFileSync('mariadb-binlog', words, { env, encoding: 'utf8' }));
    },
    endOfLog,
    isSomeoneWaiting: async () =>
      (await admin.query("SHOW STATUS LIKE 'Innodb_row_lock_current_waits'"))[0].Value !== '0',
    isRefusal: ({ sqlState }) => sqlState?.startsWith('23'),
    async stop() {
      await admin.end();
      if (signal()) await once(server, 'exit');
      process.off('exit', signal);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
