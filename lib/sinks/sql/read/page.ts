import { DatabaseFailure, type Session } from '../database.js';
import type { Syntax } from '../dialect.js';
import { raw, type Statement, sql } from '../statement.js';

// The Data API refuses a result over 1 MiB and a row over 64 KB, and may lose the transaction with it.
const PIECE_CHARACTERS = 8000;
const PIECES_A_CALL = 14;
const PAGE_BYTES = 400_000;
const ROW_OVERHEAD = 60;

export interface PageRow {
  readonly n: number;
  readonly cells: (string | null)[];
}

/**
 * Reads the first rows of a query, as many as one result can hold, however long each is. `query`
 * gives a number `n` to order by, and as `doc` a JSON array of texts. `more` says that rows remain.
 */
export async function readPage(
  session: Session,
  syntax: Syntax,
  query: Statement,
): Promise<{ rows: PageRow[]; more: boolean }> {
  const select = raw(syntax.pinned('SELECT'));
  const found = await session.query(sql`${select} n, ${raw(syntax.result('head'))}, size, print, total FROM (
      SELECT n, head, size, print, COUNT(*) OVER () AS total,
        SUM(OCTET_LENGTH(head) + ${raw(String(ROW_OVERHEAD))}) OVER (ORDER BY n) AS bytes
      FROM (SELECT n, ${raw(piece(0))} AS head, CHAR_LENGTH(doc) AS size,
        CASE WHEN CHAR_LENGTH(doc) > ${raw(String(PIECE_CHARACTERS))} THEN MD5(doc) END AS print FROM (${query}) docs) heads
    ) sized WHERE bytes <= ${raw(String(PAGE_BYTES))} ORDER BY n`);

  /** What follows the first piece of a long row. `print` is the row's MD5. */
  async function readRest(n: number, size: number, print: string): Promise<string> {
    let text = '';
    for (let first = 1; first * PIECE_CHARACTERS < size; first += PIECES_A_CALL) {
      const numbers = Array.from({ length: PIECES_A_CALL }, (_, index) => `SELECT ${first + index} AS i`);
      const pieces =
        await session.query(sql`${select} ${raw(syntax.result(piece('i')))} FROM (${query}) docs, (${raw(numbers.join(' UNION ALL '))}) pieces
      WHERE n = ${raw(String(n))} AND MD5(doc) = ${print} ORDER BY i`);
      // The row has changed since its beginning was read.
      if (!pieces.length) throw new DatabaseFailure({ sqlState: '40001' });
      text += pieces.join('');
    }
    return text;
  }

  const rows: PageRow[] = [];
  for (const [n, head, size, print] of found) {
    const rest = print ? await readRest(Number(n), Number(size), print) : '';
    rows.push({ n: Number(n), cells: JSON.parse(head + rest) });
  }
  return { rows, more: Number(found[0]?.[4] ?? 0) > rows.length };
}

function piece(index: number | string): string {
  return `SUBSTR(doc, ${index} * ${PIECE_CHARACTERS} + 1, ${PIECE_CHARACTERS})`;
}
