import { fork } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { type LocalHandler, startHandler } from '../../lib/testing/handler.js';
import { LAMBDA_HEAP, NODE_24, requireEngine } from './engines.js';

export const bundleOf = (name: string) =>
  resolve(import.meta.dirname, `../../dist/functions/${name}/index.mjs`);

export interface Answer {
  response?: { batchItemFailures: { itemIdentifier: string }[] };
  error?: string;
  log: string[];
  ms: number;
  cpuMs: number;
  sinceLaunchMs: number;
  peakMb: number;
}

/** Runs a bundle as it is deployed: on Node 24, with Lambda's heap unless `execArgv` says otherwise. */
export function forkHandler(bundle: string, env: Record<string, string>, execArgv: string[] = []) {
  const child = fork(resolve(import.meta.dirname, 'handler-child.mjs'), [bundle], {
    env,
    execPath: requireEngine(NODE_24),
    execArgv: [...LAMBDA_HEAP, ...execArgv],
    serialization: 'advanced',
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  let log = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.on('data', (text) => {
      log = (log + text).slice(-4000);
    });
  }
  const exited = once(child, 'exit').then(() => undefined);
  return {
    /** Undefined if the process died first. */
    invoke(eventText: string): Promise<Answer | undefined> {
      child.send(eventText, () => {});
      return Promise.race([exited, once(child, 'message').then(([answer]) => answer)]);
    },
    recentLog: () => log,
    kill: () => child.kill('SIGKILL') && exited,
    stop() {
      if (child.connected) child.disconnect();
      return exited;
    },
  };
}

/** Spares each of the tests' many cold starts the compiling of its bundle. */
export const COMPILE_CACHE = { NODE_COMPILE_CACHE: join(tmpdir(), 'node-compile-cache') };

/** `startHandler`, except that the server suites run the bundle as it is deployed. */
export const hostHandler: typeof startHandler = (name, env) =>
  process.env.TAILRACE_TEST_AS_LAMBDA
    ? asLocalHandler(forkHandler(bundleOf(name), { ...COMPILE_CACHE, ...env }))
    : startHandler(name, env);

function asLocalHandler(child: ReturnType<typeof forkHandler>): LocalHandler {
  let turn: Promise<unknown> = Promise.resolve();
  return {
    invoke(event) {
      const invocation = turn.then(async () => {
        const answer = await child.invoke(JSON.stringify(event));
        if (!answer) throw new Error(`the handler has stopped\n${child.recentLog()}`);
        return answer;
      });
      turn = invocation.catch(() => {});
      return invocation;
    },
    close: async () => void (await child.kill()),
  };
}
