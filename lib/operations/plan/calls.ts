import { groupBy } from '../../event/collections.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Engine } from '../../sinks/sql/database.js';
import type { Statement } from '../../sinks/sql/statement.js';
import { asRecorded, type Target } from '../../sinks/sql/table.js';
import type { SqlBatch } from '../../sinks/sql/target/batch.js';
import { emptyDatabase } from '../../sinks/sql/transports/driver.js';
import { writeChanges } from '../../sinks/sql/write/write.js';

/** The Data API's list price in us-east-1. A request is billed for each 32 KB. */
const DOLLARS_A_REQUEST = 0.35e-6;
const BILLED_BYTES = 32 * 1024;
/** Roughly: the ARNs and the JSON around a call, and around each parameter. */
const [CALL_BYTES, PARAMETER_BYTES] = [300, 45];

export type Calls = Awaited<ReturnType<typeof planCalls>>;

/** Counts the calls that a warm handler makes for batches of `size` events, when the database refuses nothing. */
export async function planCalls(engine: Engine, all: SqlBatch[], events: readonly WAEvent[], size: number) {
  let [bytes, billedRequests] = [0, 0];
  const database = emptyDatabase(engine, (statement) => {
    const sent = CALL_BYTES + (statement ? bytesOf(statement) : 0);
    bytes += sent;
    billedRequests += Math.ceil(sent / BILLED_BYTES);
  });
  const batchOf = new Map(events.map((event, index) => [event, Math.floor(index / size)]));
  const allChanges = all.flatMap(({ changes }) => changes);
  const batches = groupBy(allChanges, ({ event }) => batchOf.get(event));
  const known = new Map(all.flatMap(({ targets }) => [...targets]));
  for (const changes of batches.values()) {
    const tags = new Set(changes.map(({ layout }) => layout.target.tag));
    const targets = Array.from(tags, (tag) => asRecorded(known.get(tag) as Target));
    await writeChanges(database, changes, { targets });
  }
  const dollarsPerMillionChanges = (billedRequests * DOLLARS_A_REQUEST * 1e6) / Math.max(events.length, 1);
  return { batches: batches.size, calls: database.calls, bytes, billedRequests, dollarsPerMillionChanges };
}

function bytesOf({ parts, values }: Statement): number {
  return Buffer.byteLength(JSON.stringify([parts, values])) + values.length * PARAMETER_BYTES;
}
