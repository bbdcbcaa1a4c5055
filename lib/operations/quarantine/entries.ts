import type { StreamRecord } from '../../decode/record.js';
import { SetupError } from '../../event/errors.js';
import { openStore } from '../../files/file.js';
import { keysOf, type Store } from '../../files/store.js';
import { SINK_NAMES, type SinkName } from '../../mapping/route.js';
import { fitsGlob } from '../../mapping/wildcard.js';
import { givenUp } from '../../pipeline/given-up.js';
import {
  BAD,
  idOf,
  type Problem,
  Quarantine,
  type QuarantineEntry,
  type QuarantineObject,
  readJsonObject,
  WAITING,
} from '../../pipeline/quarantine.js';
import { LOCAL, type Locations } from '../locations.js';

export const LAMBDA_FAILURES = 'aws/lambda/';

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
export async function* keptObjects(locations: Locations): AsyncIterable<KeptObject> {
  const quarantine = new Quarantine(openStore(locations.quarantine ?? LOCAL.quarantine));
  const failures = locations.failures ? openStore(locations.failures) : quarantine.store;
  // Listed first, so that what a redrive writes back is not met again.
  const keys = [...(await keysOf(quarantine.store, BAD)), ...(await keysOf(quarantine.store, WAITING))];
  for (const key of keys) {
    const object = await quarantine.read(key);
    if (object) yield { ...object, store: quarantine.store, isLambdas: false };
  }
  for (const key of await keysOf(failures, LAMBDA_FAILURES)) {
    const stored = await readLambdaFailure(failures, key, locations);
    if (stored) yield stored;
  }
}

interface LambdaFailure {
  readonly timestamp?: string;
  readonly payload?: string;
  readonly requestContext?: { readonly functionArn?: string; readonly condition?: string };
}

async function readLambdaFailure(store: Store, key: string, { handlers }: Locations) {
  const failure: LambdaFailure | undefined = await readJsonObject(store, key);
  if (!failure) return undefined;
  const { functionArn = '', condition = 'no reason given' } = failure.requestContext ?? {};
  const reason = `Lambda gave up on its batch (${condition}); mend what held it, then redrive`;
  const since = failure.timestamp ?? new Date().toISOString();
  const entries = givenUp(payloadOf(failure, `${store.location}/${key}`), reason, since);
  return { store, key, sink: sinkOfFunction(functionArn, handlers), entries, isLambdas: true };
}

/**
 * A stack lists its handlers. Without that list a function's name tells, but only by how it ends, since
 * the rest is the user's: our `SqlSink`, say, and then whatever CloudFormation adds to a name of its own
 * making. Where that tells nothing, the batch goes to every sink, which does no harm.
 */
function sinkOfFunction(arn: string, handlers: Locations['handlers'] = {}): SinkName | undefined {
  const name = arn.split(':')[6] ?? '';
  const ending =
    /([A-Z][a-z]+)Sink$/.exec(name) ?? /([A-Z][a-z]+)Sink(?:Function)?(?:[\dA-F]{8})?-[^-]+$/.exec(name);
  return (
    SINK_NAMES.find((sink) => handlers[sink] === name) ??
    SINK_NAMES.find((sink) => sink === ending?.[1]?.toLowerCase())
  );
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

export function isSelected({ since, problems }: QuarantineEntry, filter: EntryFilter = {}): boolean {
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

export interface ListedEntry extends QuarantineEntry {
  readonly id: string;
  readonly sink: string;
}

export interface EntryGroup extends Problem {
  readonly sink: string;
  records: number;
  first: string;
  last: string;
}

/** Each selected record once for each sink, however often it was delivered. */
export async function* listEntries(locations: Locations, filter?: EntryFilter): AsyncIterable<ListedEntry> {
  const seen = new Set<string>();
  for await (const { sink = 'any', entries } of keptObjects(locations)) {
    for (const { wait, ...entry } of entries.filter((each) => isSelected(each, filter))) {
      const id = Buffer.from(idOf(entry), 'base64url').toString('hex', 0, 8);
      if (seen.size < seen.add(sink + id).size) yield { id, sink, ...entry };
    }
  }
}

/** By table and reason, the largest group first. */
export async function groupEntries(records: AsyncIterable<ListedEntry>): Promise<EntryGroup[]> {
  const groups = new Map<string, EntryGroup>();
  for await (const { sink, since, problems } of records) {
    for (const problem of problems) {
      const name = JSON.stringify([sink, problem.table, problem.mapping, problem.reason]);
      const group = groups.get(name) ?? { sink, ...problem, records: 0, first: since, last: since };
      groups.set(name, group);
      group.records++;
      if (since < group.first) group.first = since;
      if (since > group.last) group.last = since;
    }
  }
  return [...groups.values()].sort((a, b) => b.records - a.records);
}
