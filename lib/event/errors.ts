/** What is wrong, and what to do about it. Neither part ever holds a row value. */
export interface Diagnosis {
  readonly problem: string;
  /** Left out where the problem already says what is needed. */
  readonly remedy?: string;
}

export function messageOf({ problem, remedy }: Diagnosis): string {
  return remedy ? `${problem}; ${remedy}` : problem;
}

/** Says where the problem is, such as `column "price"`. */
export function within(place: string, { problem, remedy }: Diagnosis): Diagnosis {
  return { problem: `${place}: ${problem}`, remedy };
}

/** An error whose message is safe to log. */
export abstract class TailraceError extends Error implements Diagnosis {
  readonly problem: string;
  readonly remedy: string | undefined;

  constructor(what: string | Diagnosis, remedy?: string, options?: ErrorOptions) {
    const diagnosis = typeof what === 'string' ? { problem: what, remedy } : what;
    super(messageOf(diagnosis), options);
    this.problem = diagnosis.problem;
    this.remedy = diagnosis.remedy;
  }
}

/** One record cannot be written, and its neighbours can. */
export class BadRecord extends TailraceError {
  override readonly name = 'BadRecord';
}

/** Nothing can be written until someone changes a mapping, a table, a grant or an input. Records are held. */
export class SetupError extends TailraceError {
  override readonly name = 'SetupError';
  /** Everything that is wrong, one for each line of the message. */
  all: readonly Diagnosis[] = [{ problem: this.problem, remedy: this.remedy }];

  /** Reports several problems at once, so that they can be mended in one go. */
  static of(all: readonly Diagnosis[]): SetupError {
    return Object.assign(new SetupError(all[0] as Diagnosis), {
      all,
      message: all.map(messageOf).join('\n'),
    });
  }
}

/** A service failed for now, and the same work may succeed later. */
export class Outage extends TailraceError {
  override readonly name = 'Outage';
}

/** Runs `work`, and says where a bad record went wrong. */
export function locate<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw located(place, error);
  }
}

export function located(place: string, error: unknown): unknown {
  return error instanceof BadRecord ? new BadRecord(within(place, error)) : error;
}

/** The result, or the error of this kind that came in its place. Any other error goes on its way. */
export function orError<T, E>(kind: new (what: string) => E, work: () => T): T | E {
  try {
    return work();
  } catch (error) {
    if (error instanceof kind) return error;
    throw error;
  }
}

export const orBadRecord = <T>(work: () => T) => orError(BadRecord, work);

/** For a catch block, where a closure for every value would cost too much. Any other error goes on its way. */
export function asBadRecord(error: unknown): BadRecord {
  if (error instanceof BadRecord) return error;
  throw error;
}

/** For work whose failure only means that the answer is not known. */
export function unlessBad<T>(work: () => T): T | undefined {
  const result = orBadRecord(work);
  return result instanceof BadRecord ? undefined : result;
}

/** Only our own errors and AWS's are known to hold no row value. Of any other, just the place is told. */
export function safeMessage(error: unknown): string {
  if (error instanceof TailraceError) return error.message;
  if (!(error instanceof Error)) return 'unexpected failure';
  if ('$metadata' in error) return `${error.name}: ${error.message}`;
  const frames = error.stack?.slice(error.stack.indexOf(error.message) + error.message.length) ?? '';
  return `unexpected ${error.name}${frames}`;
}

export function throwAny(problems: readonly Diagnosis[]): void {
  if (problems.length) throw SetupError.of(problems);
}
