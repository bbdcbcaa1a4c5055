import { raw, type Statement, sql } from '../statement.js';

/** A table that inherits and adds no column is a partition of the older kind. */
const IS_PARTITION = raw(`EXISTS (SELECT FROM pg_inherits JOIN pg_class whole ON whole.oid = inhparent
  WHERE inhrelid = c.oid AND whole.relnamespace = c.relnamespace AND NOT EXISTS (
    SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped
    EXCEPT SELECT attname FROM pg_attribute WHERE attrelid = whole.oid))`);

const IS_EXTENSIONS = raw(
  `EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')`,
);

/** Foreign keys may be on a table's partitions alone. */
export function schemaTables(schema: string | undefined): Statement {
  return sql`SELECT DISTINCT CAST(n.nspname AS text), CAST(c.relname AS text), CAST(parent.relname AS text)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_constraint k ON k.contype = 'f'
      AND (k.conrelid = c.oid OR k.conrelid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid))
    LEFT JOIN pg_class parent ON parent.oid = k.confrelid AND parent.relnamespace = n.oid
    WHERE c.relkind IN ('r', 'p') AND lower(n.nspname) = lower(${schema ?? raw('current_schema()')})
      AND NOT ${IS_PARTITION} AND NOT ${IS_EXTENSIONS}`;
}
