import { hash } from 'node:crypto';
import { folderStore } from '../../files/folder-store.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Processed, Summaries } from '../../pipeline/pipeline.js';
import { readJsonObject } from '../../pipeline/quarantine.js';
import { withRunner } from '../destinations.js';
import type { Locations, Observer } from '../locations.js';
import { type Checkpoints, checkMapped, load } from './load.js';
import { addressOf, withSource } from './open-source.js';
import { type BackfillRequest, DEFAULT_CONCURRENCY } from './request.js';
import { loadTables } from './tables.js';

const PROGRESS_FOLDER = '.tailrace/backfill';

/** What a backfill keeps, so that it can go on after being killed. */
interface SavedProgress {
  readonly checkpoints: Checkpoints;
  readonly summaries: Summaries;
  /** For SQL tables, how many rows of each have been read. */
  readonly rows?: Record<string, number>;
  /** How many parts the source had. */
  readonly parts: number;
}

/** Loads a source from this machine. `lacksKey`: an export does not name its key, and some mapping needs it. */
export async function backfillHere(
  request: BackfillRequest & { readonly restart?: boolean },
  locations: Locations,
  mappings: Mapping[],
  { onNotice, onProgress }: Observer,
) {
  const store = folderStore(PROGRESS_FOLDER);
  const key = progressKey(request, locations, mappings);
  const saved = (request.restart ? undefined : await readJsonObject(store, key)) as SavedProgress | undefined;
  const before = recordsIn(saved?.summaries ?? {});
  if (saved) {
    const problem = `Resuming after ${before.toLocaleString('en-US')} rows`;
    onNotice({ problem, remedy: 'pass --restart to begin again.' });
  }
  const context = { mappings, db: locations.db, segments: saved?.parts };
  return withRunner(locations, mappings, onNotice, (runner, database) =>
    withSource(request, { ...context, database }, async (source, files) => {
      if (source.parts.length > 0) checkMapped(source.tables, mappings, runner.sinkNames);
      const summaries = Object.assign(runner.summaries, saved?.summaries);
      const checkpoints = saved?.checkpoints ?? {};
      const rows = { ...saved?.rows };
      const options = {
        runner,
        checkpoints,
        concurrency: request.concurrency ?? DEFAULT_CONCURRENCY,
        async onPage(results: readonly Processed[], table?: string) {
          runner.count(results);
          onProgress(recordsIn(summaries) - before, (source.rowCount ?? 0) - before, table);
          await store.put(key, JSON.stringify({ checkpoints, summaries, rows, parts: source.parts.length }));
        },
      };
      if (source.members) await loadTables(source.members, { ...options, database, rows, onNotice });
      else await load(source, options);
      await runner.finish();
      await store.delete(key);
      for (const problem of runner.unmappedNotes) onNotice({ problem });
      const needsKey = mappings.some(({ sql }) => sql?.mode === 'log' || sql?.rowIndexColumn);
      const lacksKey = needsKey && files?.some((file) => !file.key);
      return { summaries, kept: runner.quarantine.store.location, lacksKey };
    }),
  );
}

const recordsIn = (summaries: Summaries) => Object.values(summaries)[0]?.records ?? 0;

function progressKey({ source, key }: BackfillRequest, { db, lake }: Locations, mappings: Mapping[]) {
  const { AWS_PROFILE, AWS_REGION } = process.env;
  const places = [source, db, lake].map((location) => location && addressOf(location));
  return `${hash('sha256', JSON.stringify([places, key, mappings, AWS_PROFILE, AWS_REGION])).slice(0, 32)}.json`;
}
