import { weaknessesOf } from '../../decode/weaknesses.js';
import { groupBy } from '../../event/collections.js';
import { messageOf, within } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import { byTable, countReasons, type Sample } from '../sample.js';
import type { Findings } from './finding.js';

const TURN_ON = 'turn the stream on with the view type NEW_AND_OLD_IMAGES';
const CHANGE_VIEW = 'turn the stream off, then on with the view type NEW_AND_OLD_IMAGES, and backfill';

export async function checkStream(findings: Findings, name: string): Promise<void> {
  const { describeInFirstEra, streamsToKinesis } = await import('../../sources/dynamodb/table.js');
  const { viewType } = await describeInFirstEra(name);
  const subject = `source ${name}`;
  if (viewType === 'NEW_AND_OLD_IMAGES' || (await streamsToKinesis(name))) return;
  if (!viewType) return findings.add('error', subject, 'the table has no stream', TURN_ON);
  const hasNew = viewType === 'NEW_IMAGE';
  const lack = hasNew
    ? 'old images, which previous values and keys made from other attributes need'
    : 'new images';
  const problem = `its stream is ${viewType}, which has no ${lack}`;
  findings.add(hasNew ? 'warning' : 'error', subject, problem, CHANGE_VIEW);
}

/** What the sample shows of the producer's settings. */
export function checkProducer(findings: Findings, { events, undecodable, cutShort }: Sample): void {
  const weaknesses = byTable(events).flatMap(({ table, events: own }) => {
    const distinct = new Map(own.flatMap(weaknessesOf).map((each) => [each.problem, each]));
    return Array.from(distinct.values(), (weakness) => ({ ...weakness, table: qualifiedName(table) }));
  });
  // One setting weakens every table that the producer sends.
  for (const same of groupBy(weaknesses, messageOf).values()) {
    const others = same.length > 1 ? ` and ${same.length - 1} more` : '';
    findings.addAll('warning', `source ${same[0]?.table}${others}`, same);
  }
  for (const { reason, records } of countReasons(undecodable.map((reason) => ({ reason }))))
    findings.addAll('warning', 'sample', [within(`${records} of the records cannot be read`, reason)]);
  for (const input of cutShort)
    findings.add('note', 'sample', `only part of ${input} was read`, 'raise --limit');
}
