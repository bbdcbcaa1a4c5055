import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { SetupError } from '../../event/errors.js';
import type { Mapping } from '../../mapping/settings.js';
import { readHorizon } from '../../sinks/sql/bookkeeping/prune.js';
import type { Database } from '../../sinks/sql/database.js';
import {
  connect,
  existingDatabase,
  isEmbedded,
  parseTableAddress,
} from '../../sinks/sql/transports/connect.js';
import { exportSource, type PlannedFile, planExports } from '../../sources/dynamodb/export-source.js';
import type { Source } from '../../sources/source.js';
import { sqlSource } from '../../sources/sql-schema.js';
import { dynamoTableOf } from '../locations.js';
import { type BackfillRequest, DEFAULT_CONCURRENCY, DEFAULT_READ_CAPACITY } from './request.js';

export interface SourceContext {
  readonly mappings: readonly Mapping[];
  /** The target, as `--db` names it and as it is open. */
  readonly db?: string;
  readonly database?: Database;
  /** As many as the scan that is being resumed had. */
  readonly segments?: number;
}

/** Opens what `request.source` names for as long as `work` takes. An export also gives its files. */
export async function withSource<T>(
  request: BackfillRequest,
  { mappings, db, database, segments }: SourceContext,
  work: (source: Source, files?: readonly PlannedFile[]) => Promise<T>,
): Promise<T> {
  const { source, key, force } = request;
  const name = dynamoTableOf(source);
  if (name !== undefined) {
    const { concurrency = DEFAULT_CONCURRENCY, readCapacity = DEFAULT_READ_CAPACITY } = request;
    const { scanSource } = await import('../../sources/dynamodb/scan.js');
    return work(await scanSource(name, { concurrency, readCapacity, segments }));
  }
  if (source.startsWith('s3://') || existsSync(source) || !/^[a-z][a-z\d+]+:|#/i.test(source)) {
    const horizon = database && !force ? await readHorizon(database) : undefined;
    const files = await planExports(source, { mappings, key, horizon });
    return work(exportSource(files), files);
  }
  const endpoint = parseTableAddress(source, db);
  if (!endpoint) {
    throw new SetupError(
      "give dynamodb://Table, an export's folder or s3:// prefix, DATABASE#TABLE or DATABASE#SCHEMA.*",
    );
  }
  // The embedded database can be opened only once.
  const isTarget = database && db !== undefined && addressOf(db) === addressOf(endpoint.database);
  if (isTarget && isEmbedded(db)) return work(await sqlSource(database, endpoint.table));
  const own = await connect(existingDatabase(endpoint.database));
  return sqlSource(own, endpoint.table)
    .then(work)
    .finally(() => own.close());
}

/** The same for each spelling of a location, and without its password. */
export function addressOf(location: string): string {
  if (isEmbedded(location)) return resolve(location);
  if (!URL.canParse(location)) return '';
  const url = new URL(location);
  url.password = '';
  url.searchParams.delete('password');
  return url.href;
}
