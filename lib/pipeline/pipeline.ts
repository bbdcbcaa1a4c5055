import type { StreamRecord } from '../decode/record.js';
import type { Mapping } from '../mapping/settings.js';
import type { Sink } from '../sinks/sink.js';
import { type DecodedBatch, deliver } from './deliver.js';
import { isWaiting, type Problem, type Quarantine, type QuarantineEntry } from './quarantine.js';
import { addTo, emptySummary, type Summary } from './summary.js';
import type { WaitingRoom } from './waiting-room.js';

export interface Processed {
  readonly summary: Summary;
  readonly problems: readonly Problem[];
  /** The first record that is neither written nor kept. Everything from it on must come again. */
  readonly resumeAt?: StreamRecord;
}

export interface PipelineParts {
  readonly sink: Sink;
  readonly quarantine: Quarantine;
  /** For a sink whose records can wait. */
  readonly waitingRoom?: WaitingRoom;
  /** Hears why waiting records could not be tried again. They are safe, so the batch goes on. */
  readonly onRetryFailure?: (error: unknown) => void;
}

/** Takes records to one sink. When `process` resolves, each one before `resumeAt` is written or kept. */
export class Pipeline {
  constructor(readonly parts: PipelineParts) {}

  async process(batch: DecodedBatch, mappings: readonly Mapping[], deadline?: number): Promise<Processed> {
    const { sink, waitingRoom, onRetryFailure } = this.parts;
    const { summary, problems, unfinished, waitingDue } = await deliver(batch, mappings, sink, deadline);
    const since = new Date().toISOString();
    await this.keep(Array.from(problems, ([record, own]) => ({ record, since, problems: own })));
    if (waitingDue && !unfinished.size) {
      const retried = await waitingRoom?.retryDue(mappings, deadline).catch(onRetryFailure);
      addTo(summary, { ...retried, waiting: 0 });
    }
    const resumeAt = unfinished.size ? batch.records.find((record) => unfinished.has(record)) : undefined;
    return { summary, problems: [...problems.values()].flat(), resumeAt };
  }

  async retryWaiting(mappings: readonly Mapping[], deadline?: number): Promise<Summary> {
    return (await this.parts.waitingRoom?.retryAll(mappings, deadline)) ?? emptySummary();
  }

  /** Gives the key of the object that holds the bad ones, if there are any. */
  async keep(entries: readonly QuarantineEntry[]): Promise<string | undefined> {
    const { sink, quarantine, waitingRoom } = this.parts;
    const waits = (entry: QuarantineEntry) => waitingRoom !== undefined && isWaiting(entry);
    const [waiting, bad] = [entries.filter(waits), entries.filter((entry) => !waits(entry))];
    if (waiting.length) await waitingRoom?.admit(waiting);
    return bad.length ? quarantine.keepBad(sink.name, bad) : undefined;
  }
}
