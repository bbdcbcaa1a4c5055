import type { Context } from 'aws-lambda';
import { s3Store } from '../../lib/files/s3-store.js';
import { cachedMappings } from '../../lib/mapping/ssm/cache.js';
import { clusterFromEnvironment, requiredVariable } from '../../lib/pipeline/lambda/environment.js';
import { deadlineOf, type StreamEvent, streamHandler } from '../../lib/pipeline/lambda/stream-handler.js';
import { Telemetry } from '../../lib/pipeline/lambda/telemetry.js';
import { Quarantine } from '../../lib/pipeline/quarantine.js';
import { sqlPipeline } from '../../lib/pipeline/sql-pipeline.js';
import { DEFAULT_RETENTION_DAYS, prune } from '../../lib/sinks/sql/bookkeeping/prune.js';
import { dataApi } from '../../lib/sinks/sql/transports/data-api.js';

const telemetry = new Telemetry();
const database = dataApi(clusterFromEnvironment());
const mappings = cachedMappings(requiredVariable('TAILRACE_MAPPINGS_PATH'), telemetry.brokenMapping);
const quarantine = new Quarantine(s3Store(requiredVariable('TAILRACE_QUARANTINE_BUCKET')));
const pipeline = sqlPipeline(database, quarantine, {
  onNotice: telemetry.notice,
  onRetryFailure: telemetry.retryFailed,
});
const retentionDays = Number(process.env.TAILRACE_RETENTION_DAYS ?? DEFAULT_RETENTION_DAYS);
const onRecords = streamHandler({ pipeline, mappings, telemetry, database });

export async function handler(event: StreamEvent | { tailrace: 'retry' | 'prune' }, context: Context) {
  if (!('tailrace' in event)) return onRecords(event, context);
  if (event.tailrace === 'prune')
    return { finished: await prune(database, retentionDays, deadlineOf(context)) };
  const summary = await pipeline.retryWaiting(await mappings(), deadlineOf(context));
  telemetry.processed(summary, [], {});
  return summary;
}
