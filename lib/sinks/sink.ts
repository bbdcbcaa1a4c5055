import type { SourceTable, WAEvent } from '../event/wa-event.js';
import type { Mapping } from '../mapping/settings.js';

/** The events of one source table that one mapping takes, in order of arrival. */
export interface Route {
  readonly mapping: Mapping;
  readonly table: SourceTable;
  readonly events: readonly WAEvent[];
}

export interface Rejection {
  readonly event: WAEvent;
  readonly mapping: string;
  /** The cause and the remedy, with no row value. */
  readonly reason: string;
  /** It may only be early, so it is tried again without the user. */
  readonly waiting?: boolean;
}

/** Each event of each route is counted once, or rejected. */
export interface SinkResult {
  readonly applied: number;
  /** Already written, or older than what is. */
  readonly stale: number;
  readonly leftOut: number;
  readonly rejected: readonly Rejection[];
  /** Events that the deadline left neither written nor rejected. */
  readonly unfinished?: readonly WAEvent[];
  /** Records that were rejected as waiting are due for another try. */
  readonly waitingDue?: boolean;
}

export interface Sink {
  /** The mapping setting that this sink serves. */
  readonly name: 'sql' | 'parquet';
  /**
   * Resolves once every event that it does not reject is durable. Events may come again, in any
   * order. An outage or a wrong set-up throws. `deadline` is in epoch milliseconds.
   */
  write(routes: readonly Route[], deadline?: number): Promise<SinkResult>;
}
