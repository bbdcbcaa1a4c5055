import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import { groupBy, sum } from '../../event/collections.js';
import { type Diagnosis, messageOf, safeMessage } from '../../event/errors.js';
import { type Unmapped, unmappedNotes } from '../../mapping/unmapped.js';
import type { Summary } from '../deliver.js';
import type { Problem } from '../quarantine.js';

const MAX_REASONS_LOGGED = 20;

/** A handler's logs and embedded metrics. Tables are named in logs, and never make a metric of their own. */
export class Telemetry {
  readonly #logger = new Logger();
  readonly #metrics = new Metrics({ namespace: 'Tailrace' });

  readonly notice = (notice: Diagnosis): void => this.#logger.warn(messageOf(notice));

  readonly mappingsUnread = (message: string): void => this.#logger.warn(message);

  readonly brokenMapping = (message: string): void => {
    this.#logger.error(message);
    this.#metrics.addMetric('BrokenMappings', 'Count', 1);
  };

  processed(
    summary: Summary,
    problems: readonly Problem[],
    { lag, calls, unmapped = [] }: { lag?: number; calls?: number; unmapped?: readonly Unmapped[] } = {},
  ): void {
    const { applied, stale, leftOut, quarantined, waiting } = summary;
    const counts = {
      Applied: applied,
      Stale: stale,
      LeftOut: leftOut,
      Unmapped: sum(unmapped, ({ items }) => items) || undefined,
      Quarantined: quarantined,
      Waiting: waiting,
      Calls: calls,
    };
    for (const [name, count] of Object.entries(counts))
      if (count !== undefined) this.#metrics.addMetric(name, 'Count', count);
    if (lag !== undefined) this.#metrics.addMetric('Lag', 'Milliseconds', lag);
    const alike = [...groupBy(problems, (problem) => JSON.stringify(problem)).values()];
    for (const same of alike.slice(0, MAX_REASONS_LOGGED))
      this.#logger.warn('records set aside', { ...same[0], count: same.length });
    for (const note of unmappedNotes(unmapped)) this.notice(note);
    this.#logger.info('batch done', { ...summary, calls, lag });
    this.#metrics.publishStoredMetrics();
  }

  held(error: unknown): void {
    this.#logger.error('batch held', { reason: safeMessage(error) });
    this.#metrics.addMetric('HeldBatches', 'Count', 1);
    this.#metrics.publishStoredMetrics();
  }
}
