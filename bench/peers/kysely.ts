import { ExecuteStatementCommand } from '@aws-sdk/client-rds-data';
import {
  DummyDriver,
  Kysely,
  MysqlAdapter,
  MysqlQueryCompiler,
  PostgresAdapter,
  PostgresQueryCompiler,
  sql,
} from 'kysely';
import { changesOf, DONE, lastChanges, spec, statementsOf } from './changes.js';
import { client, cluster, fieldOf, keyColumns, valueNames } from './data-api.js';

const isMysql = spec.engine === 'mysql';

class NamedParameters extends (isMysql ? MysqlQueryCompiler : PostgresQueryCompiler) {
  getCurrentParameterPlaceholder() {
    return `:${(this as any).numParameters - 1}`;
  }
}

const db = new Kysely<any>({
  dialect: {
    createAdapter: () => (isMysql ? new MysqlAdapter() : new PostgresAdapter()),
    createDriver: () => new DummyDriver(),
    createIntrospector: () => undefined as any,
    createQueryCompiler: () => new NamedParameters(),
  },
});

function run(query) {
  const compiled = query.compile();
  const parameters = compiled.parameters.map((field, index) => ({ name: String(index), ...field }));
  return client.send(new ExecuteStatementCommand({ ...cluster, sql: compiled.sql, parameters }));
}

function fieldsOf(row) {
  const fields = {};
  for (const [name, kind] of spec.columns) fields[name] = fieldOf(kind, row[name]);
  return fields;
}

const updates = Object.fromEntries(
  valueNames.map((name) => [name, isMysql ? sql`values(${sql.ref(name)})` : sql.ref(`excluded.${name}`)]),
);

async function replicate(event) {
  for (const { table, puts, deletes } of lastChanges(event)) {
    for (const rows of statementsOf(puts)) {
      const insert = db.insertInto(table).values(rows.map(fieldsOf));
      await run(
        isMysql
          ? insert.onDuplicateKeyUpdate(updates)
          : insert.onConflict((conflict) => conflict.columns(spec.key).doUpdateSet(updates)),
      );
    }
    for (const rows of statementsOf(deletes, spec.key.length + 1)) {
      const keys = rows.map(
        (row) => sql`(${sql.join(keyColumns.map(([name, kind]) => fieldOf(kind, row[name])))})`,
      );
      await run(
        db
          .deleteFrom(table)
          .where(sql<boolean>`(${sql.raw(keyColumns.map(([name]) => name).join())}) in (${sql.join(keys)})`),
      );
    }
  }
  return DONE;
}

const OPERATIONS = { insert: 'Added', update: 'ModifiedNew', delete: 'Removed' };

async function log(event) {
  for (const changes of statementsOf(changesOf(event), spec.columns.length + 1)) {
    const rows = changes.map(({ op, row }) => ({
      ...fieldsOf(row),
      operation: fieldOf('text', OPERATIONS[op]),
    }));
    await run(db.insertInto(changes[0].table).values(rows));
  }
  return DONE;
}

export const handler = spec.mode === 'log' ? log : replicate;
