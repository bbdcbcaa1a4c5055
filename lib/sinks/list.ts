import type { Store } from '../files/store.js';
import type { SinkName } from '../mapping/route.js';
import { SINK_NAMES } from '../mapping/route.js';
import type { NoticeListener, Sink } from './sink.js';
import type { Database } from './sql/database.js';

/** Where the sinks write. One whose place is not given stays closed. */
export interface SinkPlaces {
  readonly database?: Database;
  readonly lake?: Store;
  readonly glueDatabase?: string;
  readonly onNotice?: NoticeListener;
}

/** Every sink. Each is loaded only when it is used. */
const SINKS: Record<SinkName, (places: SinkPlaces) => Promise<Sink | undefined>> = {
  sql: async ({ database, onNotice }) =>
    database && (await import('./sql/sink.js')).sqlSink(database, { onNotice }),
  async parquet({ lake, glueDatabase, onNotice }) {
    if (!lake) return undefined;
    const catalog = glueDatabase ? (await import('./lake/catalog.js')).glueCatalog(glueDatabase) : undefined;
    return (await import('./lake/sink.js')).lakeSink(lake, { catalog, onNotice });
  },
};

export async function openSinks(
  places: SinkPlaces,
  names: readonly SinkName[] = SINK_NAMES,
): Promise<Sink[]> {
  const sinks = await Promise.all(names.map((name) => SINKS[name](places)));
  return sinks.filter((sink) => sink !== undefined);
}
