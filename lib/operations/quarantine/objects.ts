import { arrivalOf, type StreamRecord } from '../../decode/record.js';
import { SetupError } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import type { Store } from '../../files/store.js';
import { fitsGlob } from '../../mapping/wildcard.js';
import { DecodedBatch } from '../../pipeline/deliver.js';
import {
  BAD,
  type Quarantine,
  type QuarantineEntry,
  type QuarantineObject,
  readJsonObject,
  WAITING,
} from '../../pipeline/quarantine.js';

const LAMBDA_FAILURES = 'aws/lambda/';

/** One stored object of records that were not written. */
export interface KeptObject extends Omit<QuarantineObject, 'sink'> {
  readonly store: Store;
  /** Undefined when Lambda's object does not show which sink failed. */
  readonly sink?: QuarantineObject['sink'];
  readonly isLambdas: boolean;
}

export interface EntryFilter {
  /** A table's name, with or without its schema, or a glob. */
  readonly table?: string;
  /** By when the record was set aside. */
  readonly since?: Date;
  readonly until?: Date;
}

/** Everything in quarantine, and in Lambda's failure destination, which may be the same store. */
export async function* keptObjects(
  quarantine: Quarantine,
  failures: Store = quarantine.store,
): AsyncIterable<KeptObject> {
  // Listed first, so that what a redrive writes back is not met again.
  const keys = [...(await keysOf(quarantine.store, BAD)), ...(await keysOf(quarantine.store, WAITING))];
  for (const key of keys) {
    const parcel = await quarantine.read(key);
    if (parcel) yield { ...parcel, store: quarantine.store, isLambdas: false };
  }
  for (const key of await keysOf(failures, LAMBDA_FAILURES)) {
    const stored = await readLambdaFailure(failures, key);
    if (stored) yield stored;
  }
}

async function keysOf(store: Store, prefix: string): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of store.list(prefix)) keys.push(key);
  return keys;
}

interface LambdaFailure {
  readonly timestamp?: string;
  readonly payload?: string;
  readonly requestContext?: { readonly functionArn?: string; readonly condition?: string };
}

async function readLambdaFailure(store: Store, key: string): Promise<KeptObject | undefined> {
  const failure: LambdaFailure | undefined = await readJsonObject(store, key);
  if (!failure) return undefined;
  const { functionArn = '', condition = 'no reason given' } = failure.requestContext ?? {};
  const reason = `Lambda gave up on its batch (${condition}); mend what held it, then redrive`;
  const since = failure.timestamp ?? new Date().toISOString();
  const entries = payloadOf(failure, `${store.location}/${key}`).map((record) => {
    const tables = tablesIn(record);
    return {
      record,
      since,
      problems: tables.length ? tables.map((table) => ({ table, reason })) : [{ reason }],
    };
  });
  const sink = /sql-?sink/i.test(functionArn)
    ? 'sql'
    : /parquet-?sink/i.test(functionArn)
      ? 'parquet'
      : undefined;
  return { store, key, sink, entries, isLambdas: true };
}

function payloadOf({ payload }: LambdaFailure, location: string): StreamRecord[] {
  try {
    return [...JSON.parse(payload ?? '').Records];
  } catch {
    throw new SetupError(
      `${location} holds no records, so they cannot be redriven`,
      'run verify --repair, and move it away',
    );
  }
}

function tablesIn(record: StreamRecord): string[] {
  try {
    return [...new Set(new DecodedBatch([record]).events.map((event) => qualifiedName(event.table)))];
  } catch (error) {
    if (error instanceof SetupError) return [];
    throw error;
  }
}

export function isSelected({ since, problems }: QuarantineEntry, filter: EntryFilter): boolean {
  const time = new Date(since);
  if ((filter.since && time < filter.since) || (filter.until && time >= filter.until)) return false;
  const glob = filter.table;
  return glob === undefined || problems.some(({ table }) => table !== undefined && fitsName(glob, table));
}

function fitsName(glob: string, table: string): boolean {
  return [table, table.slice(table.lastIndexOf('.') + 1)].some((name) =>
    fitsGlob(name.toLowerCase(), glob.toLowerCase()),
  );
}

export function firstArrival({ record, since }: QuarantineEntry): Date {
  return arrivalOf(record) ?? new Date(since);
}
