import { AsyncLocalStorage } from 'node:async_hooks';

/** Once this signal is raised, the work that runs under it gives up its Data API calls and makes no more. */
export const cutoff = new AsyncLocalStorage<AbortSignal>();
