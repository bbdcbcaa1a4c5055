import { existsSync } from 'node:fs';
import { SetupError } from '../../../event/errors.js';
import type { Connection } from '../database.js';
import type { Cluster } from './data-api.js';
import { fromJdbc } from './jdbc.js';

export interface Login {
  readonly user?: string;
  readonly password?: string;
}

/** Whether `connect` takes this for the embedded database's folder. */
export function isEmbedded(target: string): boolean {
  return !/^[a-z][a-z\d+]+:/i.test(target);
}

/** For a database that is only read, since connecting to a folder would make one in it. */
export function existingDatabase<T>(target: T): T {
  if (typeof target !== 'string' || !isEmbedded(target) || existsSync(target)) return target;
  throw new SetupError(`there is no database in ${target}`, 'check the path');
}

/**
 * `target` is a `postgres://` or `mysql://` URL or its `jdbc:` form, an Aurora cluster (as an object, as
 * `stack:NAME`, or as `CLUSTER_ARN,SECRET_ARN,DATABASE[,ENGINE]`), or a folder for the embedded
 * PostgreSQL, which `memory:` keeps in memory. Each driver is loaded only when it is asked for.
 */
export async function connect(target: string | Cluster, login: Login = {}): Promise<Connection> {
  if (typeof target === 'object') return (await import('./data-api.js')).dataApi(target);
  if (isEmbedded(target) || /^memory:(?:\/\/)?$/.test(target)) {
    return (await import('./pglite.js')).pgliteDatabase(isEmbedded(target) ? target : undefined);
  }
  switch (target.split(':')[0]?.toLowerCase()) {
    case 'postgres':
    case 'postgresql':
      return (await import('./pg.js')).pgDatabase(withLogin(target, login));
    case 'mysql':
    case 'mariadb':
      return (await import('./mysql2.js')).mysqlDatabase(withLogin(target, login));
    case 'jdbc':
      return connect(fromJdbc(target), login);
    case 'arn':
      return connect(clusterOf(target));
    case 'stack':
      return connect(await clusterOfStack(target.slice('stack:'.length)));
    default:
      throw new SetupError(
        'a database is a postgres:// or mysql:// URL, stack:NAME, CLUSTER_ARN,SECRET_ARN,DATABASE or a folder',
      );
  }
}

function withLogin(text: string, { user, password }: Login): string {
  // The parser's own error would show the password.
  if (!URL.canParse(text)) {
    throw new SetupError(
      'the database URL is malformed',
      'percent-encode special characters in its password',
    );
  }
  const url = new URL(text);
  if (user !== undefined) url.username = encodeURIComponent(user);
  if (password !== undefined) url.password = encodeURIComponent(password);
  return url.href;
}

function clusterOf(text: string): Cluster {
  const [clusterArn, secretArn, database, engine = 'postgres'] = text.split(',');
  if (clusterArn && secretArn && database && (engine === 'postgres' || engine === 'mysql')) {
    return { clusterArn, secretArn, database, engine };
  }
  throw new SetupError(
    'name a cluster as CLUSTER_ARN,SECRET_ARN,DATABASE, and add ",mysql" for Aurora MySQL',
  );
}

async function clusterOfStack(name: string): Promise<Cluster> {
  const { clusterArn, secretArn, database, engine } = await readStack(name);
  if (!clusterArn || !secretArn || !database)
    throw new SetupError(`the stack "${name}" has no cluster`, 'give --db');
  return { clusterArn, secretArn, database, engine };
}

/** Reads `DATABASE#TABLE`, or `table:NAME` in `database`. Undefined for anything else. */
export function parseTableAddress(text: string, database?: string) {
  if (text.startsWith('table:')) {
    if (!database) throw new SetupError(`${text} needs a database`, 'give --db');
    return { database, table: text.slice('table:'.length) };
  }
  const [, target, table] = /^(.+)#([^#@]+)$/s.exec(text) ?? [];
  return target && table ? { database: target, table } : undefined;
}

/** What a deployed stack tells the CLI about itself. */
export interface StackSettings extends Partial<Cluster> {
  readonly mappingsPath: string;
  readonly quarantineBucket: string;
  readonly failureBucket?: string;
  readonly lakeBucket?: string;
  readonly glueDatabase?: string;
  readonly backfillStateMachineArn?: string;
  readonly tables?: readonly string[];
  /** The name of each sink's function. */
  readonly handlers?: Readonly<Record<string, string>>;
}

export async function readStack(name: string): Promise<StackSettings> {
  const { CloudFormationClient, DescribeStacksCommand } = await import('@aws-sdk/client-cloudformation');
  const { Stacks = [] } = await new CloudFormationClient().send(
    new DescribeStacksCommand({ StackName: name }),
  );
  const [output, other] =
    Stacks[0]?.Outputs?.filter((each) => each.OutputKey?.startsWith('TailraceSettings')) ?? [];
  if (!output?.OutputValue || other) {
    throw new SetupError(
      `the stack "${name}" holds ${other ? 'several Tailrace constructs' : 'no Tailrace construct'}`,
      'give each location by its own option',
    );
  }
  return JSON.parse(output.OutputValue);
}
