import { randomBytes } from 'node:crypto';
import { type Diagnosis, SetupError } from '../../event/errors.js';
import type { Rejection } from '../../mapping/map-routes.js';

/** Stands in for a mapping's hash key where no real token is needed. */
export const STAND_IN_KEY = randomBytes(32);

/** What one sink would object to, gathered without stopping at the first. */
export class SinkPreview {
  readonly rejected: Rejection[] = [];
  /** Wrong set-ups, each of which would hold the whole batch. */
  readonly problems: Diagnosis[] = [];
  readonly notes: Diagnosis[] = [];

  async noting(work: () => Promise<unknown>): Promise<void> {
    await work().catch((error) => {
      if (!(error instanceof SetupError)) throw error;
      this.problems.push(...error.all);
    });
  }
}
