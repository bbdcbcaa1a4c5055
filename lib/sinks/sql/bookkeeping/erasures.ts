import { slices } from '../../../event/collections.js';
import { digest } from '../../../event/digest.js';
import { SetupError } from '../../../event/errors.js';
import { sortable } from '../../../event/position.js';
import { type Erasure, Erasures } from '../../../mapping/erasures.js';
import { type Database, inTransaction, type Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { raw, sql } from '../statement.js';
import { TAG_LENGTH } from '../table.js';
import { addNotes, fitsNote, partsOfNote } from './notes.js';
import { raiseSetting, readSetting } from './tables.js';

// Erasures are notes, which are never pruned. `meta` counts the times that some were added, and each
// write checks that count, so a writer need not ask for them until it has changed.

const TAG = digest('erasures').slice(0, TAG_LENGTH);
/** As many of the longest as fit a reply of the Data API. */
const NOTES_A_CALL = 1000;

interface Known {
  readonly count: number;
  readonly notes: readonly string[];
  readonly erasures: Erasures;
}

const known = new WeakMap<Session, Known>();

/** All the erasures, given the count that a target was described with. It asks only for those that are new. */
export async function erasuresIn(database: Session, count = 0): Promise<Erasures> {
  if (!count) return Erasures.NONE;
  const earlier = known.get(database);
  if (earlier?.count === count) return earlier.erasures;
  const notes = earlier && earlier.count < count ? [...earlier.notes] : [];
  const filled = raw(dialectOf(database).own('filled'));
  for (let more = true; more; ) {
    const rows = await database.query(sql`SELECT name FROM ${filled}
      WHERE tag = ${TAG} AND name > ${notes.at(-1) ?? ''} ORDER BY name LIMIT ${raw(String(NOTES_A_CALL))}`);
    notes.push(...rows.map(([note]) => note as string));
    more = rows.length === NOTES_A_CALL;
  }
  const erasures = new Erasures(notes.map(erasureOf));
  known.set(database, { count, notes, erasures });
  return erasures;
}

function erasureOf(note: string): Erasure {
  const [, table = '', until, digest, ...columns] = partsOfNote(note);
  return { table, until: Number(until), digest, columns };
}

/** From now on, a write that does not know of these fails its check. Some may already have passed it. */
export async function recordErasures(database: Database, erasures: readonly Erasure[]): Promise<void> {
  const meta = raw(dialectOf(database).own('meta'));
  await raiseSetting(database, 'erasures', 0);
  await inTransaction(database, async (session) => {
    // Its lock makes those who erase take turns, so notes that begin with the count come in order.
    await session.query(sql`UPDATE ${meta} SET number = number + 1 WHERE name = 'erasures'`);
    const count = sortable((await readSetting(session, 'erasures')) ?? 0);
    const notes = erasures.map(({ table, until, digest = '', columns }) => [
      count,
      table,
      `${until}`,
      digest,
      ...columns,
    ]);
    if (!notes.every(fitsNote))
      throw new SetupError("the names of the table and the key's columns are too long to record");
    for (const some of slices(notes, NOTES_A_CALL)) await addNotes(session, TAG, some);
  });
}
