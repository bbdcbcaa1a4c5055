import { fork } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';

export const bundleOf = (name: string) =>
  resolve(import.meta.dirname, `../../dist/functions/${name}/index.mjs`);

export interface Answer {
  response?: { batchItemFailures: { itemIdentifier: string }[] };
  ms: number;
  sinceLaunchMs: number;
  peakMb: number;
}

export function forkHandler(bundle: string, env: Record<string, string>, execArgv: string[] = []) {
  const child = fork(resolve(import.meta.dirname, 'handler-child.mjs'), [bundle], {
    env,
    execArgv,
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
