import { existsSync } from 'node:fs';
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SetupError } from '../event/errors.js';
import type { Database } from '../sinks/sql/database.js';
import { retrying } from '../sinks/sql/failure.js';
import { connect, isEmbedded } from '../sinks/sql/transports/connect.js';

/** Opens a database for work that only reads, and waits for a cluster that is resuming. */
export async function reading<T>(target: string, work: (database: Database) => Promise<T>): Promise<T> {
  if (!isEmbedded(target)) {
    const database = await connect(target);
    return retrying(() => work(database)).finally(() => database.close());
  }
  if (!existsSync(join(target, 'PG_VERSION'))) {
    throw new SetupError(
      `there is no embedded database in ${target}`,
      'check --db, or make one with tailrace run',
    );
  }
  // Merely starting the embedded database writes to its folder, and a run may be using it.
  const copy = await mkdtemp(join(tmpdir(), 'tailrace-'));
  try {
    await cp(target, copy, { recursive: true, dereference: true });
    const database = await connect(copy);
    return await retrying(() => work(database)).finally(() => database.close());
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}
