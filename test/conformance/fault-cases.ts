import { describe, expect, it } from 'vitest';
import { duckdb } from '../support/duckdb.js';
import {
  cellText,
  copyOfLake,
  type Deployment,
  deploy,
  type LakeCopy,
  messageIn,
  type Target,
} from './deployment.js';

type Rows = (string | null)[][];

/** A few records, and the rows that they must leave. */
export interface FaultCase {
  readonly title: string;
  /** PostgreSQL's, unless `engine` says otherwise. */
  readonly ddl: string;
  /** Only this engine can hold the table. */
  readonly engine?: 'postgres' | 'mysql';
  /** The embedded database lacks an extension that the table needs. */
  readonly needsServer?: boolean;
  /** For SQL. The lake's are made from them. */
  readonly mappings: any[];
  readonly batches: object[][];
  readonly query: string;
  /** As text, in any order. */
  readonly rows: Rows;
  /** How many records end in quarantine or waiting. */
  readonly kept?: number;
  /** Quarantine with a remedy is right too. */
  readonly mayQuarantine?: boolean;
  /** The rows, given the messages in quarantine. */
  readonly rowsMeanwhile?: (kept: any[]) => Rows;
  /** The source's positions restart at this instant, so that is the remedy. */
  readonly restartedAt?: string;
  /** Refusing the mappings or the records is right too. */
  readonly mayRefuse?: boolean;
  /** It holds only if the records are not cut into smaller batches. */
  readonly needsItsBatches?: boolean;
  /** A cascade has deleted one of its rows, which a second delivery would bring back. */
  readonly comesOnce?: boolean;
  /** Values that no file of the lake may hold. */
  readonly keptOut?: string[];
  /** Where the lake rightly differs from a table with constraints and types. */
  readonly lake?: Partial<FaultCase> | false;
}

/** The columns and primary key of each table that the DDL creates. */
function tablesOf(ddl: string) {
  return Array.from(ddl.matchAll(/create table (\w+) ?\((.*?)\)(?:;|$)/g), ([, name, body]) => {
    const parts = body.split(/, *(?![^(]*\))/);
    const key = /primary key ?\((.*?)\)/.exec(body)?.[1] ?? /(\w+) [^,]*primary key/.exec(body)?.[1];
    const columns = parts.filter((part) => !/^(primary key|foreign key|unique)/.test(part));
    return { name, columns: columns.map((part) => part.split(' ')[0]), key: key?.split(/, */) };
  });
}

const PORTABLE =
  /^(create table \w+|\w+ (int|bigint|smallint|text|date|boolean|numeric\(\d+,\d+\))\b|(primary key|unique) ?\([\w, ]+\)|primary key|unique|not null|references \w+|on (delete|update) cascade|[ ,;()])*$/;

/** Undefined where the translation would take judgement. */
function ddlFor(target: Target, { ddl, engine, needsServer }: FaultCase) {
  if (target === 'embedded' && needsServer) return undefined;
  if (target === 'lake') return ddl;
  if (target !== 'mysql') return engine === 'mysql' ? undefined : ddl;
  if (engine) return engine === 'mysql' ? ddl : undefined;
  if (!PORTABLE.test(ddl)) return undefined;
  const keyOf = (table: string) => tablesOf(ddl).find(({ name }) => name === table)?.key;
  return ddl
    .replaceAll(/\btext\b/g, 'varchar(200)')
    .replaceAll(
      /(\w+) (\S+) references (\w+)/g,
      (_, name, type, parent) =>
        `${name} ${type}, foreign key (${name}) references ${parent} (${keyOf(parent)})`,
    );
}

/** A prefix for each table, keyed as the table is. */
function lakeMappings({ ddl, mappings }: FaultCase) {
  return mappings.map(({ sql, ...mapping }) => ({
    keyColumns: tablesOf(ddl).find(({ name }) => name === sql.table)?.key,
    ...mapping,
    parquet: { prefix: sql.table },
  }));
}

/** The case's query, with each table read from its view. A log is the lake's history, less its deletes. */
async function queryLake(lake: LakeCopy, { ddl, mappings, query }: FaultCase) {
  const views: string[] = [];
  for (const { name, columns } of tablesOf(ddl)) {
    const isLog = mappings.some(({ sql }) => sql.table === name && sql.mode === 'log');
    views.push(`"lake ${name}" AS (${await lake.select(name, isLog ? 'history' : 'current', columns)})`);
  }
  return duckdb(`WITH ${views} ${query.replaceAll(/\b(from|join) (\w+)/g, '$1 "lake $2"')}`);
}

