import { sum } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import type { Rejection, Route, Sink, SinkResult } from '../sink.js';
import type { Database } from './database.js';
import { combined } from './dialect.js';
import { meaningOf, retrying } from './failure.js';
import { displayName } from './table.js';
import { Batch, type BoundRoute } from './target/batch.js';
import { Bindings } from './target/bindings.js';
import { sqlSettings } from './target/own-columns.js';
import { applyTruncate } from './target/truncate.js';
import type { KeyChange } from './write/edit.js';
import { parentsFirst } from './write/plan.js';
import { type WriteOptions, type Written, writeChanges } from './write/write.js';

export interface SqlSinkOptions {
  /** Hears, once, of each source column that has no target. */
  readonly onNotice?: (message: string) => void;
}

const MAX_REREADS = 20;

export function sqlSink(database: Database, { onNotice }: SqlSinkOptions = {}): Sink {
  const bindings = new Bindings(database);
  const noticed = new Set<string>();

  /** A failure may only mean that a table has changed since it was described. */
  async function withFreshTargets<T>(work: () => Promise<T>): Promise<T> {
    for (let rereads = 0; ; rereads++) {
      const wasWarm = !bindings.targets.isEmpty;
      try {
        return await work();
      } catch (error) {
        const meaning = error instanceof SetupError ? 'setup' : meaningOf(error);
        if (meaning !== 'setup' && meaning !== 'outdated') throw error;
        bindings.targets.forget();
        if (rereads >= MAX_REREADS || (meaning === 'setup' && !wasWarm)) throw error;
      }
    }
  }

  async function truncate(routes: readonly Route[], deadline: number): Promise<Rejection[]> {
    const rejected: Rejection[] = [];
    const childrenFirst = parentsFirst(await bindings.bind(routes), (bound) => bound.target).reverse();
    for (const { route, binding, target } of childrenFirst) {
      for (const event of truncatesOf(route)) {
        const change = binding.projection.apply(event);
        const why =
          change && (await applyTruncate(database, binding, binding.layoutOver(target), change, deadline));
        if (why) rejected.push({ event, mapping: route.mapping.name, ...why });
      }
    }
    bindings.targets.forget();
    return rejected;
  }

  function notice({ route, binding, target }: BoundRoute): void {
    for (const column of binding.projection.unmatched) {
      const message = `mapping "${route.mapping.name}": the source column "${column}" has no column in "${displayName(target)}"; add one, or exclude it`;
      if (!noticed.has(message)) onNotice?.(message);
      noticed.add(message);
    }
  }

  async function write(routes: readonly Route[], timeouts: number, deadline: number): Promise<SinkResult> {
    const truncating = routes.filter((route) => truncatesOf(route).length);
    const notTruncated = truncating.length ? await truncate(truncating, deadline) : [];
    const bound = await bindings.bind(routes);
    const batch = new Batch(bound);
    const targets = [...batch.targets.values()];
    const written = await writeBatch(database, batch, { targets, timeouts, deadline });
    for (const target of targets) bindings.targets.update(target);
    bound.forEach(notice);

    const refused = written.refusals.map(({ unit, ...why }) => ({
      event: unit.event,
      mapping: unit.layout.mapping,
      ...why,
    }));
    const changesIn = (some: readonly Route[]) =>
      sum(some, (route) => route.events.length - truncatesOf(route).length);
    return {
      applied: written.applied + sum(truncating, (route) => truncatesOf(route).length) - notTruncated.length,
      stale:
        batch.stale +
        Math.max(batch.units.length - written.applied - refused.length - written.unfinished.length, 0),
      leftOut: batch.leftOut + changesIn(routes) - changesIn(bound.map((each) => each.route)),
      rejected: [...notTruncated, ...batch.rejected, ...refused],
      unfinished: written.unfinished.map((unit) => unit.event),
      waitingDue: written.waitingDue,
    };
  }

  return {
    name: 'sql',
    write: (routes, deadline = Number.POSITIVE_INFINITY) =>
      retrying((timeouts) => withFreshTargets(() => write(routes, timeouts, deadline)), deadline),
  };
}

function truncatesOf({ events }: Route) {
  return events.filter((event) => event.op === 'truncate');
}

/** The atomic mappings' units commit together, and then each row-by-row unit by itself. */
export async function writeBatch(
  database: Database,
  { units, layouts }: Pick<Batch, 'units' | 'layouts'>,
  options: WriteOptions,
): Promise<Written> {
  const alone = new Set(
    [...layouts]
      .filter(([, { mapping }]) => sqlSettings(mapping).transaction === 'rowByRow')
      .map(([layout]) => layout),
  );
  if (!alone.size) return writeChanges(database, units, options);
  const results = [
    await writeChanges(
      database,
      units.filter((unit) => !alone.has(unit.layout)),
      options,
    ),
  ];
  const unfinished: KeyChange[] = [];
  const blocked: KeyChange[] = [];
  const write = (some: readonly KeyChange[]) => {
    const described = new Set(some.map((unit) => unit.layout.target));
    const targets = Array.from(described, (target) => ({ ...target, newlyFilled: [] }));
    return writeChanges(database, some, { ...options, targets });
  };
  for (const unit of units.filter((each) => alone.has(each.layout))) {
    const result = Date.now() < options.deadline ? await write([unit]) : undefined;
    if (!result) unfinished.push(unit);
    else if (result.refusals.some((refusal) => refusal.waiting)) blocked.push(unit);
    else results.push(result);
  }
  // Rows that swap a unique value can only commit together.
  if (blocked.length) results.push(await write(blocked));
  return {
    ...combined(results),
    refusals: results.flatMap((result) => result.refusals),
    unfinished: [...unfinished, ...results.flatMap((result) => result.unfinished)],
  };
}
