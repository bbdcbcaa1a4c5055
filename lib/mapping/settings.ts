import * as z from 'zod/mini';
import { type EpochUnit, NANOS_PER, Temporal } from '../event/temporal.js';
import { parseType } from '../event/type-name.js';
import { compileExpression, compileFilter } from './expression/index.js';
import { parseKeyTemplate } from './key-template.js';
import { about, accepted, group, oneOrMany, readable, shorthand } from './setting-kinds.js';

const text = z.string().check(z.minLength(1));
const names = z.array(text);
const count = (least: number) => z.int().check(z.minimum(least));
const flag = (fallback: boolean) => z._default(z.boolean(), fallback);

const mappingName = z
  .string()
  .check(
    z.regex(
      /^\w[\w.-]{0,127}$/,
      'use up to 128 letters, digits, "_", "." and "-", starting with a letter or digit',
    ),
  );

const nameTemplate = z._default(
  accepted(
    text,
    (name) => !/\$\{(?!(?:table|schema)\})/.test(name),
    'only ${table} and ${schema} can be filled in',
  ),
  '${table}',
);

const tablePattern = accepted(text, (name) => name === name.trim(), 'remove the spaces around it');

const instant = accepted(
  text,
  (time) => Temporal.parse(time)?.kind === 'timestamp',
  'write an instant with its zone, such as 2025-03-01T12:00:00Z',
);

const timeZone = accepted(text, isTimeZone, 'name an IANA time zone, such as UTC or America/New_York');

function isTimeZone(zone: string): boolean {
  try {
    // Intl takes tens of milliseconds to load, which the default zone need not pay.
    return zone === 'UTC' || Boolean(new Intl.DateTimeFormat('en', { timeZone: zone }));
  } catch {
    return false;
  }
}

const column = group({
  from: about('The source column or dotted path. By default, the one of the same name.', z.optional(text)),
  expr: about('An expression that computes the value.', z.optional(readable(compileExpression))),
  type: about(
    'Such as string, long, decimal(38,5), timestamp or list<int>.',
    z.optional(readable(parseType)),
  ),
  default: about('The value when the source lacks the column.', z.optional(z.json())),
  epoch: about(
    'The unit of a number that stands for a time.',
    z.optional(z.enum(Object.keys(NANOS_PER) as EpochUnit[])),
  ),
  encoding: about('How text spells bytes.', z.optional(z.enum(['base64', 'hex', 'utf8', 'latin1']))),
});

const maskMethod = z.enum(['drop', 'redact', 'partial', 'pattern', 'hmac', 'none']);

const mask = group({
  method: maskMethod,
  keepFirst: about('partial: characters left readable at the start.', z.optional(count(0))),
  keepLast: about('partial: characters left readable at the end.', z.optional(count(0))),
  pattern: about(
    'pattern: # keeps a letter or digit, * hides one, and the rest must match.',
    z.optional(text),
  ),
  optional: about('Some records or tables lack this column.', z.optional(z.boolean())),
});

const explode = group({
  from: about('The source list. Each element becomes a row.', text),
  as: about('The name by which columns read the element.', z._default(text, 'item')),
  index: about("The name of the element's place in the list, from 0.", z._default(text, 'item_index')),
});

const softDelete = group({
  column: about('A boolean column that a delete sets.', z.optional(text)),
  timeColumn: about('A column for the time of the delete.', z.optional(text)),
});

const sql = group({
  table: about('The target. May be schema-qualified, and use ${table} and ${schema}.', nameTemplate),
  mode: about(
    'Keep the current rows, or one row a change.',
    z._default(z.enum(['replicate', 'log']), 'replicate'),
  ),
  rowIndexColumn: about('A number allotted to each source row. May be the key.', z.optional(text)),
  operationColumn: about('Log mode: Added, Removed, ModifiedOld or ModifiedNew.', z.optional(text)),
  logPreviousValues: about('Log mode: write the ModifiedOld row.', flag(true)),
  positionColumn: about('Text that sorts in source order.', z.optional(text)),
  eventIdColumn: about("The change's id.", z.optional(text)),
  eventTimeColumn: about("The change's time.", z.optional(text)),
  transaction: about(
    'One transaction a batch, or one a row.',
    z._default(z.enum(['atomic', 'rowByRow']), 'atomic'),
  ),
  batchSize: about('A cap on rows a statement.', z.optional(count(1))),
  create: about('Create the table, and add columns as they appear.', flag(false)),
  maxColumns: about('A cap on the columns that create adds.', z._default(count(1), 500)),
  softDelete: about('Replicate mode: mark deleted rows and keep them.', z.optional(softDelete)),
  historyView: about("Log mode: a view of each row's versions.", z.optional(text)),
});

