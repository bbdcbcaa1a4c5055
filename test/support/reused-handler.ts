import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import type { LocalHandler } from '../../lib/testing/index.js';
import { bundleOf } from './handler-process.js';

/** Earlier instances stay in a thread's memory, held by their idle sockets. */
const STARTS_A_THREAD = 50;
const idle: Record<string, { worker: Worker; starts: number }[]> = {};
const scripts: Record<string, string> = {};

function newThread(name: string) {
  const bundle = bundleOf(name);
  // V8 runs a module only once, but a script as often as it is asked.
  scripts[name] ??= buildSync({
    entryPoints: [bundle],
    bundle: true,
    platform: 'node',
    format: 'cjs',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(bundle)) },
    write: false,
    logLevel: 'error',
  }).outputFiles[0].text;
  const options = { workerData: scripts[name], env: {}, execArgv: [] };
  const worker = new Worker(new URL('reused-thread.mjs', import.meta.url), options);
  worker.unref();
  return { worker, starts: 0 };
}

/**
 * `startHandler` in a tenth of the time. The bundle is run anew, so the handler is
 * as cold as in a new thread, but V8 has compiled it already.
 */
export function restartHandler(name: string, env: Record<string, string>): LocalHandler {
  idle[name] ??= [];
  const thread = idle[name].pop() ?? newThread(name);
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
      idle[name].push(thread);
    },
  };
}
