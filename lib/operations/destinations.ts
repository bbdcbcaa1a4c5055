import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { SetupError } from '../event/errors.js';
import { openStore } from '../files/file.js';
import { inTemporaryFolder } from '../files/temporary.js';
import { sinksOf } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import { Runner } from '../pipeline/pipeline.js';
import { Quarantine } from '../pipeline/quarantine.js';
import { openSinks } from '../sinks/list.js';
import type { NoticeListener } from '../sinks/sink.js';
import type { Connection, Database } from '../sinks/sql/database.js';
import { retrying } from '../sinks/sql/failure.js';
import { connect, isEmbedded } from '../sinks/sql/transports/connect.js';
import { LOCAL, type Locations } from './locations.js';

/** Opens each sink that has both a location and a mapping, for as long as `work` takes. */
export async function withRunner<T>(
  { db, lake, glueDatabase, quarantine = LOCAL.quarantine }: Locations,
  mappings: readonly Mapping[],
  onNotice: NoticeListener,
  work: (runner: Runner, database?: Database) => Promise<T>,
): Promise<T> {
  const names = sinksOf(mappings);
  const database = db !== undefined && names.includes('sql') ? await connect(db) : undefined;
  try {
    const places = { database, lake: lake ? openStore(lake) : undefined, glueDatabase, onNotice };
    const sinks = await openSinks(places, names);
    return await work(new Runner(sinks, new Quarantine(openStore(quarantine)), mappings, onNotice), database);
  } finally {
    await database?.close();
  }
}

/** Opens a database for work that only reads, and waits for a cluster that is resuming. */
export async function reading<T>(target: string, work: (database: Connection) => Promise<T>): Promise<T> {
  async function read(location: string): Promise<T> {
    const database = await connect(location);
    return retrying(() => work(database)).finally(() => database.close());
  }
  if (!isEmbedded(target)) return read(target);
  if (!existsSync(join(target, 'PG_VERSION'))) {
    throw new SetupError(
      `there is no embedded database in ${target}`,
      'check --db, or make one with tailrace run',
    );
  }
  // Merely starting the embedded database writes to its folder, and a run may be using it.
  return inTemporaryFolder((copy) =>
    cp(target, copy, { recursive: true, dereference: true }).then(() => read(copy)),
  );
}
