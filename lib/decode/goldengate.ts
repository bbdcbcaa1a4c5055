import { BadRecord } from '../event/errors.js';
import { field, type Struct, setField } from '../event/value.js';
import { type Format, type Operation, WAEvent } from '../event/wa-event.js';
import { unknownOperation } from './decoded.js';
import { digitsOf, isoTime, namesOf } from './fields.js';
import { numbers } from './log-position.js';
import { type Delivery, ordering } from './order.js';
import { optionalRowOf, rowOf, without } from './rows.js';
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

export function decodeGoldenGate(message: Struct, delivery: Delivery): WAEvent {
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
  // An update may name its row in the before image alone.
  for (const name of key ?? []) {
    const old = beforeImage && field(beforeImage, name);
    if (old !== undefined && !Object.hasOwn(image, name)) setField(image, name, old);
  }
  const trail = digitsOf(message.pos);
  const position = trail && /[1-9]/.test(trail) ? numbers(trail) : undefined;
  return new WAEvent({
    table: tableOf(GOLDENGATE, ...splitName(message.table), { key }),
    op,
    image,
    beforeImage,
    ...ordering({ position, time: isoTime(message.op_ts), committed: true }, delivery),
    details: () => without(message, 'before', 'after'),
  });
}
