import { EventEmitter } from 'node:events';

/**
 * A table that is being logged. The first failure ends it: `flush` and `stop` then reject, and the
 * handle emits `error`, which ends the process if nothing is listening or waiting.
 */
export interface LogHandle {
  /** Resolves once every update so far is in the database. */
  flush(): Promise<void>;
  /** Takes no more updates, and writes those that it has. */
  stop(): Promise<void>;
  /** `await using` stops it. */
  [Symbol.asyncDispose](): Promise<void>;
  on(event: 'error', listener: (error: Error) => void): this;
}

/** Runs a table's writes one after another. */
export class WriteQueue extends EventEmitter implements LogHandle {
  readonly #stopper = new AbortController();
  #last: Promise<void> = Promise.resolve();
  #failure: { error: unknown } | undefined;
  #waiting = 0;

  /** Aborts when no more work is wanted. */
  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  /** Resolves when `work` has had its turn, whatever came of it. */
  push(work: () => Promise<void>): Promise<void> {
    this.#last = this.#last
      .then(() => (this.#failure ? undefined : work()))
      .catch((error) => this.#fail(error));
    return this.#last;
  }

  /** Resolves when the work so far has had its turn, whatever came of it. */
  idle(): Promise<void> {
    return this.#last;
  }

  async flush(): Promise<void> {
    this.#waiting++;
    await this.#last;
    this.#waiting--;
    if (this.#failure) throw this.#failure.error;
  }

  stop(): Promise<void> {
    this.#stopper.abort();
    return this.flush();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #fail(error: unknown): void {
    this.#failure = { error };
    this.#stopper.abort();
    if (this.#waiting === 0 || this.listenerCount('error') > 0)
      process.nextTick(() => this.emit('error', error));
  }
}
