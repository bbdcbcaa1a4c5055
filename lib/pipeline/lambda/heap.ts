/** Fewer records never fill the young generation, and a flag that is set early slows a cold start. */
const MANY_RECORDS = 1000;

let isTuned = false;

/**
 * V8 sees that a large batch's objects survive a collection, and starts to make them in the old generation. There
 * they keep dead batches alive, and collecting garbage takes three times as long.
 */
export async function tuneHeapFor(records: number): Promise<void> {
  if (isTuned || records < MANY_RECORDS) return;
  isTuned = true;
  (await import('node:v8')).setFlagsFromString('--no-allocation-site-pretenuring');
}
