import { raw, type Statement, sql } from '../statement.js';
import { texts } from './catalogue.js';

/** Here the bookkeeping is among the user's tables. */
const OWN_TABLES = raw(`'^tailrace_'`);

export function schemaTables(schema: string | undefined): Statement {
  const wanted = schema ?? raw('DATABASE()');
  return sql`SELECT DISTINCT ${texts('t.TABLE_SCHEMA', 't.TABLE_NAME', 'k.REFERENCED_TABLE_NAME')}
    FROM information_schema.TABLES t
    LEFT JOIN information_schema.REFERENTIAL_CONSTRAINTS k
      ON k.CONSTRAINT_SCHEMA = ${wanted} AND k.UNIQUE_CONSTRAINT_SCHEMA = ${wanted} AND k.TABLE_NAME = t.TABLE_NAME
    WHERE t.TABLE_SCHEMA = ${wanted} AND t.TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')
      AND t.TABLE_NAME NOT REGEXP ${OWN_TABLES}`;
}
