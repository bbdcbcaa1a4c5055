import { randomBytes } from 'node:crypto';
import { type Diagnosis, SetupError, unlessBad } from '../../event/errors.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import type { Rejection } from '../../mapping/map-routes.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { fold } from '../../mapping/names.js';
import type { Projection } from '../../mapping/projection.js';
import type { Route } from '../../mapping/route.js';
import { selectorOf } from '../../mapping/select.js';

/** Stands in for a mapping's hash key where no real token is needed. */
export const STAND_IN_KEY = randomBytes(32);

/** What one sink would object to, gathered without stopping at the first. */
export class SinkPreview {
  readonly rejected: Rejection[] = [];
  /** Wrong set-ups, each of which would hold the whole batch. */
  readonly problems: Diagnosis[] = [];
  readonly notes: Diagnosis[] = [];

  async noting(work: () => Promise<unknown>): Promise<void> {
    await work().catch((error) => {
      if (!(error instanceof SetupError)) throw error;
      this.problems.push(...error.all);
    });
  }
}

/** What becomes of one source column. */
export interface ColumnFate {
  readonly source: string;
  readonly targets: readonly string[];
  /** `left out` is the mapping's choice; `unmatched` is a column that the target lacks. */
  readonly fate: 'written' | 'masked' | 'left out' | 'unmatched';
  /** The masks on it or inside it, as `path: method`. */
  readonly masks?: readonly string[];
}

/** Covers the columns of the events that the mapping takes. */
export function planColumns({ mapping, events }: Route, projection: Projection): ColumnFate[] {
  const rules = columnRulesOf(mapping);
  const sources = new Set<string>();
  for (const event of events) {
    const taken = unlessBad(() => selectorOf(mapping).select(event));
    if (!taken || (taken.op === 'delete' && mapping.where)) continue;
    for (const name in taken.event.image) sources.add(name);
  }
  // A key template's fields are shown under the key that they come from.
  const isOwnOrigin = (source: string) =>
    rules.originsOf(source).some((origin) => fold(origin) === fold(source));
  return [...sources].filter(isOwnOrigin).map((source) => {
    const targets = projection
      .targetsOf(source)
      .map((index) => projection.slots.get(index)?.column)
      .map((column) => column?.storedName ?? column?.name ?? '');
    const masks = maskerOf(mapping)
      .touching(source)
      .filter(({ isExclusion }) => !isExclusion)
      .map(({ path, mask, from }) => `${path}: ${mask.method}${from ? ` from "${from}"` : ''}`);
    if (masks.length) return { source, targets, fate: 'masked', masks };
    if (targets.length) return { source, targets, fate: 'written' };
    const isWanted =
      mapping.otherColumns === 'match' && !rules.isExcluded(source) && !rules.isConsumed(source);
    return { source, targets, fate: isWanted ? 'unmatched' : 'left out' };
  });
}
