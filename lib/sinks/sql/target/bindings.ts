import pMap from 'p-map';
import { SetupError } from '../../../event/errors.js';
import { qualifiedName } from '../../../event/wa-event.js';
import { loadHashKey } from '../../../mapping/secrets.js';
import type { Mapping } from '../../../mapping/settings.js';
import type { Route } from '../../sink.js';
import type { Database } from '../database.js';
import { dialectOf } from '../dialects.js';
import type { Table, Target } from '../table.js';
import type { BoundRoute } from './batch.js';
import { Binding } from './binding.js';
import { ensureHistoryView } from './history.js';
import { Targets } from './targets.js';

const TABLES_AT_ONCE = 4;

/** Fits routes to their tables, and keeps the result for as long as mapping and table stay the same. */
export class Bindings {
  readonly targets: Targets;
  readonly #known = new WeakMap<Mapping, Map<string, { columns: Table['columns']; binding: Binding }>>();

  constructor(readonly database: Database) {
    this.targets = new Targets(database);
  }

  /** Leaves out a route whose table cannot be created yet. */
  async bind(routes: readonly Route[]): Promise<BoundRoute[]> {
    const bound = await pMap(routes, (route) => inMapping(route, () => this.#bindOne(route)), {
      concurrency: TABLES_AT_ONCE,
    });
    return bound.filter((each) => each !== undefined);
  }

  async #bindOne(route: Route): Promise<BoundRoute | undefined> {
    const opened = await this.targets.open(route);
    return opened && { ...opened, route, binding: await this.#binding(route, opened.target) };
  }

  async #binding(route: Route, target: Target): Promise<Binding> {
    const bySource = this.#known.get(route.mapping) ?? new Map();
    this.#known.set(route.mapping, bySource);
    const source = JSON.stringify([qualifiedName(route.table), route.table.key]);
    const known = bySource.get(source);
    if (known?.columns === target.columns) return known.binding;
    const binding = new Binding(route, target, dialectOf(this.database), await loadHashKey(route.mapping));
    await ensureHistoryView(this.database, route, binding, target);
    bySource.set(source, { columns: target.columns, binding });
    return binding;
  }
}

export async function inMapping<T>({ mapping }: Route, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const prefix = `mapping "${mapping.name}"`;
    const needsName = error instanceof SetupError && !error.message.startsWith(prefix);
    throw needsName ? new SetupError(`${prefix}: ${error.message}`) : error;
  }
}
