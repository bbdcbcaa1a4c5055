import { BadRecord, Outage, SetupError } from '../event/errors.js';

/** Only our own errors and AWS's are known to hold no row value. Of any other, just the place is told. */
export function safeMessage(error: unknown): string {
  if (error instanceof SetupError || error instanceof Outage || error instanceof BadRecord)
    return error.message;
  if (!(error instanceof Error)) return 'unexpected failure';
  if ('$metadata' in error) return `${error.name}: ${error.message}`;
  const frames = error.stack?.slice(error.stack.indexOf(error.message) + error.message.length) ?? '';
  return `unexpected ${error.name}${frames}`;
}
