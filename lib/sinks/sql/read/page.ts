import { chunk } from '../../../event/collections.js';
import { DatabaseFailure, type Session } from '../database.js';
import type { Syntax } from '../dialect.js';
import { raw, type Statement, sql } from '../statement.js';

/** How much one result holds. A longer row than `pieceCharacters` takes further calls. */
export interface PageLimits {
  readonly bytes: number;
  readonly pieceCharacters: number;
}

// The Data API refuses a result over 1 MiB and a row over 64 KB, and may lose the transaction with it.
const DATA_API: PageLimits = { bytes: 400_000, pieceCharacters: 8000 };
const DIRECT: PageLimits = { bytes: 4_100_000, pieceCharacters: 1_000_000 };
export const limitsOf = ({ isDirect }: Session) => (isDirect ? DIRECT : DATA_API);

const PIECE_OVERHEAD = 100;
const FIELD_BYTES = 16_000;
export const ROW_OVERHEAD = 24;
/** Keeps a query from being merged into the one around it, which would work `doc` out for each mention. */
const APART = 'LIMIT 2147483647';

export interface PageRow {
  readonly n: number;
  readonly cells: (string | null)[];
}

/** A row's text, as far as it has been read. `print` is the MD5 of a row that is longer than a piece. */
interface Reading {
  readonly n: number;
  readonly characters: number;
  readonly bytes: number;
  readonly print?: string;
  text: string;
}

/**
 * Reads the first rows of a query, as many as one result can hold, however long each is. `query`
 * gives a number `n` to order by, and as `doc` a JSON array of texts. `more` says that rows remain.
 */
export async function readPage(
  session: Session,
  syntax: Syntax,
  query: Statement,
  limits = limitsOf(session),
): Promise<{ rows: PageRow[]; more: boolean }> {
  const { bytes, pieceCharacters } = limits;
  // As few fields as can be, since the SDK takes longer over a field than the database does over a row.
  const line = "CONCAT(n, ' ', total, ' ', about, head)";
  const [field, grouping] = syntax.lines
    ? [syntax.lines(line), `GROUP BY bytes / ${FIELD_BYTES}`]
    : [line, ''];
  const about = `CASE WHEN CHAR_LENGTH(doc) > ${pieceCharacters}
    THEN CONCAT(CHAR_LENGTH(doc), ' ', OCTET_LENGTH(doc), ' ', MD5(doc)) ELSE '' END`;
  const found = await session.query(sql`${raw(`${syntax.pinned('SELECT')} ${syntax.result(field)}`)} FROM (
      SELECT n, head, about, COUNT(*) OVER () AS total,
        SUM(OCTET_LENGTH(head) + ${raw(String(ROW_OVERHEAD))}) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS bytes
      FROM (SELECT n, ${raw(`SUBSTR(doc, 1, ${pieceCharacters}) AS head, ${about}`)} AS about
        FROM (SELECT * FROM (${query}) given ${raw(APART)}) docs) heads
    ) sized WHERE bytes <= ${raw(`${bytes} ${grouping}`)}`);

  const rows: Reading[] = [];
  let total = 0;
  for (const [lines] of found) {
    for (const text of (lines as string).split('\n')) {
      const start = text.indexOf('[');
      const [n, count, characters = 0, size = 0, print] = text.slice(0, start).split(' ');
      rows.push({
        n: Number(n),
        characters: Number(characters),
        bytes: Number(size),
        print,
        text: text.slice(start),
      });
      total = Number(count);
    }
  }
  rows.sort((a, b) => a.n - b.n);
  await readRests(
    session,
    syntax,
    query,
    rows.filter(({ print }) => print),
    limits,
  );
  return { rows: rows.map(({ n, text }) => ({ n, cells: JSON.parse(text) })), more: total > rows.length };
}

/** Adds what follows the first piece of each long row, for as many rows in a call as its result can hold. */
async function readRests(
  session: Session,
  syntax: Syntax,
  query: Statement,
  rows: readonly Reading[],
  { bytes, pieceCharacters }: PageLimits,
): Promise<void> {
  const pieces = rows.flatMap((row) =>
    Array.from({ length: Math.ceil(row.characters / pieceCharacters) - 1 }, (_, at) => {
      const characters = Math.min(row.characters - (at + 1) * pieceCharacters, pieceCharacters);
      // The row's longer characters may all be in this piece.
      const size = characters + Math.min(row.bytes - row.characters, 3 * characters) + PIECE_OVERHEAD;
      return { row, from: (at + 1) * pieceCharacters + 1, size };
    }),
  );
  const fields = `${syntax.result(`SUBSTR(doc, start, ${pieceCharacters})`)}, print`;
  for (const some of chunk(pieces, ({ size }) => size, bytes)) {
    const wanted = some.map(({ row, from }) => `SELECT ${row.n} AS n, ${from} AS start`).join(' UNION ALL ');
    const numbers = [...new Set(some.map(({ row }) => row.n))].join(', ');
    const found = await session.query(sql`${raw(`${syntax.pinned('SELECT')} ${fields}`)} FROM (
        SELECT n, doc, MD5(doc) AS print
        FROM (SELECT * FROM (${query}) given ${raw(`WHERE n IN (${numbers}) ${APART}) docs ${APART}`)}
      ) printed JOIN (${raw(wanted)}) pieces USING (n) ORDER BY n, start`);
    for (const [at, { row }] of some.entries()) {
      const [text, print] = found[at] ?? [];
      // The row has changed since its beginning was read.
      if (print !== row.print) throw new DatabaseFailure({ sqlState: '40001' });
      row.text += text;
    }
  }
}
