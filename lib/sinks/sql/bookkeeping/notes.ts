import { digest } from '../../../event/digest.js';
import type { Mark } from '../../../event/order.js';
import { formatType, parseType } from '../../../event/type-name.js';
import { qualifiedName, type SourceTable, type TableDefinition } from '../../../event/wa-event.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { raw, sql } from '../statement.js';
import { displayName, TAG_LENGTH, type TableName } from '../table.js';

// What `create` remembers about columns. It is kept in `filled`, under tags that no target has, because
// MySQL's grants are by table and a new table would need a new one.

const MAX_NOTE_LENGTH = 800;

const tagOf = (kind: string, name: string) => digest(`${kind} ${name.toLowerCase()}`).slice(0, TAG_LENGTH);
const filledOf = (session: Session) => raw(dialectOf(session).own('filled'));
const textOf = (note: readonly string[]) =>
  note.map((part) => encodeURIComponent(Buffer.from(part).toString())).join('/');
export const partsOfNote = (note: string) => note.split('/').map(decodeURIComponent);
export const fitsNote = (parts: readonly string[]) => textOf(parts).length <= MAX_NOTE_LENGTH;

async function readNotes(session: Session, tag: string): Promise<string[][]> {
  const rows = await session.query(sql`SELECT name FROM ${filledOf(session)} WHERE tag = ${tag}`);
  return rows.map(([note]) => partsOfNote(note ?? ''));
}

export async function addNotes(
  session: Session,
  tag: string,
  notes: readonly (readonly string[])[],
): Promise<void> {
  const { rows, orSkip } = dialectOf(session);
  const texts = notes.filter(fitsNote).map(textOf);
  if (!texts.length) return;
  await session.query(
    sql`INSERT INTO ${filledOf(session)} (tag, name) SELECT ${tag}, r.c0 FROM ${rows([texts])} ${raw(orSkip('tag'))}`,
  );
}

/** A column that `create` made for just the source column of its name or, with `source`, under another name. */
export type ColumnNote = readonly [column: string, source?: string];

const TRUNCATE = 'truncate';

/** `truncates` are those that came before `create` had made the table. Their notes alone have three parts. */
export async function readCreation(session: Session, table: TableName) {
  const notes = await readNotes(session, tagOf('created', displayName(table)));
  return {
    columns: notes
      .filter(({ length }) => length < 3)
      .map(([column = '', source]): ColumnNote => [column, source]),
    truncates: notes.flatMap(([, position, seconds]): Mark[] =>
      position && seconds ? [{ position, seconds: Number(seconds) }] : [],
    ),
  };
}

export function noteEarlyTruncates(session: Session, table: TableName, marks: readonly Mark[]) {
  const notes = marks.map(({ position, seconds }) => [TRUNCATE, position, `${seconds}`]);
  return addNotes(session, tagOf('created', displayName(table)), notes);
}

export async function forgetEarlyTruncates(session: Session, table: TableName): Promise<void> {
  await session.query(sql`DELETE FROM ${filledOf(session)}
    WHERE tag = ${tagOf('created', displayName(table))} AND name LIKE ${`${TRUNCATE}/%`}`);
}

/** `added` are about to be made, so a source that is noted for one was that of a column since dropped. */
export async function noteColumns(
  session: Session,
  table: TableName,
  notes: readonly ColumnNote[],
  added: readonly string[],
): Promise<void> {
  const tag = tagOf('created', displayName(table));
  for (const note of await readNotes(session, tag)) {
    if (note.length !== 2 || !added.includes(note[0] as string)) continue;
    await session.query(sql`DELETE FROM ${filledOf(session)} WHERE tag = ${tag} AND name = ${textOf(note)}`);
  }
  await addNotes(
    session,
    tag,
    notes.map((note) => note.filter((part) => part !== undefined)),
  );
}

/** The latest definition that the feed has sent of a source table. */
export async function readDefinition(
  session: Session,
  table: SourceTable,
): Promise<TableDefinition | undefined> {
  const notes = await readNotes(session, tagOf('source', qualifiedName(table)));
  if (!notes.length) return undefined;
  const listed = (wanted: string) =>
    notes
      .filter(([list]) => list === wanted)
      .sort(([, a], [, b]) => Number(a) - Number(b))
      .map(([, , name = '', type = '']) => ({ name, type }));
  const key = listed('key').map(({ name }) => name);
  const types = new Map(listed('type').map(({ name, type }) => [name, parseType(type)]));
  return { table: { ...table, key: key.length ? key : undefined }, columns: [...types.keys()], types };
}

export async function noteDefinition(session: Session, { table, types }: TableDefinition): Promise<void> {
  const tag = tagOf('source', qualifiedName(table));
  await session.query(sql`DELETE FROM ${filledOf(session)} WHERE tag = ${tag}`);
  await addNotes(session, tag, [
    ...(table.key ?? []).map((name, place) => ['key', `${place}`, name]),
    ...Array.from(types ?? [], ([name, type], place) => ['type', `${place}`, name, formatType(type)]),
  ]);
}