const parquet = group({
  prefix: about('The folder in the lake. May use ${table} and ${schema}.', nameTemplate),
});

const columns = z.record(
  text,
  shorthand(z.nullable(text), column, (from) => (from === null ? {} : { from })),
);

// YAML reads a bare null as no value, and `absent: null` is how people write it.
const absent = z.pipe(
  z.literal([null, 'null', 'unchanged']),
  z.transform((meaning) => meaning ?? 'null'),
);

export const mappingSettings = group({
  name: about("The mapping's name, which is also its parameter's.", mappingName),
  source: about('A table name or a glob.', tablePattern),
  excludeSources: about(
    'Tables, or globs, that source must not take.',
    z._default(z.array(tablePattern), []),
  ),
  sourceColumns: about('Names and order for a source that sends none.', z.optional(names)),
  absent: about('What an update means by leaving a column out.', z.optional(absent)),
  keyTemplates: about(
    'Source column: a template such as ORDER#{date}#{id}. Rows that do not fit are left out.',
    z.optional(z.record(text, readable(parseKeyTemplate))),
  ),
  where: about('Only rows for which this is true.', z.optional(readable(compileFilter))),
  explode: about(
    'A list whose elements become the rows.',
    z.optional(shorthand(text, explode, (from) => explode.parse({ from }))),
  ),
  columns: about('Target column: its source column, or its settings.', z.optional(columns)),
  otherColumns: about(
    'Whether other columns match by name. The default is ignore when columns is given.',
    z.optional(z.enum(['ignore', 'match'])),
  ),
  restColumn: about('A JSON column for the source columns that have no target.', z.optional(text)),
  exclude: about('Source columns to leave out.', z._default(names, [])),
  mask: about(
    'Source column or dotted path: how to hide it.',
    z.optional(
      z.record(
        text,
        shorthand(maskMethod, mask, (method) => ({ method })),
      ),
    ),
  ),
  hashKeySecret: about('The Secrets Manager name or ARN of the key for hmac masks.', z.optional(text)),
  keyColumns: about(
    "By default the target's primary key, else the source's key.",
    z.optional(names.check(z.minLength(1))),
  ),
  timeZone: about('For values and columns that carry no zone.', z._default(timeZone, 'UTC')),
  replaceNul: about('What stands in for U+0000 in text.', z.optional(z.string())),
  onTruncate: about(
    'What a source truncate does.',
    z._default(z.enum(['quarantine', 'apply']), 'quarantine'),
  ),
  onExpire: about("What DynamoDB's TTL deletes do.", z._default(z.enum(['apply', 'ignore']), 'apply')),
  restartedAt: about("When the source's positions began again.", z._default(oneOrMany(instant), [])),
  paused: about("Set this mapping's records aside for redrive.", flag(false)),
  sql: about('Write to a SQL table.', z.optional(shorthand(z.null(), sql, () => sql.parse({})))),
  parquet: about('Write to the lake.', z.optional(shorthand(z.null(), parquet, () => parquet.parse({})))),
});

/** A mapping as a user writes it. */
export type MappingInput = z.input<typeof mappingSettings>;

/** A validated mapping, with its defaults filled in. It is plain data, and valid as input again. */
export type Mapping = Readonly<z.output<typeof mappingSettings> & { otherColumns: 'ignore' | 'match' }>;

export type ColumnSettings = z.output<typeof column>;
export type MaskSettings = z.output<typeof mask>;
export type ExplodeSettings = z.output<typeof explode>;
export type SqlSettings = z.output<typeof sql>;
export type ParquetSettings = z.output<typeof parquet>;
