import { s3Store } from '../../lib/files/s3-store.js';
import {
  mappingsFromEnvironment,
  quarantineFromEnvironment,
  requiredVariable,
} from '../../lib/pipeline/lambda/environment.js';
import { streamHandler } from '../../lib/pipeline/lambda/stream-handler.js';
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
const pipeline = new Pipeline(sink, quarantineFromEnvironment());

export const handler = streamHandler(pipeline, mappingsFromEnvironment(telemetry), telemetry);
