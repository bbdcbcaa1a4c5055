import { DatabaseFailure } from '../../sinks/sql/database.js';
import { explain, meaningOf } from '../../sinks/sql/failure.js';

export interface Finding {
  /** An error stops writes or makes them wrong. A warning may. A note is something that was not checked. */
  readonly level: 'error' | 'warning' | 'note';
  readonly subject: string;
  readonly problem: string;
  readonly fix: string;
}

/** Our messages give the cause, a semicolon, and the remedy. */
export function finding(level: Finding['level'], subject: string, message: string): Finding {
  const [problem = '', ...fix] = message.replace(`${subject}: `, '').split('; ');
  return { level, subject, problem, fix: fix.join('; ') };
}

/** Runs one check. If it fails, that is a finding too, and the other checks go on. */
export async function checking(subject: string, check: () => Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await check();
  } catch (error) {
    // What may pass is left for the caller to try again.
    if (error instanceof DatabaseFailure && meaningOf(error) !== 'setup') throw error;
    const message = error instanceof DatabaseFailure ? explain(error) : (error as Error).message;
    return message.split('\n').map((line) => {
      const found = finding('error', subject, line);
      return {
        ...found,
        fix: found.fix || 'check the address, the credentials and the settings given for it',
      };
    });
  }
}
