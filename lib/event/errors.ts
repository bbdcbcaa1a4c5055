/**
 * One record cannot be written, and its neighbours can. The message names the cause and the
 * remedy, and never holds a row value.
 */
export class BadRecord extends Error {
  override readonly name = 'BadRecord';
}

/**
 * Nothing can be written until someone changes a mapping, a table, a grant or an input. Records are
 * held, never quarantined. The message names the cause and the remedy, and never holds a row value.
 */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}

/** A service failed for now, and the same work may succeed later. The message holds no row value. */
export class Outage extends Error {
  override readonly name = 'Outage';
}

/** Runs `work`, and says where a bad record went wrong, such as `column "price"`. */
export function locate<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw located(place, error);
  }
}

export function located(place: string, error: unknown): unknown {
  return error instanceof BadRecord ? new BadRecord(`${place}: ${error.message}`) : error;
}
