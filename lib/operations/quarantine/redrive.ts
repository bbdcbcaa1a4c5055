import { arrivalOf } from '../../decode/record.js';
import { groupBy } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import { mappingsFor, type Route, sinksOf } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { DecodedBatch, deliver } from '../../pipeline/deliver.js';
import type { Pipeline, Runner } from '../../pipeline/pipeline.js';
import type { Problem, QuarantineEntry } from '../../pipeline/quarantine.js';
import { WAITING } from '../../pipeline/quarantine.js';
import { canTryWhole } from '../../pipeline/retry.js';
import type { Sink } from '../../sinks/sink.js';
import { readHorizon } from '../../sinks/sql/bookkeeping/prune.js';
import type { Database } from '../../sinks/sql/database.js';
import type { Locations, Observer } from '../locations.js';
import { type EntryFilter, isSelected, type KeptObject, keptObjects } from './entries.js';

export interface RedriveOptions extends EntryFilter {
  readonly dryRun?: boolean;
  /** Just what these mappings refused. A record that others refused too is kept for them. */
  readonly only?: readonly string[];
  /** Also try records from before the SQL sink's tombstones and event ids were pruned, and those that wait for another target. */
  readonly force?: boolean;
}

/** Sends kept records to their sinks again, and counts them. A record leaves its object only once it is written or kept anew. */
export async function redrive(
  locations: Locations,
  { pipelines, mappings }: Runner,
  database: Database | undefined,
  options: RedriveOptions,
  { onProgress, onNotice }: Observer,
) {
  const report = {
    /** Written, or found to be written or outdated already; in a dry run, those that would be tried. */
    redriven: 0,
    stillFailing: 0,
    beforeHorizon: 0,
    /** Their sink was not given, no mapping takes them to it any more, or they wait for another target. */
    withoutSink: 0,
  };
  const isMeant = ({ mapping = '' }: Problem) => options.only?.includes(mapping) ?? true;
  const horizon = database && !options.force ? await readHorizon(database) : undefined;
  for await (const stored of keptObjects(locations)) {
    const sinks = stored.sink ? [stored.sink] : sinksOf(mappings);
    const takers = pipelines.filter(({ sink }) => sinks.includes(sink.name));
    const room = stored.key.startsWith(WAITING) ? takers[0]?.waitingRoom : undefined;
    const isOurs = await room?.has(stored.key);
    const waitsElsewhere = (entry: QuarantineEntry) =>
      room && !options.force && !(isOurs && canTryWhole(entry, mappings, room.sink.name));
    const chosen = stored.entries.filter((entry) => {
      if (!isSelected(entry, options) || !entry.problems.some(isMeant)) return false;
      const arrived = arrivalOf(entry.record) ?? new Date(entry.since);
      if (
        takers.length < sinks.length ||
        (!stored.isLambdas && isUnmapped(entry, mappings, takers)) ||
        waitsElsewhere(entry)
      )
        report.withoutSink++;
      else if (horizon && sinks.includes('sql') && arrived < horizon) report.beforeHorizon++;
      else return true;
      return false;
    });
    const failing =
      options.dryRun || !chosen.length
        ? 0
        : await redriveObject(stored, chosen, takers, mappings, isMeant).catch((error) => {
            // These need no redrive, so a table of theirs that has gone must not stop it.
            if (!room || !(error instanceof SetupError)) throw error;
            onNotice(error);
            return chosen.length;
          });
    report.redriven += chosen.length - failing;
    report.stillFailing += failing;
    onProgress(report.redriven + report.stillFailing);
  }
  // A record that came before the one it needs can land now.
  for (const pipeline of report.stillFailing && report.redriven ? pipelines : []) {
    const landed = Math.min((await pipeline.retryWaiting(mappings)).applied, report.stillFailing);
    report.stillFailing -= landed;
    report.redriven += landed;
  }
  return report;
}

/** A misspelt or missing mapping must not make a redrive throw the record away. */
function isUnmapped({ record }: QuarantineEntry, mappings: readonly Mapping[], pipelines: Pipeline[]) {
  const { events } = new DecodedBatch([record]);
  const isLeftOut = ({ sink }: Pipeline) =>
    events.every(({ table }) => !mappingsFor(table, mappings, sink.name).length);
  return events.length > 0 && pipelines.every(isLeftOut);
}

/** Gives the number of records that failed again. */
async function redriveObject(
  stored: KeptObject,
  chosen: readonly QuarantineEntry[],
  pipelines: readonly Pipeline[],
  mappings: readonly Mapping[],
  isMeant: (problem: Problem) => boolean,
) {
  const tried = new Set(chosen);
  const failed = new Set<QuarantineEntry>();
  let isRewritten = false;
  for (const pipeline of pipelines) {
    const failures = await deliverAgain(chosen, mappings, pipeline.sink);
    const left = stored.entries.flatMap((entry) => {
      if (!tried.has(entry)) return [entry];
      const again = failures.get(entry.record);
      if (again) failed.add(entry);
      const problems = [...entry.problems.filter((each) => !isMeant(each)), ...(again?.problems ?? [])];
      return problems.length ? [{ ...entry, ...again, problems }] : [];
    });
    if ((await pipeline.keep(left)).bad === stored.key) isRewritten = true;
  }
  if (!isRewritten) await stored.store.delete(stored.key);
  if (stored.key.startsWith(WAITING)) await pipelines[0]?.sink.waitingList?.remove([stored.key]);
  return failed.size;
}

/**
 * A record goes only through the mappings that refused it. The others have written it, and a log
 * among them would write it again if `restartedAt` has since given it another era.
 */
async function deliverAgain(entries: readonly QuarantineEntry[], mappings: readonly Mapping[], sink: Sink) {
  const known = new Set<string | undefined>(mappings.map((mapping) => mapping.name));
  const refusers = ({ problems }: QuarantineEntry) =>
    problems.every(({ mapping }) => known.has(mapping))
      ? [...new Set(problems.map(({ mapping }) => mapping))].sort().join('/')
      : '';
  const failures = new Map<QuarantineEntry['record'], Pick<QuarantineEntry, 'problems' | 'wait'>>();
  for (const [names, alike] of groupBy(entries, refusers)) {
    const isWanted = ({ mapping }: Route) => !names || names.split('/').includes(mapping.name);
    const narrowed: Sink = { name: sink.name, write: (routes) => sink.write(routes.filter(isWanted)) };
    const delivery = await deliver(new DecodedBatch(alike.map((entry) => entry.record)), mappings, narrowed);
    for (const [record, problems] of delivery.problems)
      failures.set(record, { problems, wait: delivery.waits.get(record) });
  }
  return failures;
}
