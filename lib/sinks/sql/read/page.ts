import { DatabaseFailure, type Session } from '../database.js';
import type { Syntax } from '../dialect.js';
import { raw, type Statement, sql } from '../statement.js';

// The Data API refuses a result over 1 MiB and a row over 64 KB, and may lose the transaction with it.
const PIECE_CHARACTERS = 8000;
const PIECES_A_CALL = 14;
const FIELD_BYTES = 16_000;
export const PAGE_BYTES = 400_000;
export const ROW_OVERHEAD = 24;
/** Keeps a query from being merged into the one around it, which would work `doc` out for each mention. */
const APART = 'LIMIT 2147483647';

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
  // As few fields as can be, since the SDK takes longer over a field than the database does over a row.
  const line = "CONCAT(n, ' ', total, ' ', print, head)";
  const [field, grouping] = syntax.lines
    ? [syntax.lines(line), `GROUP BY bytes / ${FIELD_BYTES}`]
    : [line, ''];
  const found = await session.query(sql`${select} ${raw(syntax.result(field))} FROM (
      SELECT n, head, print, COUNT(*) OVER () AS total,
        SUM(OCTET_LENGTH(head) + ${raw(String(ROW_OVERHEAD))}) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS bytes
      FROM (SELECT n, ${raw(piece(0))} AS head,
        CASE WHEN CHAR_LENGTH(doc) > ${raw(String(PIECE_CHARACTERS))} THEN CONCAT(CHAR_LENGTH(doc), ' ', MD5(doc)) ELSE '' END AS print
        FROM (SELECT * FROM (${query}) given ${raw(APART)}) docs) heads
    ) sized WHERE bytes <= ${raw(`${PAGE_BYTES} ${grouping}`)}`);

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
  let total = 0;
  for (const text of found.flatMap(([lines]) => (lines as string).split('\n'))) {
    const start = text.indexOf('[');
    const [n, count, size, print] = text.slice(0, start).split(' ');
    const rest = print ? await readRest(Number(n), Number(size), print) : '';
    rows.push({ n: Number(n), cells: JSON.parse(text.slice(start) + rest) });
    total = Number(count);
  }
  return { rows: rows.sort((a, b) => a.n - b.n), more: total > rows.length };
}

function piece(index: number | string): string {
  return `SUBSTR(doc, ${index} * ${PIECE_CHARACTERS} + 1, ${PIECE_CHARACTERS})`;
}
