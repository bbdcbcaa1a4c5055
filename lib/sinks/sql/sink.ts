import { sum } from '../../event/collections.js';
import { SetupError, within } from '../../event/errors.js';
import type { TableDefinition } from '../../event/wa-event.js';
import type { Route } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { NoticeListener, Sink, SinkResult } from '../sink.js';
import { withoutRepeats } from '../sink.js';
import { waitingList } from './bookkeeping/waiting.js';
import type { Database } from './database.js';
import { withEarlyBegin } from './database.js';
import { dialectOf } from './dialects.js';
import { withFilled } from './table.js';
import { awaitedBy, signsOf, tableWritten } from './target/awaits.js';
import { SqlBatch } from './target/batch.js';
import { sqlSettings, unmatchedColumns } from './target/columns.js';
import { withoutLoggedRows } from './target/logged-rows.js';
import { typeConflicts } from './target/retype.js';
import { type OpenTarget, Targets, targetNameOf } from './target/targets.js';
import { applyTruncate } from './target/truncate.js';
import { withoutTable } from './target/unborn.js';
import type { Refusal } from './write/edit.js';
import { rejectionOf } from './write/edit.js';
import { parentsFirst } from './write/plan.js';
import { writeChanges } from './write/write.js';

export interface SqlOptions {
  readonly onNotice?: NoticeListener;
  /** A batch in which any change is rejected or stale writes nothing. */
  readonly allOrNothing?: boolean;
  /** Calls are slow, and an open transaction holds up no other call, so one may be begun before it is needed. */
  readonly beginsEarly?: boolean;
}

/** Replicates or logs changes to the tables of one database. */
export function sqlSink(database: Database, { onNotice, allOrNothing, beginsEarly }: SqlOptions = {}): Sink {
  const targets = new Targets(database);
  const notice = withoutRepeats(onNotice);
  /** The bindings whose types have been compared with their mapping's. */
  const checked = new WeakSet<object>();

  async function write(routes: readonly Route[], timeouts: number, deadline: number): Promise<SinkResult> {
    const all = await targets.open(routes, deadline);
    const rest = (writer: Database) => writeOpened(writer, routes, all, timeouts, deadline);
    return beginsEarly && gainsByEarlyBegin(database, routes)
      ? withEarlyBegin(database, rest)
      : rest(database);
  }

  async function writeOpened(
    writer: Database,
    routes: readonly Route[],
    all: readonly (OpenTarget | undefined)[],
    timeouts: number,
    deadline: number,
  ): Promise<SinkResult> {
    const unplaced = routes.flatMap((route, place) =>
      all[place] ? [] : withoutTable(route, targetNameOf(route)),
    );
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
    const fresh = await withoutLoggedRows(database, opened, batch.changes, notice);
    const written = await writeChanges(writer, fresh, {
      targets: [...batch.targets.values()],
      timeouts,
      deadline,
      allOrNothing,
    });
    for (const target of written.isUndone ? [] : batch.targets.values()) targets.update(target);
    for (const { route, binding, target } of opened) {
      const conflicts = checked.has(binding) ? [] : await typeConflicts(database, route.mapping, target);
      checked.add(binding);
      const refused = conflicts.filter(({ isRefused }) => isRefused);
      for (const each of [...unmatchedColumns(target, binding.projection), ...refused])
        notice(within(`mapping "${route.mapping.name}"`, each));
    }

    function signs(): Set<string> {
      const made = signsOf(batch.changes, new Set(written.refusals.map(({ change }) => change)));
      for (const { name, target } of opened) made.add(tableWritten(name)).add(tableWritten(target));
      return made;
    }

    const { stale, leftOut, rejected } = batch.tally;
    const settled = written.applied + written.leftOut + written.refusals.length + written.unfinished.length;
    return {
      applied: written.applied + truncated,
      stale: stale + Math.max(batch.changes.length - settled, 0),
      leftOut: leftOut + written.leftOut + sum(unplaced, (tally) => tally.leftOut),
      rejected: [
        ...rejected,
        ...unplaced.flatMap((tally) => tally.rejected),
        ...refusals.map(rejectionOf),
        ...written.refusals.map((each) => ({
          ...rejectionOf(each),
          ...(each.waiting && { awaits: awaitedBy(each.change) }),
        })),
      ],
      unfinished: written.unfinished.map(({ event }) => event),
      waitingDue: written.waitingDue,
      // A truncate may free anything.
      signs: truncated ? undefined : signs,
    };
  }

  /** Keeps the key and types, and marks the columns as filled, so that a row which lacks one means null from the first. */
  async function define(mapping: Mapping, definition: TableDefinition): Promise<void> {
    const { table, columns } = definition;
    if (!mapping.keyColumns || sqlSettings(mapping).create) await targets.define(definition);
    if (!columns.length) return;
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

/** Mapping this many events takes a fair part of a call's time. */
const MANY_EVENTS = 500;

/** A truncate may take longer than a transaction may idle. */
function gainsByEarlyBegin(database: Database, routes: readonly Route[]): boolean {
  return (
    !dialectOf(database).atomicRequests &&
    sum(routes, ({ events }) => events.length) >= MANY_EVENTS &&
    !routes.some(({ events }) => events.some(({ op }) => op === 'truncate'))
  );
}
