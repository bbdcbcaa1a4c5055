import { groupBy, slices } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import { nowSeconds } from '../../event/temporal.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { fold } from '../../mapping/names.js';
import { recordErasures } from '../../sinks/sql/bookkeeping/erasures.js';
import { sweepNotes } from '../../sinks/sql/bookkeeping/forget.js';
import { ensureBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { Clearing, countFound, deleteFound } from '../../sinks/sql/erase-statements.js';
import { isAboutRows, meaningOf, retrying } from '../../sinks/sql/failure.js';
import { quotedName } from '../../sinks/sql/fragments.js';
import { raw, sql } from '../../sinks/sql/statement.js';
import { displayName, type TableName, type TargetColumn } from '../../sinks/sql/table.js';
import type { Binding } from '../../sinks/sql/target/binding.js';
import { type OpenTarget, Targets, targetNameOf } from '../../sinks/sql/target/targets.js';
import { parentsFirst } from '../../sinks/sql/write/plan.js';
import { cluesOf, searchesOf } from './clues.js';
import type { Findings, Place } from './place.js';
import { ReplicaEraser } from './replica.js';
import type { Request, Subject } from './request.js';
import { holdersOf, type Trace, traceOf } from './trace.js';

const KEYS_AT_ONCE = 500;

/** A table, as one mapping writes it, and keys that all have the same columns. */
interface Job {
  readonly opened: OpenTarget;
  readonly subjects: readonly Subject[];
}

const placeOf = (name: TableName) => `table "${displayName(name)}"`;
const kindOf = ({ binding }: OpenTarget) => (binding.mode === 'log' ? 'log' : 'replica');

/** Two entities' keys may differ only in their templates' labels, which a column for each field does not keep. */
function dropsLabels({ mapping, projection }: Binding): boolean {
  const read = [...projection.slots.values()].flatMap(({ reads }) => reads.map(fold));
  return Object.keys(mapping.keyTemplates ?? {}).some((column) => !read.includes(fold(column)));
}

/** The replicas and logs of one database. */
export class DatabasePlace implements Place {
  readonly name = 'the database';
  #recordedAt = 0;

  constructor(
    readonly database: Database,
    readonly request: Request,
    readonly isEmbedded: boolean,
  ) {}

  async survey(findings: Findings): Promise<void> {
    for (const job of await this.#jobs(findings))
      await findings.noting(placeOf(job.opened.target), () => this.#work(job, findings, false));
  }

  async record(): Promise<void> {
    this.#recordedAt = nowSeconds();
    const erasures = await this.request.erasuresFor('sql');
    await retrying(() => ensureBookkeeping(this.database));
    await retrying(() => recordErasures(this.database, erasures));
  }

  async remove(findings: Findings): Promise<void> {
    // They are looked for again, since a writer may have made one before it heard of the erasures.
    const jobs = await this.#jobs(findings);
    for (const job of parentsFirst(jobs, ({ opened }) => opened.target).reverse()) {
      await findings.noting(placeOf(job.opened.target), async () => {
        await retrying(() => this.#awaitWriters(job.opened));
        await this.#work(job, findings, true);
      });
    }
    if (this.isEmbedded) await retrying(() => this.#overwrite(jobs));
  }

  async #jobs(findings: Findings): Promise<Job[]> {
    const { database, request } = this;
    const targets = new Targets(database, {});
    const jobs: Job[] = [];
    for (const subjects of groupBy(request.subjects, ({ names }) => JSON.stringify(names)).values()) {
      for (const route of request.routesTo('sql', subjects)) {
        const place = placeOf(targetNameOf(route));
        await findings.noting(place, () =>
          retrying(async () => {
            const located = await targets.locate({ ...route, events: [] });
            if (located.found)
              jobs.push({ opened: await targets.bind({ ...located, route }, located.found), subjects });
            else findings.notes.add(`${place} does not exist.`);
          }),
        );
      }
    }
    return jobs;
  }

  /** Returns once every write that did not know of the erasures has ended. */
  async #awaitWriters({ target }: OpenTarget): Promise<void> {
    const dialect = dialectOf(this.database);
    // On MySQL it is this row that writers hold a lock on.
    await this.database.query(
      sql`UPDATE ${raw(dialect.own('targets'))} SET tag = tag WHERE tag = ${target.tag}`,
    );
    await dialect.awaitWriters(this.database, target);
  }

  async #work({ opened, subjects }: Job, findings: Findings, removes: boolean): Promise<void> {
    const { database, request } = this;
    const { binding, target, route } = opened;
    const { mapping, projection } = binding;
    const schema = { columns: binding.columns.slice(0, binding.mappedCount) };
    const count = (rows: number) => findings.add(kindOf(opened), displayName(target), rows);

    if (request.column !== undefined) {
      for (const { index, path, obstacle } of holdersOf(request.column, { mapping, schema, projection })) {
        const column = binding.columns[index] as TargetColumn;
        const clearing = new Clearing(database, target, column, path);
        if (obstacle) findings.fail(placeOf(target), obstacle);
        else count(await refusable(() => clearing.count()));
        if (removes && !obstacle) await refusable(() => clearing.run());
        if (await refusable(() => clearing.meetsList()))
          findings.fail(placeOf(target), {
            problem: `in "${column.name}" the path leads through a list, which SQL cannot follow`,
            remedy: 'clear the whole list',
          });
      }
      const masked = maskerOf(mapping).covering(request.column)?.mask.method;
      if (binding.mode === 'replicate' && masked && masked !== 'drop')
        findings.notes.add('Masked values are cleared too; tailrace verify --repair writes them again.');
      return;
    }

    count(0);
    const mixesTables =
      binding.mode === 'log' && (route.isShared || (route.hasPeers && dropsLabels(binding)));
    const traced = { mapping, schema, projection, spellings: request.spellings, mixesTables };
    for (const some of slices(subjects, KEYS_AT_ONCE)) {
      const traces = some.flatMap((subject) => traceOf(subject, traced) ?? []);
      const erase = binding.mode === 'log' ? this.#inLog : this.#inReplica;
      const { rows, isInDoubt, hasOthers } = await refusable(() => erase.call(this, opened, traces, removes));
      count(rows);
      if (!rows && binding.rowIndex !== undefined) findings.foundNone(placeOf(target), traces);
      if (isInDoubt) findings.cannotTell(placeOf(target), some[0]?.names ?? []);
      if (hasOthers) findings.leftToOthers(placeOf(target));
    }
    if (removes && binding.mode === 'replicate') await retrying(() => sweepNotes(database, target));
  }

  async #inReplica(opened: OpenTarget, traces: readonly Trace[], removes: boolean) {
    const eraser = new ReplicaEraser(this.database, opened, traces);
    const { rows, verdicts } = await (removes ? eraser.remove(this.#recordedAt) : eraser.survey());
    return {
      rows,
      isInDoubt: verdicts.has('unknown') || (await eraser.mayHaveMissed()),
      hasOthers: verdicts.has('other'),
    };
  }

  /** A log's rows have no owners, so those that may be another's are only looked for. */
  async #inLog(opened: OpenTarget, traces: readonly Trace[], removes: boolean) {
    const clues = traces.map((trace) => cluesOf(trace, opened.binding));
    let [rows, isInDoubt] = [0, clues.some(({ length }) => !length)];
    for (const [isSure, alike] of groupBy(
      clues.flat(),
      ({ kind, trace }) => kind === 'rowIndex' || !trace.needsOwner,
    )) {
      for (const { search } of searchesOf(alike, opened)) {
        const found = await countFound(this.database, search);
        if (isSure) rows += found;
        else isInDoubt ||= found > 0;
        if (isSure && found && removes) await deleteFound(this.database, search);
      }
    }
    return { rows, isInDoubt, hasOthers: false };
  }

  /** The embedded database's files are ours too, and they keep deleted rows and their log until rewritten. */
  async #overwrite(jobs: readonly Job[]): Promise<void> {
    const dialect = dialectOf(this.database);
    const tables = new Set([
      dialect.own('ledger'),
      ...jobs.flatMap(({ opened }) => (opened.target.formerLedger ? dialect.own('ledger_1') : [])),
      ...jobs.map(({ opened }) => quotedName(dialect, opened.target)),
    ]);
    const steps = [
      'SET wal_recycle = off',
      `VACUUM FULL ${[...tables].join(', ')}`,
      'SELECT CAST(pg_switch_wal() AS text)',
      'CHECKPOINT',
    ];
    for (const step of steps) await this.database.query(raw(step));
  }
}

/** As `retrying`, for statements that the user's own constraints, triggers and grants may refuse. */
function refusable<T>(work: () => Promise<T>): Promise<T> {
  return retrying(() =>
    work().catch((error) => {
      if (meaningOf(error) === 'orphan')
        throw new SetupError(
          'rows of another table still refer to these',
          'erase or delete those first, then erase again',
        );
      if (isAboutRows(error))
        throw new SetupError(
          `a constraint or a trigger refuses the erasure (${error.message})`,
          'lift it, and erase again',
        );
      if (meaningOf(error) === 'setup')
        throw new SetupError(
          `the database refuses the erasure (${error.message})`,
          'its user needs SELECT, UPDATE and DELETE here',
        );
      throw error;
    }),
  );
}
