import { groupBy } from '../../event/collections.js';
import { qualifiedName } from '../../event/wa-event.js';
import { openStore } from '../../files/file.js';
import { folderStore } from '../../files/folder-store.js';
import type { Store, Versioned } from '../../files/store.js';
import type { Route } from '../../mapping/route.js';
import { lakeSink, prefixOf } from '../../sinks/lake/sink.js';
import { type ColumnFate, planColumns, type SinkPreview, STAND_IN_KEY } from './preview.js';

export interface PrefixPlan {
  readonly mapping: string;
  readonly source: string;
  readonly prefix: string;
  readonly changes: number;
  readonly stale: number;
  readonly columns: readonly ColumnFate[];
}

/** Runs the lake's own sink, over a store that keeps nothing. `lake` supplies what it already has. */
export async function planLake(routes: readonly Route[], lake: string | undefined, preview: SinkPreview) {
  const prefixes: PrefixPlan[] = [];
  const sink = lakeSink(discarding(lake === undefined ? undefined : openStore(lake)), {
    isPreview: true,
    hashKeyOf: async () => STAND_IN_KEY,
    onNotice: (notice) => preview.notes.push(notice),
    onRoute(route, { table: { prefix }, projection }, { applied: changes, stale, rejected }) {
      for (const each of rejected) preview.rejected.push(each);
      preview.written.push({ route, projection });
      const columns = planColumns(route, projection);
      const source = qualifiedName(route.table);
      prefixes.push({ mapping: route.mapping.name, source, prefix, changes, stale, columns });
    },
  });
  for (const sharing of groupBy(routes, prefixOf).values()) await preview.noting(() => sink.write(sharing));
  return prefixes;
}

function discarding(lake: Store | undefined): Store {
  const saved = new Map<string, Versioned>();
  return {
    ...(lake ?? folderStore('the lake')),
    put: async () => {},
    getVersioned: async (key) => saved.get(key) ?? lake?.getVersioned(key),
    async putIf(key, body) {
      saved.set(key, { bytes: Buffer.from(body), version: 'planned' });
      return true;
    },
  };
}
