import { groupBy } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import type { Store, Versioned } from '../../files/store.js';
import { compile } from '../../mapping/compile.js';
import { proposalFor } from '../../sinks/lake/proposal.js';
import { type LakeStore, lakeSink, prefixOf } from '../../sinks/lake/sink.js';
import type { Rejection, Route } from '../../sinks/sink.js';
import { type ColumnFate, planColumns } from './columns.js';
import { STAND_IN_KEY } from './draft.js';

export interface PrefixPlan {
  readonly mapping: string;
  readonly source: string;
  readonly prefix: string;
  readonly changes: number;
  readonly stale: number;
  readonly columns: readonly ColumnFate[];
}

/** Runs the lake's own sink, over a store that keeps nothing. `lake` supplies the columns that it already has. */
export async function planLake(routes: readonly Route[], lake: Store | undefined) {
  const prefixes: PrefixPlan[] = [];
  const rejected: Rejection[] = [];
  const problems: string[] = [];
  const notes: string[] = [];
  const sink = lakeSink(discarding(lake), {
    hashKeyOf: async () => STAND_IN_KEY,
    onNotice: (notice) => notes.push(notice),
  });
  for (const [prefix, sharing] of groupBy(routes, prefixOf)) {
    try {
      // With no events, this only checks that the routes may share the prefix.
      await sink.write(sharing.map((route) => ({ ...route, events: [] })));
      for (const route of sharing) {
        const result = await sink.write([route]);
        const schema = proposalFor(route);
        const projection = compile(route.mapping, { columns: schema.columns }, { hashKey: STAND_IN_KEY });
        for (const each of result.rejected) rejected.push(each);
        prefixes.push({
          mapping: route.mapping.name,
          source: qualifiedName(route.table),
          prefix,
          changes: result.applied,
          stale: result.stale,
          columns: planColumns(route, projection, schema.columns),
        });
      }
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      problems.push(error.message);
    }
  }
  return { prefixes, rejected, problems, notes };
}

function discarding(lake: Store | undefined): LakeStore {
  const saved = new Map<string, Versioned>();
  return {
    location: lake?.location ?? 'the lake',
    put: async () => {},
    getVersioned: async (key) => saved.get(key) ?? lake?.getVersioned(key),
    async putIf(key, body) {
      saved.set(key, { bytes: Buffer.from(body), version: 'planned' });
      return true;
    },
  };
}
