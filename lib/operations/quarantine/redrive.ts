import { groupBy } from '../../event/collections.js';
import type { Mapping } from '../../mapping/settings.js';
import { DecodedBatch, type Delivered, deliver } from '../../pipeline/deliver.js';
import type { Pipeline } from '../../pipeline/pipeline.js';
import type { Problem, QuarantineEntry } from '../../pipeline/quarantine.js';
import { routeEvents } from '../../pipeline/routing.js';
import type { Route, Sink } from '../../sinks/sink.js';
import { type EntryFilter, firstArrival, isSelected, type KeptObject } from './objects.js';

export interface RedriveOptions extends EntryFilter {
  readonly dryRun?: boolean;
  /** The SQL sink's tombstones and event ids from before this may be gone. */
  readonly horizon?: Date;
}

/** Counts of records. */
export interface RedriveReport {
  /** Written, or found to be written or outdated already; in a dry run, those that would be tried. */
  redriven: number;
  stillFailing: number;
  beforeHorizon: number;
  /** Their sink was not given, or no mapping takes them to it any more. */
  withoutSink: number;
}

/** Sends held records through the pipelines again. A record leaves its object only once it is written or kept anew. */
export async function redrive(
  objects: AsyncIterable<KeptObject>,
  pipelines: readonly Pipeline[],
  mappings: readonly Mapping[],
  options: RedriveOptions,
  onProgress?: (records: number) => void,
): Promise<RedriveReport> {
  const report = { redriven: 0, stillFailing: 0, beforeHorizon: 0, withoutSink: 0 };
  for await (const stored of objects) {
    const sinks = stored.sink
      ? [stored.sink]
      : (['sql', 'parquet'] as const).filter((sink) => mappings.some((mapping) => mapping[sink]));
    const takers = pipelines.filter(({ parts }) => sinks.includes(parts.sink.name));
    const chosen = stored.entries.filter((entry) => {
      if (!isSelected(entry, options)) return false;
      if (takers.length < sinks.length || (!stored.isLambdas && isUnmapped(entry, mappings, takers)))
        report.withoutSink++;
      else if (options.horizon && sinks.includes('sql') && firstArrival(entry) < options.horizon)
        report.beforeHorizon++;
      else return true;
      return false;
    });
    const failing =
      options.dryRun || !chosen.length ? 0 : await redriveObject(stored, chosen, takers, mappings);
    report.redriven += chosen.length - failing;
    report.stillFailing += failing;
    onProgress?.(report.redriven + report.stillFailing);
  }
  return report;
}

/** A misspelt or missing mapping must not make a redrive throw the record away. */
function isUnmapped(
  { record }: QuarantineEntry,
  mappings: readonly Mapping[],
  pipelines: readonly Pipeline[],
): boolean {
  const { events } = new DecodedBatch([record]);
  return (
    events.length > 0 &&
    pipelines.every(({ parts }) => routeEvents(events, mappings, parts.sink.name).leftOut === events.length)
  );
}

/** Gives the number of records that failed again. */
async function redriveObject(
  stored: KeptObject,
  chosen: readonly QuarantineEntry[],
  pipelines: readonly Pipeline[],
  mappings: readonly Mapping[],
) {
  const tried = new Set(chosen);
  const failed = new Set<QuarantineEntry>();
  let isRewritten = false;
  for (const pipeline of pipelines) {
    const problems = await deliverAgain(chosen, mappings, pipeline.parts.sink);
    const left = stored.entries.flatMap((entry) => {
      if (!tried.has(entry)) return [entry];
      const again = problems.get(entry.record);
      if (again) failed.add(entry);
      return again ? [{ ...entry, problems: again }] : [];
    });
    if ((await pipeline.keep(left)) === stored.key) isRewritten = true;
  }
  if (!isRewritten) await stored.store.delete(stored.key);
  return failed.size;
}

/**
 * A record goes only through the mappings that refused it. The others have written it, and a log
 * among them would write it again if `restartedAt` has since given it another era.
 */
async function deliverAgain(
  entries: readonly QuarantineEntry[],
  mappings: readonly Mapping[],
  sink: Sink,
): Promise<Delivered['problems']> {
  const known = new Set<string | undefined>(mappings.map((mapping) => mapping.name));
  const refusers = ({ problems }: QuarantineEntry) =>
    problems.every(({ mapping }) => known.has(mapping))
      ? [...new Set(problems.map(({ mapping }) => mapping))].sort().join('/')
      : '';
  const problems = new Map<QuarantineEntry['record'], Problem[]>();
  for (const [names, alike] of groupBy(entries, refusers)) {
    const isWanted = ({ mapping }: Route) => !names || names.split('/').includes(mapping.name);
    const narrowed: Sink = { name: sink.name, write: (routes) => sink.write(routes.filter(isWanted)) };
    const delivery = await deliver(new DecodedBatch(alike.map((entry) => entry.record)), mappings, narrowed);
    for (const [record, own] of delivery.problems) problems.set(record, own);
  }
  return problems;
}
