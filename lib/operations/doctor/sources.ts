import { weaknessesOf } from '../../decode/weaknesses.js';
import { groupBy } from '../../event/collections.js';
import { messageOf } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import { countReasons } from '../plan/reasons.js';
import { byTable, type Sample } from '../sample.js';
import { type Finding, finding } from './finding.js';

const TURN_ON = 'turn the stream on with the view type NEW_AND_OLD_IMAGES';
const CHANGE_VIEW = 'turn the stream off, then on with the view type NEW_AND_OLD_IMAGES, and backfill';

export async function checkStream(name: string): Promise<Finding[]> {
  const { describeInFirstEra, streamsToKinesis } = await import('../../sources/dynamodb/table.js');
  const { viewType } = await describeInFirstEra(name);
  const subject = `source ${name}`;
  if (viewType === 'NEW_AND_OLD_IMAGES' || (await streamsToKinesis(name))) return [];
  if (!viewType) return [finding('error', subject, `the table has no stream; ${TURN_ON}`)];
  if (viewType !== 'NEW_IMAGE') {
    return [finding('error', subject, `its stream is ${viewType}, which has no new images; ${CHANGE_VIEW}`)];
  }
  const lack = 'has no old images, which previous values and keys made from other attributes need';
  return [finding('warning', subject, `its stream is NEW_IMAGE, which ${lack}; ${CHANGE_VIEW}`)];
}

/** What the sample shows of the producer's settings. */
export function checkProducer({ events, undecodable, cutShort }: Sample): Finding[] {
  const weaknesses = byTable(events).flatMap(({ table, events: own }) =>
    [...new Set(own.flatMap(weaknessesOf).map(messageOf))].map((weakness) => ({
      weakness,
      table: qualifiedName(table),
    })),
  );
  return [
    // One setting weakens every table that the producer sends.
    ...Array.from(
      groupBy(weaknesses, ({ weakness }) => weakness),
      ([weakness, [first, ...others]]) =>
        finding(
          'warning',
          `source ${first?.table}${others.length ? ` and ${others.length} more` : ''}`,
          weakness,
        ),
    ),
    ...countReasons(undecodable.map((reason) => ({ reason }))).map(({ reason, records }) =>
      finding('warning', 'sample', `${records} of the records cannot be read: ${reason}`),
    ),
    ...cutShort.map((input) => finding('note', 'sample', `only part of ${input} was read; raise --limit`)),
  ];
}
