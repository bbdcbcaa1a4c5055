import { once } from 'node:events';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';

const manifest = pathToFileURL(createRequire(import.meta.url).resolve('tailrace/package.json'));

export interface Invocation {
  /** What the handler returned. */
  readonly response?: { readonly batchItemFailures?: readonly { readonly itemIdentifier: string }[] };
  /** What it threw instead. */
  readonly error?: string;
  /** The lines that it logged, metrics included. */
  readonly log: readonly string[];
}

export interface LocalHandler {
  /** Invocations take turns, as they do in one Lambda instance. */
  invoke(event: object): Promise<Invocation>;
  close(): Promise<void>;
}

/** Runs the bundle that the stack deploys, in a thread that sees only `env`. */
export function startHandler(
  name: 'sql-sink' | 'parquet-sink' | 'compact' | 'merge' | 'backfill',
  env: Readonly<Record<string, string>>,
): LocalHandler {
  const workerData = new URL(`dist/functions/${name}/index.mjs`, manifest).href;
  const thread = new Worker(new URL('handler-thread.mjs', import.meta.url), {
    workerData,
    env,
    execArgv: [],
  });
  const ended = new Promise<never>((_, reject) => {
    thread.on('error', reject).on('exit', () => reject(new Error(`the ${name} handler has stopped`)));
  });
  let turn: Promise<unknown> = Promise.resolve();
  ended.catch(() => {});

  return {
    invoke(event) {
      const answer = turn.then(() => {
        thread.postMessage(JSON.stringify(event));
        return Promise.race([
          ended,
          once(thread, 'message').then(([invocation]) => invocation as Invocation),
        ]);
      });
      turn = answer.catch(() => {});
      return answer;
    },
    close: async () => void (await thread.terminate()),
  };
}
