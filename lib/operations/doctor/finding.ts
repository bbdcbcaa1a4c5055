import type { Diagnosis } from '../../event/errors.js';
import { SetupError, TailraceError, within } from '../../event/errors.js';
import type { Rejection } from '../../mapping/map-routes.js';
import type { Mapping } from '../../mapping/settings.js';
import { DatabaseFailure } from '../../sinks/sql/database.js';
import { explain, meaningOf } from '../../sinks/sql/failure.js';
import { countReasons } from '../sample.js';

export interface Finding {
  /** An error stops writes or makes them wrong. A warning may. A note is something that was not checked. */
  readonly level: 'error' | 'warning' | 'note';
  readonly subject: string;
  readonly problem: string;
  readonly fix: string;
}

export function findingsOf(
  level: Finding['level'],
  subject: string,
  ...all: (Diagnosis | false | undefined)[]
): Finding[] {
  return all.flatMap((each) =>
    each ? { level, subject, problem: each.problem.replace(`${subject}: `, ''), fix: each.remedy ?? '' } : [],
  );
}

export const subjectOf = ({ name }: Mapping) => `mapping "${name}"`;

/** Runs one check. If it fails, that is a finding too, and the other checks go on. */
export async function checking(subject: string, check: () => Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await check();
  } catch (error) {
    // What may pass is left for the caller to try again.
    if (error instanceof DatabaseFailure && meaningOf(error) !== 'setup') throw error;
    return diagnosesOf(error as Error).flatMap(({ problem, remedy = ANY_REMEDY }) =>
      findingsOf('error', subject, { problem, remedy }),
    );
  }
}

const ANY_REMEDY = 'check the address, the credentials and the settings given for it';

function diagnosesOf(error: Error): readonly Diagnosis[] {
  if (error instanceof SetupError) return error.all;
  if (error instanceof DatabaseFailure) return [explain(error)];
  return [error instanceof TailraceError ? error : { problem: error.message }];
}

export function quarantineWarnings(rejected: readonly Rejection[]): Diagnosis[] {
  return countReasons(rejected).map(({ table, reason, records }) =>
    within(`${records} of the changes to "${table}" would be quarantined`, reason),
  );
}
