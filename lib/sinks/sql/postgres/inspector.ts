import { tablesOf } from '../bookkeeping/tables.js';
import type { Session } from '../database.js';
import { quotedName } from '../fragments.js';
import { type DatabaseUser, type Inspector, type Need, OWNERSHIP, READ_AND_WRITE } from '../inspector.js';
import { raw, type Statement, sql } from '../statement.js';
import type { Table, TableName } from '../table.js';
import { postgres as dialect } from './dialect.js';

const OWN_SCHEMA = 'tailrace';

/** The upgrade replaces these. The other functions go with the type, whoever owns them. */
const ROUTINES: readonly Need[] = [
  { kind: 'type', on: { schema: OWN_SCHEMA, name: 'step' }, privileges: [OWNERSHIP] },
  { kind: 'function', on: { schema: OWN_SCHEMA, name: 'fail' }, privileges: [OWNERSHIP] },
];

// Objects are found through the catalogue, since naming one fails without USAGE on its schema.
const oidOf = ({ schema = '', name }: TableName) =>
  sql`(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = ${schema} AND relname = ${name})`;
const schemaOid = (name: string) => sql`(SELECT oid FROM pg_namespace WHERE nspname = ${name})`;

/** SQL that is true when the user holds the privilege `p`, and null when the object does not exist. */
function holds({ kind, on }: Need, login: DatabaseUser): Statement {
  if (kind === 'database') return raw('has_database_privilege(current_database(), p)');
  if (kind === 'schema' || !on) return sql`has_schema_privilege(${schemaOid(on?.name ?? login.schema)}, p)`;
  const inSchema = schemaOid(on.schema ?? login.schema);
  if (kind === 'type')
    return sql`(SELECT pg_has_role(typowner, 'USAGE') FROM pg_type WHERE typnamespace = ${inSchema} AND typname = ${on.name})`;
  if (kind === 'function')
    return sql`(SELECT bool_and(pg_has_role(proowner, 'USAGE')) FROM pg_proc WHERE pronamespace = ${inSchema} AND proname = ${on.name})`;
  const oid = oidOf({ ...on, schema: on.schema ?? login.schema });
  if (kind === 'sequence') return sql`has_sequence_privilege(${oid}, 'USAGE, UPDATE')`;
  return sql`CASE p WHEN ${OWNERSHIP} THEN pg_has_role((SELECT relowner FROM pg_class WHERE oid = ${oid}), 'USAGE')
    WHEN 'DELETE' THEN has_table_privilege(${oid}, p) ELSE has_any_column_privilege(${oid}, p) END`;
}

/** A missing schema is made by its first user. */
async function toCreateIn(session: Session, schema: string | undefined): Promise<Need> {
  const [[oid] = []] = schema ? await session.query(sql`SELECT CAST(${schemaOid(schema)} AS text)`) : [];
  if (schema && !oid) return { kind: 'database', privileges: ['CREATE'] };
  return { kind: 'schema', on: schema ? { name: schema } : undefined, privileges: ['USAGE', 'CREATE'] };
}

/** The sequences that the table's defaults draw on, as `serial` columns do. */
async function sequencesOf(session: Session, table: Table): Promise<Need[]> {
  const rows = await session.query(sql`SELECT CAST(nspname AS text), CAST(relname AS text) FROM pg_attrdef a
    JOIN pg_depend d ON d.classid = CAST('pg_attrdef' AS regclass) AND d.objid = a.oid
    JOIN pg_class s ON s.oid = d.refobjid AND s.relkind = 'S' JOIN pg_namespace n ON n.oid = s.relnamespace
    WHERE a.adrelid = ${oidOf(table)}`);
  return rows.map(([schema, name]) => ({
    kind: 'sequence',
    on: { schema: schema ?? '', name: name ?? '' },
    privileges: ['USAGE'],
  }));
}

export const postgresInspector: Inspector = {
  async login(session) {
    const [[user, database, schema] = []] = await session.query(
      raw(
        'SELECT CAST(current_user AS text), CAST(current_database() AS text), CAST(current_schema() AS text)',
      ),
    );
    return { user: user ?? '<user>', database: database ?? '<database>', schema: schema ?? 'public' };
  },

  async needsOf(session, { name, found, privileges, creates }) {
    if (creates && !found) return [await toCreateIn(session, name.schema)];
    const { schema, name: table } = found ?? name;
    const needed = creates ? [...privileges, OWNERSHIP] : privileges;
    return [
      { kind: 'schema', on: schema ? { name: schema } : undefined, privileges: ['USAGE'] },
      { kind: 'table', on: { schema, name: table }, privileges: needed },
      ...(found && privileges.includes('INSERT') ? await sequencesOf(session, found) : []),
    ];
  },

  async bookkeepingNeeds(session, format) {
    if (!format) return [await toCreateIn(session, OWN_SCHEMA)];
    // The upgrade alters two tables, and makes one.
    const isAltered = (name: string) => format === 1 && (name === 'targets' || name === 'ledger');
    return [
      {
        kind: 'schema',
        on: { name: OWN_SCHEMA },
        privileges: format === 1 ? ['USAGE', 'CREATE'] : ['USAGE'],
      },
      ...Object.keys(tablesOf(dialect)).map(
        (name): Need => ({
          kind: 'table',
          on: { schema: OWN_SCHEMA, name },
          privileges: isAltered(name) ? [...READ_AND_WRITE, OWNERSHIP] : READ_AND_WRITE,
        }),
      ),
      ...(format === 1 ? ROUTINES : []),
    ];
  },

  async lacking(session, need, login) {
    const rows = await session.query(
      sql`SELECT p FROM unnest(string_to_array(${need.privileges.join()}, ',')) p WHERE NOT ${holds(need, login)}`,
    );
    return rows.map(String);
  },

  grantStatements({ kind, on, privileges }, login) {
    const name = quotedName(dialect, on ?? { name: kind === 'database' ? login.database : login.schema });
    const user = dialect.quote(login.user);
    const granted = privileges.filter((privilege) => privilege !== OWNERSHIP);
    return [
      ...(granted.length ? [`GRANT ${granted.join(', ')} ON ${kind.toUpperCase()} ${name} TO ${user}`] : []),
      ...(privileges.includes(OWNERSHIP) ? [`ALTER ${kind.toUpperCase()} ${name} OWNER TO ${user}`] : []),
    ];
  },

  async indexedColumns(session, table) {
    const rows = await session.query(sql`SELECT CAST(attname AS text) FROM pg_index
      JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
      WHERE indrelid = ${oidOf(table)} AND indisvalid AND indpred IS NULL`);
    return rows.map(String);
  },

  async hazardOf(session, table) {
    const rows = await session.query(sql`SELECT 1 WHERE row_security_active(${oidOf(table)})`);
    if (!rows.length) return undefined;
    const problem =
      'row-level security applies to this user, and updates and deletes pass over the rows that it hides';
    return { problem, remedy: 'give the user BYPASSRLS, or a policy that covers every row' };
  },

  collationFix: ({ collation }) => collation && 'make it text with a deterministic collation',
};
