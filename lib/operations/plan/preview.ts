import { randomBytes } from 'node:crypto';
import { type Diagnosis, SetupError, unlessBad } from '../../event/errors.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import type { Rejection } from '../../mapping/map-routes.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { fold } from '../../mapping/names.js';
import type { Projection } from '../../mapping/projection.js';
import type { Route } from '../../mapping/route.js';
import { selectorOf } from '../../mapping/select.js';
import type { Mapping } from '../../mapping/settings.js';

/** Stands in for a mapping's hash key where no real token is needed. */
export const STAND_IN_KEY = randomBytes(32);

/** A route, and its target's columns if they are known. */
export interface Written {
  readonly route: Route;
  readonly projection?: Projection;
}

/** What one sink would object to, gathered without stopping at the first. */
export class SinkPreview {
  readonly rejected: Rejection[] = [];
  /** Wrong set-ups, each of which would hold the whole batch. */
  readonly problems: Diagnosis[] = [];
  readonly notes: Diagnosis[] = [];
  readonly written: Written[] = [];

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
  const derived = [...sources].filter((source) => !isOwnOrigin(source));
  return [...sources].filter(isOwnOrigin).map((source) => {
    // A key's fields go wherever source columns of their names would.
    const names = [source, ...derived.filter((name) => rules.originsOf(name).includes(source))];
    const places = new Set(names.flatMap((name) => placesOf(mapping, projection, name)));
    const targets = Array.from(places, (index) => projection.slots.get(index)?.column).map(
      (column) => column?.storedName ?? column?.name ?? '',
    );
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

/** The columns that read it by name, and the documents that hold it besides. */
function placesOf(mapping: Mapping, projection: Projection, source: string): number[] {
  const { isExcluded, isConsumed, isWithheld } = columnRulesOf(mapping);
  if (maskerOf(mapping).covering(source)?.mask.method === 'drop') return [];
  const readers = projection.targetsOf(source);
  const isMatched = readers.some((index) => !projection.slots.get(index)?.declared);
  const isRest = mapping.restColumn && !isMatched && !isExcluded(source) && !isConsumed(source);
  return [
    ...readers,
    ...(isRest ? [...projection.slots.values()].flatMap((slot) => (slot.isRest ? slot.index : [])) : []),
    ...(isWithheld(source) ? [] : projection.reading('unnamed')),
  ];
}
