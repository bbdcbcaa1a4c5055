import { arrivalOf, type StreamRecord } from '../../decode/record.js';

const MINUTE_MS = 60_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8000;
/** Shorter trouble, such as a cluster that is waking, gives up nothing, however old the backlog. */
const PATIENCE_MS = 10 * MINUTE_MS;
/** Longer than any invocation, so a gap of this length means that the trouble had ended. */
const QUIET_MS = 20 * MINUTE_MS;
const DYNAMODB_RETENTION_HOURS = 24;

/** What one instance of a handler remembers of the batches that it has held. */
export class Holds {
  #inARow = 0;
  // A success does not reset these, as it may be another shard's.
  #first = 0;
  #last = 0;

  constructor(readonly kinesisRetentionHours: number) {}

  /** Gives the milliseconds to pause for, since Lambda may send the batch again at once. */
  held(): number {
    if (this.#isQuiet()) this.#first = Date.now();
    this.#last = Date.now();
    return Math.min(FIRST_PAUSE_MS * 2 ** this.#inARow++, LONGEST_PAUSE_MS);
  }

  succeeded(): void {
    this.#inARow = 0;
  }

  /** Whether the trouble has lasted, and the stream will drop this record within the hour. */
  mustGiveUp(record: StreamRecord): boolean {
    if (this.#isQuiet() || this.#last - this.#first < PATIENCE_MS) return false;
    const arrival = arrivalOf(record);
    if (!arrival) return false;
    const hours = 'kinesis' in record ? this.kinesisRetentionHours : DYNAMODB_RETENTION_HOURS;
    return Date.now() - arrival.getTime() > (hours - 1) * 60 * MINUTE_MS;
  }

  #isQuiet(): boolean {
    return Date.now() - this.#last > QUIET_MS;
  }
}
