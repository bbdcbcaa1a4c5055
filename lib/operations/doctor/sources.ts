import { weaknessesOf } from '../../decode/weaknesses.js';
import { groupBy } from '../../event/collections.js';
import { messageOf, within } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import { byTable, countReasons, type Sample } from '../sample.js';
import type { Finding } from './finding.js';
import { findingsOf } from './finding.js';

const TURN_ON = 'turn the stream on with the view type NEW_AND_OLD_IMAGES';
const CHANGE_VIEW = 'turn the stream off, then on with the view type NEW_AND_OLD_IMAGES, and backfill';

export async function checkStream(name: string): Promise<Finding[]> {
  const { describeInFirstEra, streamsToKinesis } = await import('../../sources/dynamodb/table.js');
  const { viewType } = await describeInFirstEra(name);
  const subject = `source ${name}`;
  if (viewType === 'NEW_AND_OLD_IMAGES' || (await streamsToKinesis(name))) return [];
  if (!viewType) return findingsOf('error', subject, { problem: 'the table has no stream', remedy: TURN_ON });
  const hasNew = viewType === 'NEW_IMAGE';
  const lack = hasNew
    ? 'old images, which previous values and keys made from other attributes need'
    : 'new images';
  const problem = `its stream is ${viewType}, which has no ${lack}`;
  return findingsOf(hasNew ? 'warning' : 'error', subject, { problem, remedy: CHANGE_VIEW });
}

/** What the sample shows of the producer's settings. */
export function checkProducer({ events, undecodable, cutShort }: Sample): Finding[] {
  const weaknesses = byTable(events).flatMap(({ table, events: own }) => {
    const distinct = new Map(own.flatMap(weaknessesOf).map((each) => [each.problem, each]));
    return Array.from(distinct.values(), (weakness) => ({ weakness, table: qualifiedName(table) }));
  });
  return [
    // One setting weakens every table that the producer sends.
    ...[...groupBy(weaknesses, ({ weakness }) => messageOf(weakness)).values()].flatMap(
      ([first, ...others]) =>
        findingsOf(
          'warning',
          `source ${first?.table}${others.length ? ` and ${others.length} more` : ''}`,
          first?.weakness,
        ),
    ),
    ...countReasons(undecodable.map((reason) => ({ reason }))).flatMap(({ reason, records }) =>
      findingsOf('warning', 'sample', within(`${records} of the records cannot be read`, reason)),
    ),
    ...findingsOf(
      'note',
      'sample',
      ...cutShort.map((input) => ({ problem: `only part of ${input} was read`, remedy: 'raise --limit' })),
    ),
  ];
}
