import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { transformSync } from 'esbuild';
import type { LocalHandler } from '../../lib/testing/index.js';
import { bundleOf } from './handler-process.js';

/** Earlier instances stay in a thread's memory, held by their idle sockets. */
const STARTS_A_THREAD = 50;
const idle: { worker: Worker; starts: number }[] = [];
let script: string | undefined;

function newThread() {
  const bundle = bundleOf('sql-sink');
  // V8 runs a module only once, but a script as often as it is asked.
  script ??= transformSync(readFileSync(bundle, 'utf8'), {
    format: 'cjs',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(bundle)) },
  }).code;
  const options = { workerData: script, env: {}, execArgv: [] };
  const worker = new Worker(new URL('reused-thread.mjs', import.meta.url), options);
  worker.unref();
  return { worker, starts: 0 };
}

/**
 * `startHandler('sql-sink', env)` in a tenth of the time. The bundle is run anew, so the handler is
 * as cold as in a new thread, but V8 has compiled it already.
 */
export function startSqlHandler(env: Record<string, string>): LocalHandler {
  const thread = idle.pop() ?? newThread();
  const { worker } = thread;
  thread.starts++;
  worker.postMessage({ env });
  let turn: Promise<any> = Promise.resolve();
  let unanswered = 0;
  const crashed = (error) => {
    thread.starts = STARTS_A_THREAD;
    turn = Promise.reject(error);
    turn.catch(() => {});
  };
  worker.on('error', crashed);
  return {
    invoke(event) {
      unanswered++;
      turn = turn.then(async () => {
        worker.postMessage({ payload: JSON.stringify(event) });
        const [invocation] = await once(worker, 'message');
        unanswered--;
        return invocation;
      });
      return turn;
    },
    async close() {
      if (unanswered || thread.starts >= STARTS_A_THREAD) return void (await worker.terminate());
      worker.off('error', crashed);
      idle.push(thread);
    },
  };
}
