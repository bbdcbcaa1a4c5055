import { s3Store } from '../../lib/files/s3-store.js';
import { backfillWorker } from '../../lib/operations/backfill/worker.js';
import {
  clusterFromEnvironment,
  mappingsFromEnvironment,
  quarantineFromEnvironment,
  requiredVariable,
} from '../../lib/pipeline/lambda/environment.js';
import { Telemetry } from '../../lib/pipeline/lambda/telemetry.js';
import { openSinks } from '../../lib/sinks/list.js';
import { dataApi } from '../../lib/sinks/sql/transports/data-api.js';

const {
  TAILRACE_CLUSTER_ARN: cluster,
  TAILRACE_LAKE_BUCKET: lake,
  TAILRACE_GLUE_DATABASE: glueDatabase,
} = process.env;

const telemetry = new Telemetry();
const database = cluster ? dataApi(clusterFromEnvironment()) : undefined;

export const handler = backfillWorker({
  sinks: await openSinks({
    database,
    lake: lake ? s3Store(lake) : undefined,
    glueDatabase,
    onNotice: telemetry.notice,
  }),
  database,
  quarantine: quarantineFromEnvironment(),
  mappings: mappingsFromEnvironment(telemetry),
  store: s3Store(requiredVariable('TAILRACE_WORK_BUCKET')),
  telemetry,
});
