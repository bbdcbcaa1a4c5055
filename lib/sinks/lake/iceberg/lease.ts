import type { Store } from '../../../files/store.js';
import { readNote, saveNote } from '../notes.js';
import { LEASE_KEY } from './layout.js';

const LEASE_MS = 90_000;

/**
 * Runs `work`, unless another scheduled merger is still at it. Two would do no harm, but each would keep
 * undoing the other's effort. The lease of one that dies runs out by itself.
 */
export async function unlessBusy<T>(store: Store, work: () => Promise<T>): Promise<T | undefined> {
  const { value, version } = await readNote<{ until: number }>(store, LEASE_KEY);
  const lease = () => ({ until: Date.now() + LEASE_MS });
  if ((value?.until ?? 0) > Date.now() || !(await saveNote(store, LEASE_KEY, { value: lease(), version })))
    return undefined;
  let renewal = Promise.resolve();
  const renewing = setInterval(() => {
    renewal = store.put(LEASE_KEY, JSON.stringify(lease())).catch(() => {});
  }, LEASE_MS / 3);
  try {
    return await work();
  } finally {
    clearInterval(renewing);
    await renewal;
    await store.delete(LEASE_KEY);
  }
}
