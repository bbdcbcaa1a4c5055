import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import mysql from 'mysql2/promise';
import pRetry from 'p-retry';
import pg from 'pg';
import { requireEngine } from './engines.js';

export type Engine = 'postgres' | 'mysql';

export interface Server {
  /** The superuser's address. */
  readonly url: string;
  readonly pid: number;
  /** Makes an empty database, and gives its address. */
  createDatabase(): Promise<string>;
  /** Drops every connection, and resolves when the server answers again on the same port. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

type Command = [program: string, ...arguments: string[]];

interface Recipe {
  readonly account: string;
  readonly stopSignal: NodeJS.Signals;
  url(port: number): string;
  initialise(folder: string): Command;
  serve(folder: string, port: number): Command;
}

/** The `mysql8` project runs the server suites again, less what does not touch MySQL. */
export const IS_MYSQL_ONLY = Boolean(process.env.TAILRACE_TEST_MYSQL_ONLY);
export const ENGINES: readonly Engine[] = IS_MYSQL_ONLY ? ['mysql'] : ['postgres', 'mysql'];
export const TARGETS = IS_MYSQL_ONLY ? [...ENGINES] : [...ENGINES, 'lake' as const];

/** Names the variable that holds a shared server's address. */
export function urlVariable(engine: Engine, mysqld = process.env.TAILRACE_TEST_MYSQLD) {
  if (engine === 'postgres') return 'TAILRACE_TEST_POSTGRES_URL';
  return mysqld ? 'TAILRACE_TEST_MYSQL_URL' : 'TAILRACE_TEST_MARIADB_URL';
}

/** An empty database on the server that the `servers` project shares. Do not restart that one. */
export async function freshDatabase(engine: Engine): Promise<string> {
  const url = process.env[urlVariable(engine)];
  if (!url) throw new Error('No server is running: name this file *.servers.test.ts');
  return createDatabase(url);
}

export const startServer = (engine: Engine) => (engine === 'postgres' ? startPostgres() : startMysql());

export function startPostgres(): Promise<Server> {
  return start({
    account: 'postgres',
    stopSignal: 'SIGINT',
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
    initialise: (folder) => [
      postgresProgram('initdb'),
      ...[
        '-D',
        join(folder, 'data'),
        '-U',
        'postgres',
        '-A',
        'trust',
        '-E',
        'UTF8',
        '--locale=C',
        '--no-sync',
      ],
    ],
    serve: (folder, port) => [
      postgresProgram('postgres'),
      ...['-D', join(folder, 'data'), '-h', '127.0.0.1', '-p', `${port}`, '-k', folder, '-N', '300'],
      ...['-c', 'logging_collector=on', '-c', `log_directory=${folder}`, '-c', 'log_filename=server.log'],
    ],
  });
}

/** MariaDB, or MySQL when `TAILRACE_TEST_MYSQLD` names its `mysqld`. */
export async function startMysql(mysqld = process.env.TAILRACE_TEST_MYSQLD): Promise<Server> {
  if (mysqld) requireEngine(mysqld);
  const data = (folder: string) => ['--no-defaults', `--datadir=${join(folder, 'data')}`];
  return start({
    account: 'mysql',
    stopSignal: 'SIGTERM',
    url: (port) => `mysql://root@127.0.0.1:${port}/mysql`,
    initialise(folder) {
      const options = ['--auth-root-authentication-method=normal', '--skip-test-db'];
      if (!mysqld) return ['mariadb-install-db', ...data(folder), ...options];
      // `.ci/install-engines` leaves an empty database beside the program.
      const empty = join(dirname(mysqld), 'data');
      return existsSync(empty)
        ? ['cp', '-r', empty, folder]
        : [mysqld, ...data(folder), '--initialize-insecure'];
    },
    serve: (folder, port) => [
      mysqld ?? 'mariadbd',
      ...data(folder),
      ...['--bind-address=127.0.0.1', `--port=${port}`, `--socket=${join(folder, 'socket')}`],
      ...[`--log-error=${join(folder, 'server.log')}`, '--max-connections=300'],
      ...['--character-set-server=utf8mb4', '--max-allowed-packet=64M'],
      ...(mysqld ? MYSQL_OPTIONS : []),
    ],
  });
}

/** Aurora's defaults where they differ from MySQL's or this build's, and less work for an emulator. */
const MYSQL_OPTIONS = [
  ...['--collation-server=utf8mb4_0900_ai_ci', '--skip-log-bin', '--performance-schema=OFF', '--mysqlx=OFF'],
  ...['--innodb-redo-log-capacity=32M', '--innodb-doublewrite=OFF', '--innodb-log-writer-threads=OFF'],
];

async function start(recipe: Recipe): Promise<Server> {
  const folder = mkdtempSync(join(tmpdir(), `tailrace-${recipe.account}-`));
  // Neither server will run as root.
  const owner = process.getuid?.() === 0 ? idsOf(recipe.account) : undefined;
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const options = { ...owner, cwd: folder, env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` } };
  const port = await freePort();
  const url = recipe.url(port);
  let child: ChildProcess | undefined;
  const signal = () => child?.kill(recipe.stopSignal);
  const running = () => child?.exitCode === null && child.signalCode === null;

  async function launch() {
    const [program, ...args] = recipe.serve(folder, port);
    child = spawn(program, args, { ...options, stdio: 'ignore' });
    await once(child, 'spawn');
    await pRetry(() => administer(url, 'SELECT 1'), {
      retries: 600,
      factor: 1,
      minTimeout: 100,
      shouldRetry: running,
    }).catch((cause) => {
      const log = join(folder, 'server.log');
      throw new Error(`${program} did not start\n${existsSync(log) ? readFileSync(log) : ''}`, { cause });
    });
  }

  async function halt() {
    if (child && running() && signal()) await once(child, 'exit');
  }

  async function stop() {
    await halt();
    process.off('exit', signal);
    rmSync(folder, { recursive: true, force: true });
  }

  process.on('exit', signal);
  try {
    const [program, ...args] = recipe.initialise(folder);
    execFileSync(program, args, { ...options, stdio: 'pipe' });
    await launch();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url,
    get pid() {
      return child?.pid as number;
    },
    createDatabase: () => createDatabase(url),
    restart: () => halt().then(launch),
    stop,
  };
}

async function createDatabase(url: string): Promise<string> {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await administer(url, `CREATE DATABASE ${name}`);
  return new URL(name, url).href;
}

async function administer(url: string, sql: string): Promise<void> {
  if (url.startsWith('mysql:')) {
    const connection = await mysql.createConnection(url);
    await connection.query(sql).finally(() => connection.end());
  } else {
    const client = new pg.Client(url);
    await client.connect();
    await client.query(sql).finally(() => client.end());
  }
}

/** Debian keeps the server's programs off the PATH, in a folder for each version. */
function postgresProgram(name: string): string {
  const root = '/usr/lib/postgresql';
  const programs = existsSync(root)
    ? readdirSync(root).map((version) => join(root, version, 'bin', name))
    : [];
  return programs.findLast((program) => existsSync(program)) ?? name;
}

function idsOf(account: string) {
  const id = (flag: string) => Number(execFileSync('id', [flag, account]));
  return { uid: id('-u'), gid: id('-g') };
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
