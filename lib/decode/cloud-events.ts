import { BadRecord } from '../event/errors.js';
import { isStruct, type Struct, setField, type Value } from '../event/value.js';
import type { Field } from './fields.js';

const PREFIX = 'iodebezium';

/** An attribute's name may have no underscore, so these fields of Debezium's `source` lose theirs. */
const SOURCE_FIELDS = new Map(
  [
    ...['ts_ms', 'ts_us', 'ts_ns', 'commit_ts_ms', 'server_id', 'txId', 'commit_lsn', 'change_lsn'],
    ...['event_serial_no', 'commit_scn', 'start_scn', 'rs_id', 'lcr_position', 'user_name', 'redo_thread'],
  ].map((name) => [name.replaceAll('_', '').toLowerCase(), name]),
);

export function isCloudEvent(message: Struct): boolean {
  return typeof message.specversion === 'string' && 'type' in message && 'source' in message;
}

/** The message that a CloudEvent carries. Debezium moves all but its images into the event's attributes. */
export function messageIn(event: Struct, data: Field): Field {
  if (!isStruct(data) || 'op' in data) return data;
  const op = event[`${PREFIX}op`];
  if (op === undefined) {
    if (typeof event.type !== 'string' || !event.type.startsWith('io.debezium.')) return data;
    throw new BadRecord(
      'the CloudEvent names neither its operation nor its table',
      "set the converter's extension.attributes.enable=true",
    );
  }
  const source: Record<string, Value> = {};
  for (const [attribute, value] of Object.entries(event)) {
    const name = attribute.slice(PREFIX.length).toLowerCase();
    if (attribute.startsWith(PREFIX) && name !== 'op')
      setField(source, SOURCE_FIELDS.get(name) ?? name, value);
  }
  return { ...data, op, source, transaction: { total_order: source.txtotalorder ?? null } };
}
