import type { Context } from 'aws-lambda';
import {
  clusterFromEnvironment,
  deadlineOf,
  mappingsFromEnvironment,
  quarantineFromEnvironment,
} from '../../lib/pipeline/lambda/environment.js';
import { beforeCutoff, type StreamEvent, streamHandler } from '../../lib/pipeline/lambda/stream-handler.js';
import { Telemetry } from '../../lib/pipeline/lambda/telemetry.js';
import { Pipeline } from '../../lib/pipeline/pipeline.js';
import { DEFAULT_RETENTION_DAYS, prune } from '../../lib/sinks/sql/bookkeeping/prune.js';
import { sqlSink } from '../../lib/sinks/sql/sink.js';
import { dataApi } from '../../lib/sinks/sql/transports/data-api.js';

const telemetry = new Telemetry();
const database = dataApi(clusterFromEnvironment());
const mappings = mappingsFromEnvironment(telemetry);
const pipeline = new Pipeline(
  sqlSink(database, { onNotice: telemetry.notice, beginsEarly: true }),
  quarantineFromEnvironment(),
  telemetry.notice,
);
const retentionDays = Number(process.env.TAILRACE_RETENTION_DAYS ?? DEFAULT_RETENTION_DAYS);
const onRecords = streamHandler(pipeline, mappings, telemetry, database);

export async function handler(event: StreamEvent | { tailrace: 'retry' | 'prune' }, context: Context) {
  if (!('tailrace' in event)) return onRecords(event, context);
  if (event.tailrace === 'prune')
    return { finished: await prune(database, retentionDays, deadlineOf(context)) };
  const summary = await beforeCutoff(context, async (deadline) =>
    pipeline.retryWaiting(await mappings(), deadline),
  );
  telemetry.processed(summary, []);
  return summary;
}
