import type { StreamRecord } from '../decode/record.js';
import { safeMessage } from '../event/errors.js';
import type { Mapping } from '../mapping/settings.js';
import type { NoticeListener, Sink } from '../sinks/sink.js';
import type { DecodedBatch } from './batch.js';
import { addTo, deliver, emptySummary, type Summary } from './deliver.js';
import { isWaiting, type Problem, type Quarantine, type QuarantineEntry } from './quarantine.js';
import { WaitingRoom } from './waiting-room.js';

export interface Processed {
  readonly summary: Summary;
  readonly problems: readonly Problem[];
  /** The first record that is neither written nor kept. Everything from it on must come again. */
  readonly resumeAt?: StreamRecord;
}

/** Takes records to one sink. When `process` resolves, each one before `resumeAt` is written or kept. */
export class Pipeline {
  readonly #waitingRoom: WaitingRoom | undefined;

  constructor(
    readonly sink: Sink,
    readonly quarantine: Quarantine,
    readonly onNotice?: NoticeListener,
  ) {
    this.#waitingRoom = sink.waitingList && new WaitingRoom(quarantine, sink, sink.waitingList);
  }

  async process(batch: DecodedBatch, mappings: readonly Mapping[], deadline?: number): Promise<Processed> {
    const { summary, problems, unfinished, waitingDue } = await deliver(batch, mappings, this.sink, deadline);
    const since = new Date().toISOString();
    await this.keep(Array.from(problems, ([record, own]) => ({ record, since, problems: own })));
    if (waitingDue && !unfinished.size) {
      // They are safe where they are, so a failure does not hold this batch.
      const retried = await this.#waitingRoom?.retryDue(mappings, deadline).catch((error) => {
        this.onNotice?.({ problem: `waiting records could not be tried again: ${safeMessage(error)}` });
      });
      addTo(summary, { ...retried, waiting: 0 });
    }
    const resumeAt = unfinished.size ? batch.records.find((record) => unfinished.has(record)) : undefined;
    return { summary, problems: [...problems.values()].flat(), resumeAt };
  }

  async retryWaiting(mappings: readonly Mapping[], deadline?: number): Promise<Summary> {
    return (await this.#waitingRoom?.retryAll(mappings, deadline)) ?? emptySummary();
  }

  /** Gives the key of the object that holds the bad ones, if there are any. */
  async keep(entries: readonly QuarantineEntry[]): Promise<string | undefined> {
    const waits = (entry: QuarantineEntry) => this.#waitingRoom !== undefined && isWaiting(entry);
    const [waiting, bad] = [entries.filter(waits), entries.filter((entry) => !waits(entry))];
    if (waiting.length) await this.#waitingRoom?.admit(waiting);
    return bad.length ? this.quarantine.keepBad(this.sink.name, bad) : undefined;
  }
}
