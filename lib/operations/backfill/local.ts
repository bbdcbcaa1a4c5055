import { hash } from 'node:crypto';
import type { Locations } from '../../cli/support/locations.js';
import { count, progress, report, warn } from '../../cli/support/output.js';
import { folderStore } from '../../files/folder-store.js';
import { loadMappings } from '../../mapping/load.js';
import type { Mapping } from '../../mapping/settings.js';
import { readJsonObject } from '../../pipeline/quarantine.js';
import { addTo, emptySummary, type Summary } from '../../pipeline/summary.js';
import { checkMapped, type Source } from '../../sources/source.js';
import { type Destinations, summaryTable, withDestinations } from '../destinations.js';
import { type Checkpoints, load } from './load.js';
import { addressOf, withSource } from './open-source.js';
import { type BackfillRequest, DEFAULT_CONCURRENCY } from './request.js';

const PROGRESS_FOLDER = '.tailrace/backfill';

/** What a backfill keeps, so that it can go on after being killed. */
interface Progress {
  readonly checkpoints: Checkpoints;
  /** By sink. */
  readonly summaries: Record<string, Summary>;
  /** How many parts the source had. */
  parts?: number;
}

export async function backfillHere(
  request: BackfillRequest,
  locations: Locations & { mappings: string },
  options: { json?: boolean; restart?: boolean },
): Promise<void> {
  const mappings = await loadMappings(locations.mappings);
  const store = folderStore(PROGRESS_FOLDER);
  const key = progressKey(request, locations, mappings);
  const saved = options.restart ? undefined : ((await readJsonObject(store, key)) as Progress | undefined);
  const state = saved ?? { checkpoints: {}, summaries: {} };
  if (saved) warn(`Resuming after ${count(rowsRead(saved))} rows; pass --restart to begin again.`);

  await withDestinations(locations, mappings, async (destinations) => {
    const { pipelines, database, quarantine } = destinations;
    const sinks = pipelines.map(({ parts }) => parts.sink.name);
    for (const sink of sinks) state.summaries[sink] ??= emptySummary();
    const context = { mappings, db: locations.db, database, segments: saved?.parts };
    const lacksKey = await withSource(request, context, async (source, files) => {
      if (source.parts.length > 0) checkMapped(source.tables, mappings, sinks);
      state.parts = source.parts.length;
      await loadAll(source, request, mappings, destinations, state, () =>
        store.put(key, JSON.stringify(state)),
      );
      return files?.some((file) => !file.key);
    });
    await store.delete(key);

    const lines = [summaryTable(state.summaries)];
    if (Object.values(state.summaries).some(({ quarantined, waiting }) => quarantined + waiting > 0)) {
      lines.push(
        `Some rows were not written. They are kept in ${quarantine.store.location}; see tailrace quarantine list.`,
      );
    }
    if (lacksKey && mappings.some(({ sql }) => sql?.mode === 'log' || sql?.rowIndexColumn)) {
      lines.push(
        'The export does not name its key, so logs and row indexes may not know these rows again; pass --key.',
      );
    }
    report(options, state.summaries, lines.join('\n\n'));
  });
}

async function loadAll(
  source: Source,
  { concurrency = DEFAULT_CONCURRENCY }: BackfillRequest,
  mappings: readonly Mapping[],
  { pipelines }: Destinations,
  state: Progress,
  save: () => Promise<void>,
): Promise<void> {
  const totals = pipelines.map(({ parts }) => state.summaries[parts.sink.name] as Summary);
  const before = rowsRead(state);
  const meter = progress('rows');
  await load(source, {
    pipelines,
    mappings,
    concurrency,
    checkpoints: state.checkpoints,
    async onPage(results) {
      for (const [index, { summary }] of results.entries()) addTo(totals[index] as Summary, summary);
      meter.update(rowsRead(state) - before, (source.rowCount ?? 0) - before);
      await save();
    },
  }).finally(meter.done);

  // A row that came before the one it needs can land now.
  for (const [index, pipeline] of pipelines.entries()) {
    const total = totals[index] as Summary;
    if (total.waiting > 0) addTo(Object.assign(total, { waiting: 0 }), await pipeline.retryWaiting(mappings));
  }
}

function rowsRead({ summaries }: Progress): number {
  return Object.values(summaries)[0]?.records ?? 0;
}

function progressKey(
  { source, key }: BackfillRequest,
  { db, lake }: Locations,
  mappings: readonly Mapping[],
) {
  const { AWS_PROFILE, AWS_REGION } = process.env;
  const places = [source, db, lake].map((location) => location && addressOf(location));
  return `${hash('sha256', JSON.stringify([places, key, mappings, AWS_PROFILE, AWS_REGION])).slice(0, 32)}.json`;
}
