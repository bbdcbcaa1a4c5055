import { type Mark, movedToEra } from '../../event/order.js';
import { positionOf } from '../../event/position.js';
import type { LakeTable } from './table.js';

/*
 * Changes of a new log can be written before anyone has set `restartedAt`, and so in the old era.
 * Files are never rewritten for that. Whatever reads a position moves it to the era of its time.
 */

/** When the source's positions restarted, in epoch milliseconds. */
export function restartsIn({ restarts = [] }: LakeTable, source: string): number[] {
  return restarts.flatMap((each) => (each.source === source ? each.at : []));
}

/** The same object when nothing is new. */
export function withRestarts(table: LakeTable, source: string, restarts: readonly number[]): LakeTable {
  const known = restartsIn(table, source);
  const added = [...new Set(restarts)].filter((at) => !known.includes(at)).map((at) => ({ source, at }));
  if (added.length === 0) return table;
  return { ...table, restarts: [...(table.restarts ?? []), ...added].sort((a, b) => a.at - b.at) };
}

export function inEra<T extends Mark>(mark: T, restarts: readonly number[]): T {
  const era = restarts.findLast((at) => Math.floor(at / 1000) <= mark.seconds);
  return era === undefined ? mark : { ...mark, position: movedToEra(mark.position, era) };
}

/** A backfilled row that ranks just after a truncate has that truncate's place, which is in the old log. */
const FOLLOWS_TRUNCATE = "_op = 'snapshot' AND _position LIKE '%0000000g%'";
/** An era is 0, or a time of 13 digits. */
const OFFSET = "substr(_position, CASE WHEN _position LIKE '00%' THEN 3 ELSE 16 END)";

/** SQL for a row's `_position` in the era of its time, given SQL for that time in epoch microseconds. */
export function positionInEra(
  { restarts = [] }: LakeTable,
  time: string,
  quoteText: (text: string) => string,
) {
  const moves = restarts.toReversed().map(({ source, at }) => {
    const era = quoteText(positionOf(at, ''));
    return `WHEN _source_table = ${quoteText(source)} AND ${time} >= ${at * 1000} AND _position < ${era} THEN ${era} || ${OFFSET}`;
  });
  return `CASE WHEN ${FOLLOWS_TRUNCATE} THEN _position ${moves.join(' ')} ELSE _position END`;
}
