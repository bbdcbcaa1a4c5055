import { s3Store } from '../../lib/files/s3-store.js';

import { cachedMappings } from '../../lib/mapping/ssm/cache.js';
import { backfillWorker } from '../../lib/operations/backfill/worker.js';
import { clusterFromEnvironment, requiredVariable } from '../../lib/pipeline/lambda/environment.js';
import { lakeFromEnvironment } from '../../lib/pipeline/lambda/lake-from-environment.js';
import { Telemetry } from '../../lib/pipeline/lambda/telemetry.js';
import { Pipeline } from '../../lib/pipeline/pipeline.js';
import { Quarantine } from '../../lib/pipeline/quarantine.js';
import { sqlPipeline } from '../../lib/pipeline/sql-pipeline.js';
import { dataApi } from '../../lib/sinks/sql/transports/data-api.js';

const { TAILRACE_CLUSTER_ARN: cluster, TAILRACE_LAKE_BUCKET: lake } = process.env;

const telemetry = new Telemetry();
const { notice: onNotice, retryFailed: onRetryFailure } = telemetry;
const quarantine = new Quarantine(s3Store(requiredVariable('TAILRACE_QUARANTINE_BUCKET')));
const database = cluster ? dataApi(clusterFromEnvironment()) : undefined;
const pipelines: Pipeline[] = [];
if (database) pipelines.push(sqlPipeline(database, quarantine, { onNotice, onRetryFailure }));
if (lake) pipelines.push(new Pipeline({ sink: lakeFromEnvironment(onNotice), quarantine }));

export const handler = backfillWorker({
  pipelines,
  database,
  mappings: cachedMappings(requiredVariable('TAILRACE_MAPPINGS_PATH'), telemetry.brokenMapping),
  store: s3Store(requiredVariable('TAILRACE_WORK_BUCKET')),
  telemetry,
});
