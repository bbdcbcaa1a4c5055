import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import type { Context } from 'aws-lambda';
import { sum } from '../../lib/event/collections.js';
import { messageOf } from '../../lib/event/errors.js';
import { s3Store } from '../../lib/files/s3-store.js';
import {
  deadlineOf,
  mappingsFromEnvironment,
  requiredVariable,
} from '../../lib/pipeline/lambda/environment.js';
import { unlessBusy } from '../../lib/sinks/lake/iceberg/lease.js';
import { busyInboxes, type MergeReport, merge } from '../../lib/sinks/lake/iceberg/merger.js';

/** Time for a step that begins just before the deadline. */
const RESERVE_MS = 4 * 60_000;
/** How often tables with empty inboxes are looked at. In between, an idle run is one listing. */
const ROUND_MS = 10 * 60_000;

const logger = new Logger();
const metrics = new Metrics({ namespace: 'Tailrace' });
const store = s3Store(requiredVariable('TAILRACE_LAKE_BUCKET'));
const warn = (problem: string) => logger.warn(problem);
const loadMappings = mappingsFromEnvironment({ brokenMapping: warn, mappingsUnread: warn });
let nextRound = 0;

export async function handler(_event: unknown, context: Context): Promise<MergeReport | undefined> {
  const busy = await busyInboxes(store);
  const onlyBusy = Date.now() < nextRound;
  if (onlyBusy && !busy.size) return undefined;
  // Published first, so that a merger which keeps timing out still shows how far behind it is.
  if (busy.size) publish('Freshness', 'Milliseconds', Date.now() - Math.min(...busy.values()));
  const options = {
    mappings: await loadMappings(),
    onlyBusy,
    glueDatabase: process.env.TAILRACE_GLUE_DATABASE,
    deadline: deadlineOf(context, RESERVE_MS, 1 / 3),
  };
  const report = await unlessBusy(store, () =>
    merge(store, { ...options, onNotice: (notice) => warn(messageOf(notice)) }),
  );
  if (!report) return undefined;
  if (!report.finished) nextRound = 0;
  else if (!onlyBusy) nextRound = Date.now() + ROUND_MS;
  if (report.tables.length) {
    logger.info('merged', { ...report });
    publish(
      'Applied',
      'Count',
      sum(report.tables, ({ applied }) => applied),
    );
    publish(
      'Waiting',
      'Count',
      sum(report.tables, ({ waiting }) => waiting),
    );
    publish(
      'Refused',
      'Count',
      sum(report.tables, ({ refused }) => refused),
    );
  }
  if (report.failures.length > 0) throw new Error(report.failures.join('\n'));
  return report;
}

function publish(name: string, unit: 'Count' | 'Milliseconds', value: number): void {
  metrics.singleMetric().addMetric(name, unit, value);
}
