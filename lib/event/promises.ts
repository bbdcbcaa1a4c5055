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
