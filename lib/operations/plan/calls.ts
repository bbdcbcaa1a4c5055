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

export interface Calls {
  readonly batches: number;
  readonly calls: number;
  readonly bytes: number;
  readonly billedRequests: number;
  readonly dollarsPerMillionChanges: number;
}

/** Counts the calls that a warm handler's own write path makes, when the database refuses nothing. */
export async function planCalls(
  engine: Engine,
  all: readonly SqlBatch[],
  events: readonly WAEvent[],
  batchSize: number,
): Promise<Calls> {
  let [bytes, billedRequests] = [0, 0];
  const database = emptyDatabase(engine, (statement) => {
    const size = CALL_BYTES + (statement ? bytesOf(statement) : 0);
    bytes += size;
    billedRequests += Math.ceil(size / BILLED_BYTES);
  });
  const batchOf = new Map(events.map((event, index) => [event, Math.floor(index / batchSize)]));
  const batches = groupBy(
    all.flatMap(({ changes }) => changes),
    ({ event }) => batchOf.get(event),
  );
  const known = new Map(all.flatMap(({ targets }) => [...targets]));
  for (const changes of batches.values()) {
    const tags = new Set(changes.map(({ layout }) => layout.target.tag));
    await writeChanges(database, changes, {
      targets: Array.from(tags, (tag) => asRecorded(known.get(tag) as Target)),
    });
  }
  const dollarsPerMillionChanges = (billedRequests * DOLLARS_A_REQUEST * 1e6) / Math.max(events.length, 1);
  return { batches: batches.size, calls: database.calls, bytes, billedRequests, dollarsPerMillionChanges };
}

function bytesOf({ parts, values }: Statement): number {
  return Buffer.byteLength(JSON.stringify([parts, values])) + values.length * PARAMETER_BYTES;
}
