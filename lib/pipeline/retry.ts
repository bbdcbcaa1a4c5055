import type { StreamRecord } from '../decode/record.js';
import { distinct, groupBy } from '../event/collections.js';
import { Outage, safeMessage } from '../event/errors.js';
import { qualifiedName, type WAEvent } from '../event/wa-event.js';
import { emptyTally } from '../mapping/map-routes.js';
import type { Route } from '../mapping/route.js';
import { mappingsFor, type SinkName } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import type { NoticeListener, Sink } from '../sinks/sink.js';
import { addTo, DecodedBatch, type Delivered, deliverRoutes, emptySummary, type Routed } from './deliver.js';
import { isAbout, isGoal, joinWaits } from './goals.js';
import type { Problem, QuarantineEntry } from './quarantine.js';
import { routeEvents } from './routing.js';

const MAX_OUTAGES = 3;

/** Whether these mappings make every write that the entry waits for. */
export function canTryWhole(entry: QuarantineEntry, mappings: readonly Mapping[], sink: SinkName): boolean {
  const goals = new DecodedBatch([entry.record]).events.flatMap((event) =>
    mappingsFor(event.table, mappings, sink)
      .filter((mapping) => isGoal(entry, event, mapping, sink))
      .map(({ name }) => ({ table: qualifiedName(event.table), mapping: name })),
  );
  return entry.problems.every((problem) => !problem.waiting || goals.some((goal) => isAbout(goal, problem)));
}

/** One more try of some waiting entries. A problem is taken off an entry only when its own write has been tried. */
export class Retry {
  readonly summary = emptySummary();
  /** Each entry as it now stands. */
  readonly #entries: Map<StreamRecord, QuarantineEntry>;
  readonly #batch: DecodedBatch;
  /** What each write that was made may have freed. */
  readonly signs: Delivered['signs'][] = [];

  constructor(
    entries: readonly QuarantineEntry[],
    readonly sink: Sink,
    readonly onNotice?: NoticeListener,
  ) {
    this.#entries = new Map(entries.map((entry) => [entry.record, entry]));
    this.#batch = new DecodedBatch([...this.#entries.keys()]);
  }

  /** Gives the entries as they then stand, in their order. */
  async run(mappings: readonly Mapping[], deadline: number): Promise<QuarantineEntry[]> {
    if (mappings.length) {
      const { routes, routing } = this.#route(mappings);
      await this.#try({ routes: [], routing }, deadline);
      await this.#write(routes, deadline);
    }
    return [...this.#entries.values()];
  }

  /** Together, since they may need each other. If that fails, table by table, so that a broken one blocks no other. */
  async #write(routes: readonly Route[], deadline: number): Promise<void> {
    const failure = await this.#try({ routes, routing: emptyTally() }, deadline);
    if (!failure) return;
    const parts = groupBy(routes, ({ mapping, table }) => `${mapping.name} ${qualifiedName(table)}`);
    let outages = 0;
    for (const own of parts.values()) {
      // One table may be locked. Several in a row point to the database itself.
      if (Date.now() >= deadline || outages >= MAX_OUTAGES) return;
      const error =
        parts.size > 1 ? await this.#try({ routes: own, routing: emptyTally() }, deadline) : failure;
      outages = error instanceof Outage ? outages + 1 : 0;
      if (!error) continue;
      this.onNotice?.({ problem: `some waiting records could not be tried again: ${safeMessage(error)}` });
      for (const { events } of own) this.summary.waiting += events.length;
    }
  }

  /** Only the writes that are waited for. The other mappings have made theirs. */
  #route(mappings: readonly Mapping[]): Routed {
    const { name } = this.sink;
    const isWanted = (event: WAEvent, mapping: Mapping | undefined) =>
      mapping &&
      isGoal(this.#entries.get(this.#batch.recordOf(event)) as QuarantineEntry, event, mapping, name);
    const all = emptyTally();
    const routes = routeEvents(this.#batch.events, mappings, name, all)
      .map((route) => ({ ...route, events: route.events.filter((event) => isWanted(event, route.mapping)) }))
      .filter(({ events }) => events.length);
    const byName = new Map(mappings.map((mapping) => [mapping.name, mapping]));
    const rejected = all.rejected.filter(({ event, mapping }) => isWanted(event, byName.get(mapping)));
    return { routes, routing: { ...emptyTally(), rejected } };
  }

  /** Gives the error, if the write failed as a whole. */
  async #try(routed: Routed, deadline: number): Promise<unknown> {
    try {
      this.#note(routed, await deliverRoutes(this.#batch, routed, this.sink, deadline));
      return undefined;
    } catch (error) {
      return error;
    }
  }

  #note({ routes, routing }: Routed, { summary, problems, waits, unfinished, signs }: Delivered): void {
    addTo(this.summary, { applied: summary.applied, waiting: summary.waiting });
    if (routes.length) this.signs.push(signs);
    const writes = [
      ...routes.flatMap(({ mapping, events }) => events.map((event) => ({ event, mapping: mapping.name }))),
      ...routing.rejected,
    ];
    for (const [record, own] of groupBy(writes, ({ event }) => this.#batch.recordOf(event))) {
      if (unfinished.has(record)) continue;
      const entry = this.#entries.get(record) as QuarantineEntry;
      const wasTried = (about: Pick<Problem, 'table' | 'mapping'>) =>
        own.some(({ event, mapping }) => isAbout(about, { table: qualifiedName(event.table), mapping }));
      // What was refused for good stays, since a record that was written in part may not be refused again.
      const rest = entry.problems.filter((problem) => !problem.waiting || !wasTried(problem));
      const goals = entry.wait?.goals.filter((goal) => !wasTried(goal)) ?? [];
      const awaits = rest.some(({ waiting }) => waiting) ? entry.wait?.awaits : [];
      const wait = joinWaits([{ goals, awaits }, waits.get(record) ?? { goals: [], awaits: [] }]);
      this.#entries.set(record, {
        ...entry,
        problems: distinct([...rest, ...(problems.get(record) ?? [])]),
        wait,
      });
    }
  }
}
