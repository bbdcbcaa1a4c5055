import { groupBy } from '../../event/collections.js';
import { type Diagnosis, SetupError, TailraceError, within } from '../../event/errors.js';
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

export const subjectOf = ({ name }: Mapping) => `mapping "${name}"`;

const LEVELS = ['error', 'warning', 'note'];
const ANY_REMEDY = 'check the address, the credentials and the settings given for it';

/** What the checks have found so far. */
export class Findings {
  readonly #all: Finding[] = [];

  add(level: Finding['level'], subject: string, problem: string, fix = ''): void {
    // Whichever check meets a mapping's problem, it is the mapping's.
    const about = /^mapping "[^"]+"(?=: )/.exec(problem)?.[0] ?? subject;
    this.#all.push({ level, subject: about, problem: problem.replace(`${about}: `, ''), fix });
  }

  addAll(level: Finding['level'], subject: string, all: readonly Diagnosis[]): void {
    for (const { problem, remedy } of all) this.add(level, subject, problem, remedy);
  }

  /** Runs one check. If it fails, the failure takes the place of what it found, and the other checks go on. */
  async check<T>(subject: string, work: () => Promise<T>): Promise<T | undefined> {
    const countBefore = this.#all.length;
    try {
      return await work();
    } catch (error) {
      // What may pass is left for the caller to try again.
      if (error instanceof DatabaseFailure && meaningOf(error) !== 'setup') throw error;
      this.#all.length = countBefore;
      for (const each of diagnosesOf(error as Error))
        this.add('error', subject, each.problem, each.remedy ?? ANY_REMEDY);
      return undefined;
    }
  }

  /** Each problem once, with all that it is about, and the errors first. */
  sorted(): Finding[] {
    const errors = this.#all.filter(({ level }) => level === 'error');
    const repeatsError = ({ level, problem }: Finding) =>
      level !== 'error' && errors.some((error) => problem.endsWith(error.problem));
    const alike = groupBy(
      this.#all.filter((each) => !repeatsError(each)),
      ({ level, problem, fix }) => JSON.stringify([level, problem, fix]),
    );
    return Array.from(alike.values(), (same) => ({
      ...(same[0] as Finding),
      subject: [...new Set(same.map(({ subject }) => subject))].join(', '),
    })).sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  }
}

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
