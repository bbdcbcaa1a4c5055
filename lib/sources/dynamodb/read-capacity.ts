import { setTimeout as sleep } from 'node:timers/promises';

/** A cap on read capacity units a second, to share between the segments of a scan. */
export class ReadCapacity {
  #freeAt = 0;

  constructor(readonly unitsPerSecond: number) {}

  /** Waits for a turn, and books the units that a request is expected to use. */
  async reserve(units: number, signal?: AbortSignal): Promise<void> {
    const now = Date.now();
    const turn = Math.max(this.#freeAt, now);
    this.#freeAt = turn;
    this.adjust(units);
    if (turn > now) await sleep(turn - now, undefined, { signal });
  }

  /** Books what a request used beyond its reservation, or gives back what it did not. */
  adjust(units: number): void {
    this.#freeAt += (units / this.unitsPerSecond) * 1000;
  }
}
