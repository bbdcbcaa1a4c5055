import { s3Store } from '../../lib/files/s3-store.js';
import { cachedMappings } from '../../lib/mapping/ssm/cache.js';
import { requiredVariable } from '../../lib/pipeline/lambda/environment.js';
import { lakeFromEnvironment } from '../../lib/pipeline/lambda/lake-from-environment.js';
import { streamHandler } from '../../lib/pipeline/lambda/stream-handler.js';
import { Telemetry } from '../../lib/pipeline/lambda/telemetry.js';
import { Pipeline } from '../../lib/pipeline/pipeline.js';
import { Quarantine } from '../../lib/pipeline/quarantine.js';

const telemetry = new Telemetry();
const mappings = cachedMappings(requiredVariable('TAILRACE_MAPPINGS_PATH'), telemetry.brokenMapping);
const quarantine = new Quarantine(s3Store(requiredVariable('TAILRACE_QUARANTINE_BUCKET')));
const sink = lakeFromEnvironment(telemetry.notice);

export const handler = streamHandler({ pipeline: new Pipeline({ sink, quarantine }), mappings, telemetry });
