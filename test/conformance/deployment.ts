import { expect, onTestFinished, vi } from 'vitest';
import { tailraceProgram } from '../../lib/cli/program.js';
import { groupBy } from '../../lib/event/collections.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { invoke } from '../support/cli.js';
import { duckdb } from '../support/duckdb.js';
import { restartHandler } from '../support/reused-handler.js';
import { type Backend, emptyAws } from '../support/rig.js';
import { lakeFolder } from './lake-reader.js';

export type Target = Backend | 'lake';

export interface Kept {
  readonly record: any;
  readonly problems: { mapping?: string; reason: string; waiting?: boolean }[];
}

export const messageIn = ({ record }: Kept) =>
  record.kinesis ? JSON.parse(Buffer.from(record.kinesis.data, 'base64').toString()) : record;

async function awsFor(target: Target) {
  if (target !== 'lake') return (await emptyAws(target)).aws;
  const aws = await startLocalAws({ database: false });
  onTestFinished(aws.close);
  return aws;
}

/** A built handler over an empty target, with what an operator can do to it. It lasts until the test ends. */
export async function deploy(target: Target, ddl: string, mappings: object[]) {
  const aws = await awsFor(target);
  const { env } = aws;
  if (ddl && target !== 'lake') await aws.query(ddl);
  aws.putMapping(mappings);
  const start = () => restartHandler(target === 'lake' ? 'parquet-sink' : 'sql-sink', { ...env });
  let handler = start();
  onTestFinished(() => handler.close());

  async function coldStart() {
    await handler.close();
    handler = start();
  }

  /** Each record in quarantine, bad or waiting, once. */
  function kept(): Kept[] {
    const entries = aws
      .objects(env.TAILRACE_QUARANTINE_BUCKET)
      .flatMap(({ body }) => JSON.parse(Buffer.from(body).toString()).entries);
    return Array.from(groupBy(entries, ({ record }) => JSON.stringify(record)).values(), (copies) => {
      const problems = copies
        .flatMap((each) => each.problems)
        .map((problem) => [JSON.stringify(problem), problem] as const);
      return { ...copies.at(-1), problems: [...new Map(problems).values()] };
    });
  }

  return {
    aws,
    kept,
    coldStart,
    /** Gives the handler's log if it holds the batch. */
    async send(Records: object[]) {
      const { response, error, log } = await handler.invoke({ Records });
      return error || response?.batchItemFailures?.length ? [error, ...log].join('\n') : undefined;
    },
    /** Runs the scheduled retry for as long as it gets anywhere. */
    async retryWaiting() {
      const waiting = () => kept().filter(({ problems }) => problems.some((each) => each.waiting)).length;
      for (
        let before = Number.POSITIVE_INFINITY;
        target !== 'lake' && waiting() > 0 && waiting() < before;
      ) {
        before = waiting();
        expect((await handler.invoke({ tailrace: 'retry' })).error).toBeUndefined();
      }
    },
    /** Changes a setting in every mapping, and runs `tailrace redrive`. */
    async redriveWith(setting: object) {
      aws.putMapping(mappings.map((mapping) => ({ ...mapping, ...setting })));
      await coldStart();
      const db = [
        env.TAILRACE_CLUSTER_ARN,
        env.TAILRACE_SECRET_ARN,
        env.TAILRACE_DATABASE,
        env.TAILRACE_ENGINE,
      ].join();
      vi.stubEnv('AWS_ENDPOINT_URL', env.AWS_ENDPOINT_URL);
      await invoke(
        tailraceProgram,
        ...['redrive', '--mappings', `ssm:${env.TAILRACE_MAPPINGS_PATH}`],
        ...['--quarantine', `s3://${env.TAILRACE_QUARANTINE_BUCKET}`],
        ...(target === 'lake' ? ['--lake', `s3://${env.TAILRACE_LAKE_BUCKET}`] : ['--db', db]),
      ).finally(vi.unstubAllEnvs);
    },
  };
}

export type Deployment = Awaited<ReturnType<typeof deploy>>;

/** A copy of the lake as it is now, for DuckDB. */
export function copyOfLake({ aws }: Deployment) {
  const folder = lakeFolder(aws);
  const hasFiles = aws.objects(aws.env.TAILRACE_LAKE_BUCKET).some(({ key }) => key.endsWith('.parquet'));
  let prefixes: string[] | undefined;
  return {
    /** SQL for these columns of a view, as text. A prefix or a column that the lake lacks reads as empty. */
    async select(prefix: string, view: 'current' | 'history', columns: string[]) {
      if (hasFiles && !prefixes) {
        const { json } = await invoke(tailraceProgram, 'views', '--lake', folder, '--json');
        await duckdb(json.map(({ sql }) => sql).join('\n'));
        prefixes = json.map((each) => each.prefix);
      }
      const none = `SELECT ${columns.map((name) => `NULL::text AS "${name}"`)} WHERE false`;
      if (!prefixes?.includes(prefix)) return none;
      const rows = view === 'current' ? `${prefix}_current` : `${prefix}_history WHERE _op <> 'delete'`;
      return `SELECT "${columns.join('","')}" FROM (${none} UNION ALL BY NAME FROM ${rows})`;
    },
    /** Every row of every file, whatever the views make of it. */
    fileRows: async () =>
      hasFiles
        ? duckdb(
            `FROM read_parquet('${folder}/**/*.parquet', union_by_name = true, hive_partitioning = false)`,
          )
        : [],
    async compact() {
      if (!hasFiles) return;
      const { json } = await invoke(tailraceProgram, 'compact', '--lake', folder, '--json');
      expect(json.failures).toEqual([]);
      prefixes = undefined;
    },
  };
}

export type LakeCopy = ReturnType<typeof copyOfLake>;

/** A cell as PostgreSQL prints it. */
export function cellText(cell: unknown): string | null {
  if (typeof cell === 'boolean') return cell ? 't' : 'f';
  if (Buffer.isBuffer(cell)) return `\\x${cell.toString('hex')}`;
  return cell === null || cell === undefined ? null : String(cell);
}
