import type { SinkName } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import type { NoticeListener, Sink } from '../sinks/sink.js';
import type { DecodedBatch } from './batch.js';
import type { Summary } from './deliver.js';
import { addTo, emptySummary } from './deliver.js';
import type { Processed } from './pipeline.js';
import { Pipeline } from './pipeline.js';
import type { Quarantine } from './quarantine.js';

export type Summaries = Partial<Record<SinkName, Summary>>;

/** Takes batch after batch to several sinks, and keeps each sink's totals. */
export class Runner {
  readonly pipelines: readonly Pipeline[];
  readonly summaries: Summaries = {};

  constructor(
    sinks: readonly Sink[],
    readonly quarantine: Quarantine,
    readonly mappings: readonly Mapping[],
    onNotice?: NoticeListener,
  ) {
    this.pipelines = sinks.map((sink) => new Pipeline(sink, quarantine, onNotice));
    for (const { name } of sinks) this.summaries[name] = emptySummary();
  }

  get sinkNames(): SinkName[] {
    return this.pipelines.map(({ sink }) => sink.name);
  }

  /** Gives one result for each sink. They are not counted yet, so that a caller can count in its own order. */
  async write(batch: DecodedBatch): Promise<Processed[]> {
    const results: Processed[] = [];
    for (const pipeline of this.pipelines) results.push(await pipeline.process(batch, this.mappings));
    return results;
  }

  /** Gives the number of records so far. */
  count(results: readonly Processed[]): number {
    const totals = results.map(({ summary }, place) =>
      addTo(this.#totalOf(this.pipelines[place] as Pipeline), summary),
    );
    return totals[0]?.records ?? 0;
  }

  /** Tries what waits once more, since a record that came before the one it needs can land now. */
  async finish(): Promise<Summaries> {
    for (const pipeline of this.pipelines) {
      const total = this.#totalOf(pipeline);
      if (total.waiting > 0)
        addTo(Object.assign(total, { waiting: 0 }), await pipeline.retryWaiting(this.mappings));
    }
    return this.summaries;
  }

  #totalOf({ sink }: Pipeline): Summary {
    return this.summaries[sink.name] as Summary;
  }
}
