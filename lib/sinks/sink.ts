import type { Diagnosis } from '../event/errors.js';
import type { TableDefinition, WAEvent } from '../event/wa-event.js';
import type { Tally } from '../mapping/map-routes.js';
import type { Route, SinkName } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';

export interface SinkResult extends Tally {
  /** Events that the deadline left neither written nor rejected. */
  readonly unfinished?: readonly WAEvent[];
  /** Records that were rejected as waiting are due for another try. */
  readonly waitingDue?: boolean;
  /** Short texts that stand for what was written, to be matched with each rejection's `awaits`. Without them, any may be free. */
  signs?(): ReadonlySet<string>;
}

/** The names of the quarantine objects that wait for this sink, and not for another's. Times are epoch seconds. */
export interface WaitingList {
  add(name: string, dueAt: number): Promise<void>;
  postpone(names: readonly string[], dueAt: number): Promise<void>;
  /** The soonest due. Those not yet due come too, since two records may be waiting for each other. */
  first(limit: number): Promise<string[]>;
  remove(names: readonly string[]): Promise<void>;
}

/** A sink opens each route's target, has `mapRoutes` fill it with changes, and writes those. */
export interface Sink {
  readonly name: SinkName;
  /** For a sink that rejects records which may only be early. */
  readonly waitingList?: WaitingList;
  /**
   * Resolves once every event that it does not reject is durable. Events may come again, in any
   * order. An outage or a wrong set-up throws. `deadline` is in epoch milliseconds.
   */
  write(routes: readonly Route[], deadline?: number): Promise<SinkResult>;
  /** Hears a source table's columns and key, ahead of the rows that may not show them. */
  define?(mapping: Mapping, definition: TableDefinition, deadline?: number): Promise<void>;
}

/** Hears of what the user should know, and that stops nothing. */
export type NoticeListener = (notice: Diagnosis) => void;

/** Passes each notice on once, however many batches raise it. */
export function withoutRepeats(listener: NoticeListener | undefined): NoticeListener {
  const told = new Set<string>();
  return (notice) => told.size < told.add(notice.problem).size && listener?.(notice);
}
