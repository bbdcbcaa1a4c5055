import { decodeRecord, type StreamRecord } from '../decode/record.js';
import { BadRecord, located } from '../event/errors.js';
import { WAEvent } from '../event/wa-event.js';
import { readRecords } from '../sources/event-file.js';

/** The changes in files of Lambda events or CDC messages. A record that cannot be read throws. */
export function readEvents(paths: string | readonly string[]): AsyncIterable<WAEvent> {
  return {
    async *[Symbol.asyncIterator]() {
      let count = 0;
      for await (const record of readRecords(paths)) yield* eventsOf(record, `record ${++count}`);
    },
  };
}

export function eventsOf(record: StreamRecord, place = 'a record'): WAEvent[] {
  const decoded = decodeRecord(record);
  const bad = decoded.find((each) => each instanceof BadRecord);
  if (bad) throw located(('eventID' in record && record.eventID) || place, bad);
  return decoded.filter((each) => each instanceof WAEvent);
}