async function expectKeptOut(lake: LakeCopy, keptOut: string[]) {
  const cells = (await lake.fileRows()).flatMap(Object.entries);
  // A short value would be found by chance in positions, ids and counts.
  const holds = (value: string, [column, cell]) =>
    value.length > 4 ? JSON.stringify(cell).includes(value) : !column.startsWith('_') && `${cell}` === value;
  const leaks = cells.filter((cell) => keptOut.some((value) => holds(value, cell)));
  expect(leaks, "kept-out values in the lake's files").toEqual([]);
}

const sorted = (rows: Rows) => rows.toSorted((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));

function play(target: Target, each: FaultCase, deployment: Deployment) {
  const reasons = () => deployment.kept().flatMap(({ problems }) => problems.map(({ reason }) => reason));
  const isExcused = () => (each.mayQuarantine || each.mayRefuse) && reasons().length > 0;

  async function expectRows(rows: Rows, moment: string, compacted = false) {
    const expectIn = (found: object[], where: string) =>
      expect(sorted(found.map((row) => Object.values(row).map(cellText))), where).toEqual(sorted(rows));
    const where = `${moment}, with ${JSON.stringify(reasons())} in quarantine`;
    if (target !== 'lake') return expectIn(await deployment.aws.query(each.query), where);
    const lake = copyOfLake(deployment);
    expectIn(await queryLake(lake, each), where);
    if (!compacted) return;
    if (each.keptOut) await expectKeptOut(lake, each.keptOut);
    await lake.compact();
    expectIn(await queryLake(lake, each), `after compaction, ${where}`);
  }

  return {
    async send(batch: object[]) {
      const held = await deployment.send(batch);
      if (!each.mayRefuse) expect(held, 'the log of a held batch').toBeUndefined();
    },

    async check(moment: string, isLast = true) {
      await deployment.retryWaiting();
      if (!isExcused()) {
        await expectRows(each.rows, moment, isLast);
        return expect(deployment.kept(), `${moment}: ${reasons()}`).toHaveLength(each.kept ?? 0);
      }
      // A reason is the problem, and then the remedy.
      for (const reason of reasons())
        expect(reason).toMatch(each.restartedAt ? /restartedAt/ : /; (?!.*restartedAt)/);
      const meanwhile = each.mayRefuse ? each.rows : each.rowsMeanwhile?.(deployment.kept().map(messageIn));
      if (meanwhile) await expectRows(meanwhile, moment, isLast);
      if (!each.restartedAt || !isLast) return;
      await deployment.redriveWith({ restartedAt: each.restartedAt });
      await deployment.retryWaiting();
      await expectRows(each.rows, 'after the remedy', true);
      expect(reasons(), 'after the remedy').toEqual([]);
    },
  };
}

/**
 * Each case must hold in each target, however its records are cut into batches and however often they come.
 * `quick` leaves out the cold starts, which take most of the time.
 */
export function faultCasesHold(targets: Target[], cases: FaultCase[], { quick = false } = {}) {
  for (const given of cases) {
    const able = targets.filter((target) =>
      target === 'lake' ? given.lake !== false : ddlFor(target, given) !== undefined,
    );
    if (able.length === 0) continue;
    describe(given.title, () => {
      for (const target of able) {
        const each = { ...given, ...(target === 'lake' && given.lake) };
        const ddl = ddlFor(target, each) as string;
        const open = () => deploy(target, ddl, target === 'lake' ? lakeMappings(each) : each.mappings);

        it(`${target}: as given, and then redelivered in reverse`, async () => {
          const { send, check } = play(target, each, await open());
          for (const batch of each.batches) await send(batch);
          await check('as given', false);
          if (each.comesOnce) return;
          for (const batch of each.batches.toReversed()) await send(batch);
          await check('redelivered');
        });

        if (quick || each.needsItsBatches || each.batches.flat().length === 1) continue;
        it(`${target}: one record for each cold handler`, async () => {
          const deployment = await open();
          const { send, check } = play(target, each, deployment);
          for (const [index, record] of each.batches.flat().entries()) {
            if (index > 0) await deployment.coldStart();
            await send([record]);
          }
          await check('one at a time');
        });
      }
    });
  }
}
