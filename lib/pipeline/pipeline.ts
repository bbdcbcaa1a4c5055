import type { StreamRecord } from '../decode/record.js';
import { messageOf, safeMessage } from '../event/errors.js';
import type { SinkName } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import { totalled, type Unmapped, unmappedAmong, unmappedNotes } from '../mapping/unmapped.js';
import type { NoticeListener, Sink } from '../sinks/sink.js';
import { addTo, type DecodedBatch, deliver, emptySummary, type Summary } from './deliver.js';
import { isWaiting, type Problem, type Quarantine, type QuarantineEntry } from './quarantine.js';
import { WaitingRoom } from './waiting-room.js';

export interface Processed {
  readonly sink: SinkName;
  readonly summary: Summary;
  readonly problems: readonly Problem[];
  readonly unmapped?: readonly Unmapped[];
  /** The first record that is neither written nor kept. Everything from it on must come again. */
  readonly resumeAt?: StreamRecord;
}

/** Takes records to one sink. When `process` resolves, each one before `resumeAt` is written or kept. */
export class Pipeline {
  readonly waitingRoom: WaitingRoom | undefined;

  constructor(
    readonly sink: Sink,
    readonly quarantine: Quarantine,
    readonly onNotice?: NoticeListener,
  ) {
    this.waitingRoom = sink.waitingList && new WaitingRoom(quarantine, sink, sink.waitingList, onNotice);
  }

  async process(batch: DecodedBatch, mappings: readonly Mapping[], deadline?: number): Promise<Processed> {
    const delivered = await deliver(batch, mappings, this.sink, deadline);
    const { summary, problems, waits, unfinished, waitingDue, signs } = delivered;
    const since = new Date().toISOString();
    const entries = Array.from(problems, ([record, own]) => ({
      record,
      since,
      problems: own,
      wait: waits.get(record),
    }));
    const { admitted } = await this.keep(entries);
    if (waitingDue && !unfinished.size) {
      // They are safe where they are, so a failure does not hold this batch.
      const retried = await this.waitingRoom
        ?.retryFreed({ signs, admitted }, mappings, deadline)
        .catch((error) => {
          this.onNotice?.({ problem: `waiting records could not be tried again: ${safeMessage(error)}` });
        });
      addTo(summary, { ...retried, waiting: 0 });
    }
    const resumeAt = unfinished.size ? batch.records.find((record) => unfinished.has(record)) : undefined;
    const unmapped = summary.leftOut > 0 ? unmappedAmong(batch.events, mappings) : [];
    return { sink: this.sink.name, summary, problems: [...problems.values()].flat(), unmapped, resumeAt };
  }

  async retryWaiting(mappings: readonly Mapping[], deadline?: number): Promise<Summary> {
    return (await this.waitingRoom?.retryAll(mappings, deadline)) ?? emptySummary();
  }

  /** Gives the keys of the objects that hold the bad ones and the waiting ones, where there are any. */
  async keep(entries: readonly QuarantineEntry[]): Promise<{ bad?: string; admitted?: string }> {
    const waits = (entry: QuarantineEntry) => this.waitingRoom !== undefined && isWaiting(entry);
    const [waiting, bad] = [entries.filter(waits), entries.filter((entry) => !waits(entry))];
    return {
      admitted: waiting.length ? await this.waitingRoom?.admit(waiting) : undefined,
      bad: bad.length ? await this.quarantine.keepBad(this.sink.name, bad) : undefined,
    };
  }
}

export type Summaries = Partial<Record<SinkName, Summary>>;

/** Takes batch after batch to several sinks, and keeps each sink's totals. */
export class Runner {
  readonly pipelines: readonly Pipeline[];
  readonly sinkNames: SinkName[];
  readonly summaries: Summaries = {};
  #unmapped: Unmapped[] = [];

  constructor(
    sinks: readonly Sink[],
    readonly quarantine: Quarantine,
    readonly mappings: readonly Mapping[],
    onNotice?: NoticeListener,
  ) {
    this.pipelines = sinks.map((sink) => new Pipeline(sink, quarantine, onNotice));
    this.sinkNames = sinks.map(({ name }) => name);
    for (const name of this.sinkNames) this.summaries[name] = emptySummary();
  }

  /** Gives one result for each sink. They are not counted yet, so that a caller can count in its own order. */
  async write(batch: DecodedBatch): Promise<Processed[]> {
    const results: Processed[] = [];
    for (const pipeline of this.pipelines) results.push(await pipeline.process(batch, this.mappings));
    return results;
  }

  /** Gives the number of records so far. */
  count(results: readonly Processed[]): number {
    // Every sink that meets such items meets the same ones.
    const { unmapped = [] } = results.find((each) => each.unmapped?.length) ?? {};
    this.#unmapped = totalled([...this.#unmapped, ...unmapped]);
    const totals = results.map(({ sink, summary }) => addTo(this.summaries[sink] as Summary, summary));
    return totals[0]?.records ?? 0;
  }

  /** What to say of the items so far that fit no mapping. */
  get unmappedNotes(): string[] {
    return unmappedNotes(this.#unmapped).map(messageOf);
  }

  /** Tries what waits once more, since a record that came before the one it needs can land now. */
  async finish(): Promise<Summaries> {
    for (const pipeline of this.pipelines) {
      const total = this.summaries[pipeline.sink.name] as Summary;
      if (total.waiting > 0)
        addTo(Object.assign(total, { waiting: 0 }), await pipeline.retryWaiting(this.mappings));
    }
    return this.summaries;
  }
}
