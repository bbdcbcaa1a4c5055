import type { Session } from '../database.js';
import { quotedName } from '../fragments.js';
import { raw, sql } from '../statement.js';
import type { Table } from '../table.js';
import { syntax } from './syntax.js';

/**
 * Moves the sequences that fill these columns past the values that the table holds, so that the next
 * default is free. Gives the columns whose sequence the login may not move.
 */
export async function advanceSequences(
  session: Session,
  table: Table,
  columns: readonly string[],
): Promise<string[]> {
  const name = quotedName(syntax, table);
  // An identity's sequence depends on its column, and any other is one that the column's default depends on.
  const sequences = await session.query(sql`
    SELECT CAST(a.attname AS text), CAST(CAST(s.seqrelid AS regclass) AS text), CAST(s.seqmax AS text),
      CAST(has_sequence_privilege(s.seqrelid, 'SELECT') AND has_sequence_privilege(s.seqrelid, 'UPDATE') AS text)
    FROM pg_attribute a JOIN pg_sequence s ON s.seqincrement > 0 AND s.seqrelid IN (
      SELECT objid FROM pg_depend WHERE refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
      UNION ALL
      SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum)
    WHERE a.attrelid = to_regclass(${name}) AND format_type(a.atttypid, NULL) IN ('smallint', 'integer', 'bigint', 'numeric')`);
  const refused: string[] = [];
  for (const [column, sequence, limit, mayMove] of sequences as [string, string, string, string][]) {
    if (!columns.includes(column)) continue;
    if (mayMove !== 'true') refused.push(column);
    else {
      await session.query(sql`
        SELECT CAST(setval(CAST(${sequence} AS regclass), CAST(least(t.top, CAST(${limit} AS bigint)) AS bigint)) AS text)
        FROM (SELECT max(${raw(syntax.quote(column))}) AS top FROM ${raw(name)}) t, ${raw(sequence)} s
        WHERE t.top >= s.last_value`);
    }
  }
  return refused;
}
