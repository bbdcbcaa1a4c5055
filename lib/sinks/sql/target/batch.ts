import { slices } from '../../../event/collections.js';
import { BadRecord } from '../../../event/errors.js';
import { field } from '../../../event/value.js';
import type { WAEvent } from '../../../event/wa-event.js';
import type { RowChange } from '../../../mapping/row-change.js';
import type { Rejection, Route } from '../../sink.js';
import type { Target } from '../table.js';
import type { KeyChange, TableLayout } from '../write/edit.js';
import { fitsRequest, ROW_TOO_LARGE } from '../write/request-size.js';
import type { Binding } from './binding.js';
import { checkFeeding, hasUnfilled, withFilled } from './feeding.js';
import { LogUnits } from './log-units.js';
import { ReplicaUnits } from './replica-units.js';
import type { Opened } from './targets.js';

export interface BoundRoute extends Opened {
  readonly route: Route;
  readonly binding: Binding;
}

const SLICE_EVENTS = 200;

/** A batch mapped to units, without a call to the database. */
export class Batch {
  readonly units: KeyChange[] = [];
  readonly rejected: Rejection[] = [];
  /** By tag, with the columns that this batch is the first to fill. */
  readonly targets = new Map<string, Target>();
  readonly layouts = new Map<TableLayout, Binding>();
  leftOut = 0;
  stale = 0;

  constructor(routes: readonly BoundRoute[]) {
    const projected = routes.map((bound) => this.#survey(bound));
    routes.forEach((bound, index) => {
      const { route, binding } = bound;
      const target = this.targets.get(bound.target.tag) as Target;
      const layout = binding.layoutOver(target);
      this.layouts.set(layout, binding);
      const maker =
        layout.mode === 'log'
          ? new LogUnits(binding, layout)
          : new ReplicaUnits(binding, layout, route.table);
      for (const changes of projected[index] ?? []) {
        checkFeeding(binding, target, changes);
        for (const change of changes) {
          try {
            this.#add(maker.unitOf(change));
          } catch (error) {
            this.#reject(route, change.event, error);
          }
        }
      }
    });
  }

  /** Notes the columns that a route is the first to fill, and gives its changes. */
  #survey(bound: BoundRoute): Iterable<RowChange[]> {
    const { route, binding, target: described } = bound;
    const target = this.targets.get(described.tag) ?? described;
    const whole = hasUnfilled(binding, target) ? this.#project(bound, route.events) : undefined;
    this.targets.set(target.tag, withFilled(target, binding, whole ?? []));
    return whole ? [whole] : this.#inSlices(bound);
  }

  /** Changes that are dropped soon after they are made cost the garbage collector nothing. */
  *#inSlices(bound: BoundRoute): Iterable<RowChange[]> {
    for (const events of slices(bound.route.events, SLICE_EVENTS)) yield this.#project(bound, events);
  }

  #project({ route, binding, refused }: BoundRoute, events: readonly WAEvent[]): RowChange[] {
    const changes: RowChange[] = [];
    for (const event of events) {
      if (event.op === 'truncate') continue;
      try {
        const change = binding.projection.apply(event);
        if (change && refused.size && change.op !== 'delete') checkRefused(event, refused);
        if (change) changes.push(change);
        else this.leftOut++;
      } catch (error) {
        this.#reject(route, event, error);
      }
    }
    return changes;
  }

  #add(unit: KeyChange | 'stale' | undefined): void {
    if (unit === 'stale') this.stale++;
    else if (!unit) this.leftOut++;
    else if (fitsRequest(unit.edit)) this.units.push(unit);
    else throw new BadRecord(ROW_TOO_LARGE);
  }

  #reject({ mapping }: Route, event: WAEvent, error: unknown): void {
    if (!(error instanceof BadRecord)) throw error;
    this.rejected.push({ event, mapping: mapping.name, reason: error.message });
  }
}

function checkRefused({ image }: WAEvent, refused: ReadonlyMap<string, string>): void {
  for (const name in image) {
    const reason = refused.get(name);
    if (reason && field(image, name) !== null) throw new BadRecord(reason);
  }
}
