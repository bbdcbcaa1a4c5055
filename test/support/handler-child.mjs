// Hosts a handler in a process of its own, as Lambda does. Times are from the event's text to the answer.
import { pathToFileURL } from 'node:url';

const { handler } = await import(pathToFileURL(process.argv[2]).href);

process.on('message', async (text) => {
  const received = performance.now();
  const context = { getRemainingTimeInMillis: () => 300_000 - (performance.now() - received) };
  const response = await handler(JSON.parse(text), context);
  const now = performance.now();
  process.send({
    response,
    ms: now - received,
    sinceLaunchMs: now,
    peakMb: process.resourceUsage().maxRSS / 1024,
  });
});
process.on('disconnect', () => process.exit());
