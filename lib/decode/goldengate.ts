import { BadRecord } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import { field, type Struct, setField, type Value } from '../event/value.js';
import type { Format, Operation, WAEvent } from '../event/wa-event.js';
import type { RowSchema } from './connect.js';
import { unknownOperation } from './decoded.js';
import { digitsOf, isoTime, namesOf } from './fields.js';
import { numbers } from './log-position.js';
import { type Delivery, orderedEvent, ordering } from './order.js';
import { blanksIn, optionalRowOf, RowType, rowOf, unreadableIn, without } from './rows.js';
import { splitName, tableOf } from './tables.js';

const GOLDENGATE: Format = {
  name: 'goldengate',
  clockMayRunBack: true,
  absent: 'unchanged',
  conventions: { binaryText: 'base64', jsonText: true },
};

const OPERATIONS = new Map<unknown, Operation>([
  ['I', 'insert'],
  ['U', 'update'],
  ['D', 'delete'],
  ['T', 'truncate'],
]);

/** `schema` comes from GoldenGate's Kafka Connect handler. */
export function decodeGoldenGate(message: Struct, delivery: Delivery, schema?: RowSchema): WAEvent {
  const op = OPERATIONS.get(message.op_type);
  if (!op) throw unknownOperation('GoldenGate', 'op_type', OPERATIONS.keys());
  if (op !== 'truncate' && !('before' in message || 'after' in message)) {
    throw new BadRecord(
      'the GoldenGate message has neither "before" nor "after"',
      "set the handler's format to json, not json_row",
    );
  }
  const key = namesOf(message.primary_keys);
  const part = op === 'delete' ? 'before' : 'after';
  const image = op === 'truncate' ? {} : rowOf(message[part], part);
  const beforeImage = op === 'update' ? optionalRowOf(message.before, 'before') : undefined;
  const rowType = schema?.hasImages ? schema.rowType('other') : undefined;
  const isFlagged = rowType !== undefined && takeMissing(image);
  if (rowType && beforeImage) takeMissing(rowType.read(beforeImage));
  rowType?.read(image);
  // An update may name its row in the before image alone.
  for (const name of key ?? []) {
    const old = beforeImage && field(beforeImage, name);
    if (old !== undefined && (!Object.hasOwn(image, name) || (rowType && image[name] === null)))
      setField(image, name, old);
  }
  const trail = digitsOf(message.pos);
  const position = trail && /[1-9]/.test(trail) ? numbers(trail) : undefined;
  return orderedEvent(ordering({ position, time: isoTime(message.op_ts), committed: true }, delivery), {
    table: tableOf(GOLDENGATE, ...splitName(message.table), { key, rowType: rowType && columnsOf(rowType) }),
    op,
    image,
    beforeImage,
    unreadable: unreadableIn(image),
    // A Kafka Connect struct has every field, and so gives a null for one that the trail lacks.
    blanks:
      rowType && beforeImage && !isFlagged
        ? blanksIn(image, beforeImage)?.filter((name) => name in beforeImage)
        : undefined,
    details: () => without(message, 'before', 'after'),
  });
}

/** `includeIsMissingFields` puts such a flag beside each column. */
const MISSING = '_isMissing';

const columnsOf = memoizeWeakly(
  ({ types }: RowType) =>
    new RowType(
      [...types].flatMap(([name, type]) => (name.endsWith(MISSING) ? [] : [[name, { type }] as const])),
    ),
);

/** Takes out of a freshly parsed row its flags, and the columns that they mark. False if it has none. */
function takeMissing(row: Record<string, Value>): boolean {
  const flags = Object.keys(row).filter((name) => name.endsWith(MISSING));
  for (const flag of flags) {
    if (row[flag] === true) delete row[flag.slice(0, -MISSING.length)];
    delete row[flag];
  }
  return flags.length > 0;
}
