import { slices } from '../../../event/collections.js';
import type { Database, Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { join, sql } from '../statement.js';
import type { TableName, Target } from '../table.js';
import { isOutdated } from '../write/claims.js';

// Describing a table takes two calls or more. These ask one thing of many tables at once.

const NAMES_A_CALL = 1000;
/** As many as fit the Data API's limit on a statement's text. */
const CHECKS_A_CALL = 40;

/** The names that no table seems to have. */
export async function absentAmong(database: Session, names: readonly TableName[]): Promise<Set<TableName>> {
  const present = new Set<string>();
  for (const some of slices(new Set(names.map(({ name }) => name.toLowerCase())), NAMES_A_CALL)) {
    const rows = await database.query(sql`SELECT CONCAT(table_schema, ''), CONCAT(table_name, ''),
      CASE WHEN table_schema IN (${dialectOf(database).defaultSchemas}) THEN 1 ELSE 0 END
      FROM information_schema.tables WHERE LOWER(table_name) IN (${join(some)})`);
    for (const [schema, name, isDefault] of rows) {
      present.add(`${schema}.${name}`.toLowerCase());
      if (isDefault === '1') present.add(`.${name}`.toLowerCase());
    }
  }
  return new Set(names.filter(({ schema = '', name }) => !present.has(`${schema}.${name}`.toLowerCase())));
}

/** The targets that are no longer as they were described. */
export async function outdatedAmong(database: Database, targets: readonly Target[]): Promise<Set<Target>> {
  const dialect = dialectOf(database);
  const outdated = new Set<Target>();
  for (const some of slices(targets, CHECKS_A_CALL)) {
    const tests = some.map((target) => sql`CASE WHEN ${isOutdated(dialect, [target])} THEN 1 ELSE 0 END`);
    const [flags = []] = await database.query(sql`SELECT ${join(tests)}`);
    for (const [place, target] of some.entries()) if (flags[place] !== '0') outdated.add(target);
  }
  return outdated;
}
