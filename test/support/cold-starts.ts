import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { transformSync } from 'esbuild';
import type { Invocation } from '../../lib/testing/index.js';
import { bundleOf } from './handler-process.js';

/** Earlier instances stay in a thread's memory, held by their idle sockets. */
const STARTS_A_THREAD = 50;

/** One instance at a time of a built handler. A cold start runs the bundle anew, without compiling it again. */
export function restartable(name: 'sql-sink' | 'parquet-sink') {
  let script: string | undefined;
  let worker: Worker | undefined;
  let starts = 0;
  let isBusy = false;
  return {
    start(env: Record<string, string>) {
      script ??= transformSync(readFileSync(bundleOf(name), 'utf8'), {
        format: 'cjs',
        supported: { 'dynamic-import': false },
        define: { 'import.meta.url': JSON.stringify(pathToFileURL(bundleOf(name))) },
      }).code;
      if (starts++ % STARTS_A_THREAD === 0 || isBusy) {
        worker?.terminate();
        const options = { workerData: script, env: {}, execArgv: [] };
        worker = new Worker(new URL('reused-thread.mjs', import.meta.url), options);
        worker.unref();
        isBusy = false;
      }
      worker?.postMessage({ env });
    },
    async invoke(event: object): Promise<Invocation> {
      isBusy = true;
      worker?.postMessage({ payload: JSON.stringify(event) });
      const [invocation] = await once(worker as Worker, 'message');
      isBusy = false;
      return invocation;
    },
  };
}
