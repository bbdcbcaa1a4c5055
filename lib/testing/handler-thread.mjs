// Plain JavaScript, so that Node can start it from the sources as well as from the build.
import { randomUUID } from 'node:crypto';
import { parentPort, workerData } from 'node:worker_threads';

const timeoutMs = 300_000;
const log = [];

// Kept here and sent with the answer, because a thread's own output arrives at no fixed time.
for (const stream of [process.stdout, process.stderr])
  stream.write = (text) => log.push(String(text).trimEnd()) > 0;

const { handler } = await import(workerData);

parentPort.on('message', async (payload) => {
  const deadline = Date.now() + timeoutMs;
  const context = { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() };
  const outcome = await handler(JSON.parse(payload), context).then(
    (response) => ({ response }),
    (error) => ({ error: String(error) }),
  );
  parentPort.postMessage({ ...outcome, log: log.splice(0) });
});
