import { bytesIn } from '../event/bytes.js';
import { BadRecord } from '../event/errors.js';
import { isList, isStruct, type Struct, type Value } from '../event/value.js';
import type { Format, Operation, WAEvent } from '../event/wa-event.js';
import { Marker, unknownOperation } from './decoded.js';
import { digitsOf, epochTime, type Field, isoTime, isTrue, namesOf, textOf } from './fields.js';
import { binlogPosition, hexNumber, numbers, postgresLsn } from './log-position.js';
import { type Delivery, orderedEvent, ordering } from './order.js';
import { blanksIn, optionalRowOf, rowOf, unreadableIn } from './rows.js';
import { splitName, tableOf } from './tables.js';

const STRIIM: Format = { name: 'striim', absent: 'unchanged', conventions: { jsonText: true } };

const OPERATIONS = new Map<unknown, Operation>([
  ['SELECT', 'snapshot'],
  ['INSERT', 'insert'],
  ['UPDATE', 'update'],
  ['PK_UPDATE', 'update'],
  ['DELETE', 'delete'],
  ['TRUNCATE', 'truncate'],
]);

export function decodeStriim(message: Struct, metadata: Struct, delivery: Delivery): WAEvent | Marker {
  const name = textOf(metadata.OperationName)?.toUpperCase() ?? '';
  const op = OPERATIONS.get(name);
  if (!op) return markerOf(name, metadata);
  const columns = namesOf(message.columns);
  const inData = op === 'update' ? presenceOf(message.data, message.dataPresenceBitMap) : undefined;
  const image = op === 'truncate' ? {} : rowOf(named(message.data, columns, inData), 'data');
  const beforeImage =
    op === 'update' ? optionalRowOf(named(message.before, columns, isNotNull), 'before') : undefined;
  if (op === 'update' && !beforeImage && (name === 'PK_UPDATE' || isTrue(metadata.PK_UPDATE))) {
    throw new BadRecord(
      'the key changed and "before" does not give the old one',
      'log key columns at the source',
    );
  }
  const load = op === 'snapshot';
  const position = load ? undefined : logPosition(metadata);
  const positional = (isList(message.data) && !columns) || undefined;
  const time = isoTime(metadata.TimeStamp) ?? epochTime(metadata.TimeStamp, 1000);
  return orderedEvent(ordering({ position, time, committed: true, load }, delivery), {
    table: tableOf(STRIIM, ...splitName(metadata.TableName), { positional }),
    op,
    image,
    beforeImage,
    unreadable: unreadableIn(image),
    blanks: op === 'update' && isList(message.data) && !inData ? blanksIn(image, beforeImage) : undefined,
    sending: load || position ? undefined : { names: [metadata.TxnID] },
    details: () => (isStruct(message.userdata) ? { ...message.userdata, ...metadata } : metadata),
  });
}

type Presence = (value: Value, place: number) => boolean;

/** In `before`, a null marks a column that is not present. */
const isNotNull: Presence = (value) => value !== null;

/** Reads an array's bitmap, which uses seven bits of each byte. Undefined unless it has a bit for every value. */
function presenceOf(values: Field, bitmap: Field): Presence | undefined {
  const bytes = typeof bitmap === 'string' ? bytesIn(bitmap, 'base64') : undefined;
  if (!bytes || !isList(values)) return undefined;
  const isPresent: Presence = (_, place) => (((bytes[Math.floor(place / 7)] ?? 0) >> (place % 7)) & 1) === 1;
  return values.every((value, place) => value === null || isPresent(value, place)) ? isPresent : undefined;
}

/** Names the values of an array that are present. */
function named(
  values: Field,
  columns: readonly string[] | undefined,
  isPresent: Presence = () => true,
): Field {
  if (!isList(values)) return values;
  if (columns && values.length > columns.length) {
    throw new BadRecord('the row has more values than "columns" has names', 'list every column');
  }
  const entries = values.map((value, index) => [columns?.[index] ?? index, value] as const);
  return Object.fromEntries(entries.filter(([, value], place) => isPresent(value, place)));
}

function logPosition(metadata: Struct): string | undefined {
  const lsn = postgresLsn(metadata.LSN) ?? digitsOf(metadata.LSN);
  if (lsn !== undefined) return numbers(lsn, metadata.Sequence);
  // Row locks make the SCN order one row's changes; a commit's SCN comes only with some settings.
  if (digitsOf(metadata.SCN)) return numbers(metadata.SCN, metadata.RbaSqn, metadata.RbaBlk);
  const sqlServer = hexNumber(metadata.SEQUENCE);
  if (sqlServer !== undefined) return numbers(sqlServer);
  return binlogPosition(metadata.BinlogFile, metadata.BinlogPosition, 0);
}

const DDL = /^(?:DDL|CREATE|ALTER|DROP|RENAME|GRANT|REVOKE|COMMENT|ANALYZE)/;

function markerOf(name: string, metadata: Struct): Marker {
  if (/^(?:BEGIN|START|COMMIT|ROLLBACK)$/.test(name)) return new Marker('transaction');
  if (name === 'STOP') return new Marker('control');
  if (metadata.OperationType === 'DDL' || DDL.test(name)) return new Marker('ddl');
  throw unknownOperation('Striim', 'OperationName', OPERATIONS.keys());
}
