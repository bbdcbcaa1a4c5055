import { IMPRINT_LENGTH, PARTS, TRAIL_LENGTH, UNKNOWN } from '../../../event/imprint.js';
import { TRAIL_SIGN } from './packing.js';

const FULL = TRAIL_SIGN.length + TRAIL_LENGTH;

/**
 * SQL over two `notes` columns that hold trails or nothing. `isLater` is SQL for whether the claim has the later
 * clock, or false if that shows nothing, since the claim's own changes may be out of order.
 */
export function trailVerdicts(held: string, mine: string, isRedelivered: string, isLater: string | false) {
  const newest = (trail: string, start: number, length: number) =>
    `SUBSTR(${trail}, ${TRAIL_SIGN.length + start + 1}, ${length})`;
  const isNews = (text: string) => `POSITION(${text} IN ${held}) = 0`;
  const isSame = `${isRedelivered} OR POSITION(${mine} IN ${held}) = 1`;
  const [start, left] = [`RIGHT(${mine}, ${PARTS.old[1]})`, newest(held, ...PARTS.new)];
  const leadsOn = [
    isNews(newest(mine, ...PARTS.new)),
    ...(isLater
      ? [
          isLater,
          `${start} IN (${left}, '${UNKNOWN}')`,
          `${left} = '${UNKNOWN}'`,
          `LENGTH(${mine}) = ${FULL}`,
        ]
      : []),
  ];
  return {
    /** True only where `latenessOf` could find nothing against the claim's newest change. */
    isInTime: `(${held} IS NULL OR ${mine} IS NULL OR (${isNews(newest(mine, 0, IMPRINT_LENGTH))} AND (${leadsOn.join(' OR ')})) OR ${isSame})`,
    /** The trail after a win. */
    joined: `CASE WHEN ${held} IS NULL OR ${mine} IS NULL THEN ${mine} WHEN ${isSame} THEN ${held}
      ELSE LEFT(CONCAT(${mine}, SUBSTR(${held}, ${TRAIL_SIGN.length + 1})), ${FULL}) END`,
  };
}
