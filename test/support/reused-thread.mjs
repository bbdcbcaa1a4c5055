// Like lib/testing/handler-thread.mjs, except that it can start a new instance of the handler, with new variables.
import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';
import { parentPort, workerData } from 'node:worker_threads';
import './brief-pauses.mjs';

const runBundle = compileFunction(workerData, ['module', 'require']);
const log = [];
let handler;

for (const stream of [process.stdout, process.stderr])
  stream.write = (text) => log.push(String(text).trimEnd()) > 0;

function coldStart(env) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  log.length = 0;
  const module = {};
  runBundle(module, createRequire(import.meta.url));
  handler = module.exports.handler;
}

parentPort.on('message', async ({ env, payload }) => {
  if (env) return coldStart(env);
  const deadline = Date.now() + 300_000;
  const context = { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() };
  const outcome = await handler(JSON.parse(payload), context).then(
    (response) => ({ response }),
    (error) => ({ error: String(error) }),
  );
  parentPort.postMessage({ ...outcome, log: log.splice(0) });
});
