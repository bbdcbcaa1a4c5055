import { unlessBad } from '../event/errors.js';
import { parseJson, toJson } from '../event/json.js';
import type { Reader } from '../event/schema.js';
import { Json, type Struct } from '../event/value.js';
import type { Format, Operation, WAEvent } from '../event/wa-event.js';
import { Marker, unknownOperation } from './decoded.js';
import { maxwellDefinition } from './definitions.js';
import { digitsOf, epochTime, namesOf, textOf } from './fields.js';
import { binlogPosition, numbers } from './log-position.js';
import { type Delivery, orderedEvent, ordering } from './order.js';
import { optionalRowOf, rowOf, unreadableIn, without } from './rows.js';
import { tableOf } from './tables.js';

const MAXWELL: Format = {
  name: 'maxwell',
  absent: 'null',
  wholeBeforeImages: true,
  mayOmitUnchanged: true,
  conventions: {
    binaryText: 'base64',
    jsonText: true,
    readerFor: ({ kind }) => (kind === 'json' ? readJson : undefined),
  },
};

/** MySQL's JSON comes as itself, so text that is no document was a JSON string. MariaDB's comes as text. */
const readJson: Reader = (value) =>
  typeof value === 'string' && !/^\s*[[{]/.test(value) && unlessBad(() => parseJson(value)) === undefined
    ? new Json(toJson(value))
    : value;

const OPERATIONS = new Map<unknown, Operation>([
  ['insert', 'insert'],
  ['update', 'update'],
  ['delete', 'delete'],
  ['bootstrap-insert', 'snapshot'],
]);

/** A transaction's last row has `commit` in place of `xoffset`. */
const LAST_ROW = 9_999_999_999;

export function decodeMaxwell(message: Struct, delivery: Delivery): WAEvent | Marker {
  const op = OPERATIONS.get(message.type);
  if (!op) return markerOf(message);
  const image = rowOf(message.data, 'data');
  const old = op === 'update' ? optionalRowOf(message.old, 'old') : undefined;
  const load = op === 'snapshot';
  const row = digitsOf(message.xoffset) ?? (message.commit === true ? LAST_ROW : undefined);
  const xid = digitsOf(message.xid);
  // An xid is allotted when its transaction starts, so it names a change but cannot order it.
  const serial = xid && row !== undefined ? `${xid} ${row}` : undefined;
  const position = load ? undefined : logPosition(message, row);
  return orderedEvent(
    ordering({ position, time: epochTime(message.ts, 1), committed: true, load, serial }, delivery),
    {
      table: tableOf(MAXWELL, message.database, message.table, { key: namesOf(message.primary_key_columns) }),
      op,
      image,
      beforeImage: old && { ...image, ...old },
      unreadable: unreadableIn(image),
      // Only under binlog_row_image=MINIMAL does an update have no old values.
      isPartial: op === 'update' && message.old === undefined,
      sending: load || position ? undefined : { names: [xid, row], isUnique: serial !== undefined },
      details: () => without(message, 'data', 'old', 'primary_key', 'query'),
    },
  );
}

function logPosition(message: Struct, row: string | number | undefined): string | undefined {
  const [file, offset] = textOf(message.position)?.split(':') ?? [];
  const binlog = binlogPosition(file, offset, row);
  if (binlog || row === undefined) return binlog;
  // A GTID counts one server's commits; it ranks below every binlog file.
  const commit = /[:-](\d{1,20})$/.exec(textOf(message.gtid) ?? '');
  return commit ? numbers(0, commit[1], row) : undefined;
}

function markerOf(message: Struct): Marker {
  const type = String(message.type);
  if (type === 'bootstrap-start' || type === 'bootstrap-complete') return new Marker('control');
  if (type === 'heartbeat') return new Marker('heartbeat');
  if (/^(?:table|database)-(?:create|alter|drop)$|^ddl$/.test(type))
    return new Marker('ddl', maxwellDefinition(MAXWELL, message));
  throw unknownOperation('Maxwell', 'type', OPERATIONS.keys());
}
