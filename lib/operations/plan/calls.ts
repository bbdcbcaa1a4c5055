import { groupBy } from '../../event/collections.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Engine } from '../../sinks/sql/database.js';
import { emptyDatabase } from '../../sinks/sql/inspect/empty-database.js';
import { writeBatch } from '../../sinks/sql/sink.js';
import type { Statement } from '../../sinks/sql/statement.js';
import type { Batch } from '../../sinks/sql/target/batch.js';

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
  all: readonly Batch[],
  events: readonly WAEvent[],
  batchSize: number,
): Promise<Calls> {
  let [bytes, billedRequests] = [0, 0];
  const database = emptyDatabase(engine, (statement) => {
    const size = CALL_BYTES + (statement ? bytesOf(statement) : 0);
    bytes += size;
    billedRequests += Math.ceil(size / BILLED_BYTES);
  });
  const layouts = new Map(all.flatMap((batch) => [...batch.layouts]));
  const batchOf = new Map(events.map((event, index) => [event, Math.floor(index / batchSize)]));
  const batches = groupBy(
    all.flatMap(({ units }) => units),
    ({ event }) => batchOf.get(event),
  );
  for (const units of batches.values()) {
    const targets = [...new Set(units.map(({ layout }) => layout.target))].map((target) => ({
      ...target,
      newlyFilled: [],
    }));
    await writeBatch(
      database,
      { units, layouts },
      { targets, timeouts: 0, deadline: Number.POSITIVE_INFINITY },
    );
  }
  const dollarsPerMillionChanges = (billedRequests * DOLLARS_A_REQUEST * 1e6) / Math.max(events.length, 1);
  return { batches: batches.size, calls: database.calls, bytes, billedRequests, dollarsPerMillionChanges };
}

function bytesOf({ parts, values }: Statement): number {
  return Buffer.byteLength(JSON.stringify([parts, values])) + values.length * PARAMETER_BYTES;
}
