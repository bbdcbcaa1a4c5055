import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from '../../event/errors.js';
import { nowSeconds } from '../../event/temporal.js';
import { openStore } from '../../files/file.js';
import { type SinkName, sinksOf } from '../../mapping/route.js';
import { openSinks } from '../../sinks/list.js';
import type { Database } from '../../sinks/sql/database.js';
import { connect, existingDatabase, isEmbedded } from '../../sinks/sql/transports/connect.js';
import { reading } from '../destinations.js';
import { LOCAL, type Locations } from '../locations.js';
import { DatabasePlace } from './database.js';
import { KeptPlace } from './kept.js';
import { LakePlace } from './lake.js';
import { Findings, type Found, type Place } from './place.js';
import type { Request } from './request.js';

export interface ErasureReport {
  /** False when it has only looked. */
  readonly erased: boolean;
  readonly found: readonly Found[];
  /** Each leaves something that should have been erased. */
  readonly problems: readonly string[];
  readonly notes: readonly string[];
  /** Where copies may remain that no erasure can touch. */
  readonly outOfReach: readonly string[];
}

/** Erases from every place that is given, or that a local run has made. Unless `confirmed`, it only looks. */
export async function erase(request: Request, given: Locations, confirmed: boolean): Promise<ErasureReport> {
  const sinks = sinksOf(request.mappings);
  const local = (location: string, sink: SinkName) =>
    sinks.includes(sink) && existsSync(location) ? location : undefined;
  const locations = {
    ...given,
    db: given.db ?? local(LOCAL.db, 'sql'),
    lake: given.lake ?? local(LOCAL.lake, 'parquet'),
  };
  const { db } = locations;
  if (!db && !locations.lake && !given.quarantine)
    throw new SetupError(
      `there is nowhere to erase "${request.table}" from`,
      'give the --db or --lake that its mappings write, or --stack',
    );

  const work = async (database?: Database) => {
    const places = await placesOf(request, locations, database);
    const { found, problems, notes } = confirmed ? await eraseFrom(places, request) : await survey(places);
    if (
      request.column !== undefined &&
      found.every(({ kind, rows }) => !rows && (kind === 'quarantine' || kind === 'failures')) &&
      !problems.size
    )
      problems.add(`no target has a column that is made from "${request.column}"; check its name`);
    return {
      erased: confirmed,
      found,
      problems: [...problems],
      notes: [...notes],
      outOfReach: outOfReach(request, locations),
    };
  };
  if (db === undefined) return work();
  if (!confirmed) return reading(db, work);
  const database = await connect(existingDatabase(db));
  return work(database).finally(() => database.close());
}

/** The lake comes first, since it knows what the feed calls the table. */
async function placesOf(request: Request, locations: Locations, database?: Database): Promise<Place[]> {
  const lake = locations.lake === undefined ? undefined : openStore(locations.lake);
  const quarantine = openStore(locations.quarantine ?? LOCAL.quarantine);
  const failures = locations.failures === undefined ? quarantine : openStore(locations.failures);
  return [
    ...(lake ? [new LakePlace(lake, request)] : []),
    ...(database ? [new DatabasePlace(database, request, isEmbedded(locations.db as string))] : []),
    new KeptPlace(quarantine, failures, request, await openSinks({ database, lake })),
  ];
}

async function survey(places: readonly Place[]): Promise<Findings> {
  const findings = new Findings();
  for (const place of places) await findings.noting(place.name, () => place.survey(findings));
  return findings;
}

/** Nothing is removed from a place until it has the erasures, so that no replay can undo half of the work. */
async function eraseFrom(places: readonly Place[], { subjects }: Request): Promise<Findings> {
  await survey(places);
  // Most feeds give whole seconds, so this one is erased whole, and the command outlasts it.
  const now = nowSeconds();
  for (const subject of subjects) subject.seenAt(now);
  const findings = new Findings();
  const ready: Place[] = [];
  for (const place of places) if (await findings.noting(place.name, () => place.record())) ready.push(place);
  // The lake takes longest, and a log cannot tell the rows that arrive meanwhile from earlier ones.
  for (const place of ready.reverse()) await findings.noting(place.name, () => place.remove(findings));
  await sleep(Math.max((now + 1) * 1000 - Date.now(), 0));
  return findings;
}

function outOfReach(request: Request, { db, lake, quarantine, failures }: Locations): string[] {
  const sinks = sinksOf(request.mappings);
  const inS3 = [lake, quarantine, failures].some((location) => location?.startsWith('s3://'));
  return [
    sinks.includes('sql') && db === undefined && 'the SQL tables, since no --db was given',
    sinks.includes('parquet') && lake === undefined && 'the lake, since no --lake was given',
    inS3 && failures === undefined && "Lambda's failure bucket, since no --failures or --stack was given",
    'the source itself, its exports and its backups: a new change or a new backfill is written as usual',
    'the stream, until its retention passes, and any batch of it that Lambda gives up on later',
    db !== undefined &&
      !isEmbedded(db) &&
      "the database's backups, snapshots and logs, and deleted rows until their space is used again",
    inS3 &&
      "older object versions, in a bucket that has versioning or replication (the stack's own have neither)",
    'targets that these mappings no longer write, and whatever has been copied from a target, such as query results',
  ].filter((line) => typeof line === 'string');
}
