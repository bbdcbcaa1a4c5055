import pMap from 'p-map';
import { sum } from '../../event/collections.js';
import { SetupError, within } from '../../event/errors.js';
import type { TableDefinition } from '../../event/wa-event.js';
import type { Route } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { NoticeListener, Sink, SinkResult } from '../sink.js';
import { withoutRepeats } from '../sink.js';
import { waitingList } from './bookkeeping/waiting.js';
import type { Database } from './database.js';
import { withFilled } from './table.js';
import { SqlBatch } from './target/batch.js';
import { unmatchedColumns } from './target/columns.js';
import { Targets } from './target/targets.js';
import { applyTruncate } from './target/truncate.js';
import type { Refusal } from './write/edit.js';
import { rejectionOf } from './write/edit.js';
import { parentsFirst } from './write/plan.js';
import { writeChanges } from './write/write.js';

const TABLES_AT_ONCE = 4;

export interface SqlOptions {
  readonly onNotice?: NoticeListener;
  /** A batch in which any change is rejected or stale writes nothing. */
  readonly allOrNothing?: boolean;
}

/** Replicates or logs changes to the tables of one database. */
export function sqlSink(database: Database, { onNotice, allOrNothing }: SqlOptions = {}): Sink {
  const targets = new Targets(database);
  const notice = withoutRepeats(onNotice);

  async function write(routes: readonly Route[], timeouts: number, deadline: number): Promise<SinkResult> {
    const all = await pMap(routes, (route) => targets.open(route), { concurrency: TABLES_AT_ONCE });
    const opened = all.filter((each) => each !== undefined);
    const batch = SqlBatch.of(opened);
    if (allOrNothing && batch.tally.stale + batch.tally.rejected.length)
      return { ...batch.tally, applied: 0 };
    const refusals: Refusal[] = [];
    for (const truncate of parentsFirst(batch.truncates, (each) => each.opened.target).reverse()) {
      const refusal = await applyTruncate(database, truncate.opened, truncate.change, deadline);
      if (refusal) refusals.push(refusal);
    }
    const truncated = batch.truncates.length - refusals.length;
    const written = await writeChanges(database, batch.changes, {
      targets: [...batch.targets.values()],
      timeouts,
      deadline,
      allOrNothing,
    });
    for (const target of written.isUndone ? [] : batch.targets.values()) targets.update(target);
    for (const { route, binding, target } of opened) {
      for (const each of unmatchedColumns(target, binding.projection))
        notice(within(`mapping "${route.mapping.name}"`, each));
    }

    const { stale, leftOut, rejected } = batch.tally;
    const settled = written.applied + written.leftOut + written.refusals.length + written.unfinished.length;
    return {
      applied: written.applied + truncated,
      stale: stale + Math.max(batch.changes.length - settled, 0),
      leftOut:
        leftOut +
        written.leftOut +
        sum(
          routes.filter((_, place) => !all[place]),
          ({ events }) => events.length,
        ),
      rejected: [...rejected, ...[...refusals, ...written.refusals].map(rejectionOf)],
      unfinished: written.unfinished.map(({ event }) => event),
      waitingDue: written.waitingDue,
    };
  }

  /** Marks the source's columns as filled, so that a row which lacks one means null from the first. */
  async function define(mapping: Mapping, { table, columns }: TableDefinition): Promise<void> {
    const located = await targets.locate({ mapping, table, events: [] });
    if (!located.target) return;
    const { binding, target } = await targets.bind(located, located.target);
    const filled = columns
      .flatMap((name) => binding.projection.targetsOf(name))
      .filter((index) => binding.fillable.has(index));
    const defined = withFilled(
      target,
      filled.map((index) => binding.nameOf(index)),
    );
    if (defined === target) return;
    await writeChanges(database, [], { targets: [defined] });
    targets.update(defined);
  }

  return {
    name: 'sql',
    define: (mapping, definition, deadline) =>
      targets
        .retrying(() => define(mapping, definition), deadline)
        .catch((error) => {
          // A wrong set-up is for the table's rows to report, if any come.
          if (!(error instanceof SetupError)) throw error;
        }),
    waitingList: waitingList(database),
    write: (routes, deadline = Number.POSITIVE_INFINITY) =>
      targets.retrying((timeouts) => write(routes, timeouts, deadline), deadline),
  };
}
