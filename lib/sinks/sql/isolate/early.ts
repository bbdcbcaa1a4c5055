import { byPosition } from '../../state/change.js';
import type { KeyChange, Refusal } from '../write/edit.js';
import { rowKeysOf, takesValuesAlong } from '../write/edit.js';
import type { Group } from './trials.js';
import { changesIn, without } from './trials.js';

/** The changes of a batch that another may yet clear the way for. */
export class EarlyChanges {
  /** Something has been written since one of them was refused. */
  mayBeFreed = false;
  #refusals = new Map<KeyChange, Refusal>();
  readonly #orphans = new Set<KeyChange>();
  /** By its old key, each key change that waits with values to take along. Undefined once nothing is held for them. */
  #leaving: Map<string, Refusal> | undefined = new Map();
  #held: KeyChange[] = [];

  get refusals(): Iterable<Refusal> {
    return this.#refusals.values();
  }

  /** Those that a foreign key has refused. */
  get orphans(): KeyChange[] {
    return [...this.#refusals.keys()].filter((change) => this.#orphans.has(change));
  }

  add(refusal: Refusal, isOrphan = false): void {
    const { change } = refusal;
    this.#refusals.set(change, refusal);
    if (isOrphan) this.#orphans.add(change);
    const oldKey = change.layout.target.tag + change.vacates?.key;
    if (takesValuesAlong(change) && !this.#leaving?.has(oldKey)) this.#leaving?.set(oldKey, refusal);
  }

  noteProgress(): void {
    this.mayBeFreed ||= this.#refusals.size > 0;
  }

  /** Holds back the group's changes that would overwrite what a waiting key change is to take along. */
  withoutHeld(group: Group): Group[] {
    if (!this.#leaving?.size) return [group];
    const held = new Set<KeyChange>();
    for (const change of changesIn(group).sort(byPosition)) {
      const ahead = rowKeysOf(change)
        .map((key) => this.#leaving?.get(key))
        .find((refusal) => refusal && byPosition(refusal.change, change) < 0);
      if (!ahead) continue;
      held.add(change);
      this.#held.push(change);
      this.add({ ...ahead, change });
    }
    return held.size ? without(group, held) : [group];
  }

  /** Gives them all up, for another try. */
  takeAll(): ReadonlyMap<KeyChange, Refusal> {
    const all = this.#refusals;
    [this.#refusals, this.#held, this.mayBeFreed] = [new Map(), [], false];
    this.#leaving?.clear();
    return all;
  }

  /** Gives up those that were only held back, and holds no more. */
  release(): KeyChange[] {
    for (const change of this.#held) this.#refusals.delete(change);
    this.#leaving = undefined;
    return this.#held.splice(0);
  }
}
