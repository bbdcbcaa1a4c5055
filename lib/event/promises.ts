import pMap from 'p-map';

/** Undefined where the call fails with this AWS exception or Node error code. */
export async function unlessError<T>(expected: string, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    const { name, code } = error as NodeJS.ErrnoException;
    if (name === expected || code === expected) return undefined;
    throw error;
  }
}

/** Gives a function that waits until it is the caller's turn, and then gives the way to pass the turn on. */
export function turnTaker(): () => Promise<() => void> {
  let queue = Promise.resolve();
  return () =>
    new Promise((start) => {
      queue = queue.then(() => new Promise<void>(start));
    });
}

/** `Promise.all`, except that a failure waits for the others to end, so that none is left running. */
export async function allEnded<T extends readonly unknown[] | []>(promises: T) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

/** Maps a few items at a time. After a failure it starts no more, and waits for those that have begun. */
export async function mapAtOnce<T, R>(
  items: Iterable<T>,
  concurrency: number,
  work: (item: T) => Promise<R>,
) {
  const begun: Promise<R>[] = [];
  const begin = (item: T) => begun[begun.push(work(item)) - 1] as Promise<R>;
  return pMap(items, begin, { concurrency }).finally(() => Promise.allSettled(begun));
}
