import { BadRecord, orBadRecord } from '../event/errors.js';
import { memoize } from '../event/memoize.js';
import { isList, isStruct, type Struct, type Value } from '../event/value.js';
import type { Format, Operation } from '../event/wa-event.js';
import { type Decoded, Marker, unknownOperation } from './decoded.js';
import { epochTime, type Field, isTrue, namesOf, textOf } from './fields.js';
import { mysqlType } from './mysql-types.js';
import { type Delivery, orderedEvent, ordering, partOf } from './order.js';
import { optionalRowOf, RowType, rowOf, unreadableIn, without } from './rows.js';
import { tableOf } from './tables.js';

const CANAL: Format = {
  name: 'canal',
  absent: 'null',
  wholeBeforeImages: true,
  mayOmitUnchanged: true,
  conventions: { binaryText: 'latin1', jsonText: true },
};

const OPERATIONS = new Map<unknown, Operation>([
  ['INSERT', 'insert'],
  ['UPDATE', 'update'],
  ['DELETE', 'delete'],
  ['TRUNCATE', 'truncate'],
]);

/** Stands for a row that has been erased from a kept message, so that the others keep their places. */
export const ERASED_ROW = 'erased';

const MARKERS = new Map<unknown, Marker['kind']>([
  ['QUERY', 'ddl'],
  ['GTID', 'transaction'],
  ['XACOMMIT', 'transaction'],
  ['XAROLLBACK', 'transaction'],
  ['MHEARTBEAT', 'heartbeat'],
  ['TIDB_WATERMARK', 'heartbeat'],
]);

/**
 * A message holds the rows of one binlog event. Its `id` numbers a batch of messages and restarts
 * with Canal, so it neither orders changes nor tells them apart.
 */
export function decodeCanal(message: Struct, delivery: Delivery): Decoded[] {
  const op = OPERATIONS.get(message.type);
  if (!op) {
    const kind = isTrue(message.isDdl) ? 'ddl' : MARKERS.get(message.type);
    if (kind) return [new Marker(kind)];
    throw unknownOperation('Canal', 'type', OPERATIONS.keys());
  }
  if (op !== 'delete') refuseStandIn(message._tidb);
  const rowType = rowTypeOf(message.mysqlType);
  const table = tableOf(CANAL, message.database, message.table, { key: namesOf(message.pkNames), rowType });
  const rows = op === 'truncate' ? [{}] : message.data;
  if (!isList(rows) || rows.length === 0) {
    throw new BadRecord('the Canal message has no rows in "data"', 'set canal.mq.flatMessage=true');
  }
  const olds = op === 'update' && isList(message.old) ? message.old : [];
  const timing = { time: epochTime(message.es, 1000), committed: true };
  const sending = { names: [message.id, message.ts] };
  const details = () => without(message, 'data', 'old', 'sql');
  const exact = (row: Struct) => rowType?.read(row) ?? row;
  return rows.map((row, index) =>
    orBadRecord(() => {
      if (row === ERASED_ROW) return new Marker('tombstone');
      const image = exact(rowOf(row, 'data'));
      const old = optionalRowOf(olds[index], 'old');
      const beforeImage = old && { ...image, ...exact(old) };
      const order = ordering(timing, partOf(delivery, index));
      return orderedEvent(order, {
        table,
        op,
        image,
        beforeImage,
        unreadable: unreadableIn(image),
        sending,
        details,
      });
    }),
  );
}

/** TiCDC may send just the key of a row that is too large for its sink. */
function refuseStandIn(extension: Field): void {
  if (!isStruct(extension) || !(isTrue(extension.onlyHandleKey) || textOf(extension.claimCheckLocation)))
    return;
  throw new BadRecord(
    'TiCDC sent the key alone, since the row was too large',
    "raise the changefeed's max-message-bytes, and write the row again or backfill it",
  );
}

const declaredBy = memoize(
  (_key, entries: [string, Value][]) =>
    new RowType(entries.map(([name, type]) => [name, mysqlType(textOf(type) ?? '')])),
);

// Every message repeats its table's types, and neighbours mostly have the same.
let latest: { types: [string, Value][]; rowType: RowType } | undefined;

function rowTypeOf(types: Field): RowType | undefined {
  if (!isStruct(types)) return undefined;
  if (latest && hasEntries(types, latest.types)) return latest.rowType;
  const entries = Object.entries(rowOf(types, 'mysqlType'));
  latest = { types: entries, rowType: declaredBy(JSON.stringify(types), entries) };
  return latest.rowType;
}

function hasEntries(struct: Struct, entries: readonly [string, Value][]): boolean {
  let count = 0;
  for (const name in struct) {
    const entry = entries[count++];
    if (entry?.[0] !== name || entry[1] !== struct[name]) return false;
  }
  return count === entries.length;
}
