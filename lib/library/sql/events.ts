import { ordering } from '../../decode/order.js';
import { sortable } from '../../event/position.js';
import type { Schema } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import type { Format, SourceTable } from '../../event/wa-event.js';
import { FILE_CONVENTIONS } from '../../files/text.js';
import type { Database, Engine } from '../../sinks/sql/database.js';
import { retrying } from '../../sinks/sql/failure.js';
import { raw } from '../../sinks/sql/statement.js';

export const LIBRARY_FORMAT: Format = {
  name: 'library',
  absent: 'null',
  wholeBeforeImages: true,
  conventions: FILE_CONVENTIONS,
};

/** Describes the library's rows as a source of events. */
export function sourceTable(name: string, { columns, key }: Schema): SourceTable {
  return {
    format: LIBRARY_FORMAT,
    name,
    key,
    types: new Map(columns.map((column) => [column.name, column.type])),
  };
}

/** Gives an event's place and time. Each call's is later than the last's. */
export type Clock = () => { offset: string; time: Temporal };

const NOW_IN_MICROSECONDS: Record<Engine, string> = {
  postgres: 'SELECT CAST(CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS bigint) AS text)',
  mysql: `SELECT CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS CHAR)`,
};

/**
 * Counts on from the database's own time, so that positions keep rising when a program is started
 * again, even on a machine whose clock is behind.
 */
export async function clockOf(database: Database): Promise<Clock> {
  const [[now] = []] = await retrying(() => database.query(raw(NOW_IN_MICROSECONDS[database.engine])));
  const started = performance.now();
  let count = 0;
  return () => {
    const micros = Number(now) + Math.floor((performance.now() - started) * 1000);
    const time = new Temporal('timestamp', Math.floor(micros / 1e6), (micros % 1e6) * 1000);
    return { offset: ordering({ time }, { order: sortable(count++) }).offset, time };
  };
}
