// Hosts a handler in a process of its own, as Lambda does. Times are from the event's text to the answer.
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import './brief-pauses.mjs';

// Also sent with the answer, because a pipe's output arrives at no fixed time.
const log = [];
for (const stream of [process.stdout, process.stderr]) {
  const write = stream.write.bind(stream);
  stream.write = (text, ...rest) => {
    log.push(String(text).trimEnd());
    return write(text, ...rest);
  };
}

const { handler } = await import(pathToFileURL(process.argv[2]).href);

process.on('message', async (text) => {
  const [received, cpu] = [performance.now(), process.cpuUsage()];
  const context = {
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => 300_000 - (performance.now() - received),
  };
  const outcome = await handler(JSON.parse(text), context).then(
    (response) => ({ response }),
    (error) => {
      console.error(error);
      return { error: String(error) };
    },
  );
  const [now, { user, system }] = [performance.now(), process.cpuUsage(cpu)];
  process.send({
    ...outcome,
    log: log.splice(0),
    ms: now - received,
    cpuMs: (user + system) / 1000,
    sinceLaunchMs: now,
    peakMb: process.resourceUsage().maxRSS / 1024,
  });
});
process.on('disconnect', () => process.exit());
