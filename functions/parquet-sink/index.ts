import type { Context } from 'aws-lambda';
import { s3Store } from '../../lib/files/s3-store.js';
import {
  deadlineOf,
  mappingsFromEnvironment,
  quarantineFromEnvironment,
  requiredVariable,
} from '../../lib/pipeline/lambda/environment.js';
import { type StreamEvent, streamHandler } from '../../lib/pipeline/lambda/stream-handler.js';
import { Telemetry } from '../../lib/pipeline/lambda/telemetry.js';
import { Pipeline } from '../../lib/pipeline/pipeline.js';
import { glueCatalog } from '../../lib/sinks/lake/catalog.js';
import { lakeSink } from '../../lib/sinks/lake/sink.js';

const telemetry = new Telemetry();
const glueDatabase = process.env.TAILRACE_GLUE_DATABASE;
const sink = lakeSink(s3Store(requiredVariable('TAILRACE_LAKE_BUCKET')), {
  catalog: glueDatabase ? glueCatalog(glueDatabase) : undefined,
  onNotice: telemetry.notice,
});
const mappings = mappingsFromEnvironment(telemetry);
const pipeline = new Pipeline(sink, quarantineFromEnvironment(), telemetry.notice);
const onRecords = streamHandler(pipeline, mappings, telemetry);

export async function handler(event: StreamEvent | { tailrace: 'retry' }, context: Context) {
  if (!('tailrace' in event)) return onRecords(event, context);
  const summary = await pipeline.retryWaiting(await mappings(), deadlineOf(context));
  telemetry.processed(summary, []);
  return summary;
}
