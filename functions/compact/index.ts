import { Logger } from '@aws-lambda-powertools/logger';
import type { Context } from 'aws-lambda';
import { s3Store } from '../../lib/files/s3-store.js';
import {
  deadlineOf,
  mappingsFromEnvironment,
  requiredVariable,
} from '../../lib/pipeline/lambda/environment.js';
import { type Compaction, compact } from '../../lib/sinks/lake/compact.js';
import { listTables } from '../../lib/sinks/lake/table.js';

/** Time to upload, verify and delete for a merge that ends just at the deadline. */
const RESERVE_MS = 60_000;

const logger = new Logger({ serviceName: 'tailrace' });
const store = s3Store(requiredVariable('TAILRACE_LAKE_BUCKET'));
const warn = (problem: string) => logger.warn(problem);
const mappings = mappingsFromEnvironment({ brokenMapping: warn, mappingsUnread: warn });

export async function handler(_event: unknown, context: Context): Promise<Compaction> {
  const deadline = deadlineOf(context, RESERVE_MS);
  const result = await compact(store, await listTables(store, await mappings()), { deadline });
  logger.info('compacted', { ...result });
  if (result.failures.length > 0) throw new Error(result.failures.join('\n'));
  return result;
}
