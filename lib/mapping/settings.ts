import * as z from 'zod/mini';
import { SetupError } from '../event/errors.js';
import { type EpochUnit, NANOS_PER, Temporal } from '../event/temporal.js';
import { parseType } from '../event/type-name.js';
import { compileExpression, compileFilter } from './expression/index.js';
import { parseKeyTemplate } from './key-template.js';

const text = z.string().check(z.minLength(1));
const names = z.array(text);
const count = (least: number) => z.int().check(z.minimum(least));

const NAME_RULE = 'use up to 128 letters, digits, "_", "." and "-", starting with a letter or digit';
const mappingName = z.string().check(z.regex(/^\w[\w.-]{0,127}$/, NAME_RULE));

const isFillable = (name: string) => !/\$\{(?!(?:table|schema)\})/.test(name);
const nameTemplate = z._default(
  accepted(text, isFillable, 'only ${table} and ${schema} can be filled in'),
  '${table}',
);

const tablePattern = accepted(text, (name) => name === name.trim(), 'remove the spaces around it');

const instant = accepted(
  text,
  (time) => Temporal.parse(time)?.kind === 'timestamp',
  'write an instant with its zone, such as 2025-03-01T12:00:00Z',
);

const instants = shorthand(instant, z.array(instant), (one) => [one]);

const timeZone = accepted(text, isTimeZone, 'name an IANA time zone, such as UTC or America/New_York');

function isTimeZone(zone: string): boolean {
  try {
    // Intl takes tens of milliseconds to load, which the default zone need not pay.
    return zone === 'UTC' || Boolean(new Intl.DateTimeFormat('en', { timeZone: zone }));
  } catch {
    return false;
  }
}

const column = z.strictObject({
  from: optional('The source column or dotted path. By default, the one of the same name.', text),
  expr: optional('An expression that computes the value.', readable(compileExpression)),
  type: optional('Such as string, long, decimal(38,5), timestamp or list<int>.', readable(parseType)),
  default: optional('The value when the source lacks the column.', z.json()),
  epoch: optional(
    'The unit of a number that stands for a time.',
    z.enum(Object.keys(NANOS_PER) as EpochUnit[]),
  ),
  encoding: optional('How text spells bytes.', z.enum(['base64', 'hex', 'utf8', 'latin1'])),
});

const maskMethod = z.enum(['drop', 'redact', 'partial', 'pattern', 'hmac', 'none']);

const mask = z.strictObject({
  method: maskMethod,
  keepFirst: optional('partial: characters left readable at the start.', count(0)),
  keepLast: optional('partial: characters left readable at the end.', count(0)),
  pattern: optional('pattern: # keeps a letter or digit, * hides one, and the rest must match.', text),
  optional: optional('Some records or tables lack this column.', z.boolean()),
});

const maskOrMethod = shorthand(maskMethod, mask, (method) => ({ method }));

const explode = z.strictObject({
  from: about('The source list. Each element becomes a row.', text),
  as: defaulted('The name by which columns read the element.', text, 'item'),
  index: defaulted("The name of the element's place in the list, from 0.", text, 'item_index'),
});

const softDelete = z.strictObject({
  column: optional('A boolean column that a delete sets.', text),
  timeColumn: optional('A column for the time of the delete.', text),
});

const sql = z.strictObject({
  table: about('The target. May be schema-qualified, and use ${table} and ${schema}.', nameTemplate),
  mode: defaulted('Keep the current rows, or one row a change.', z.enum(['replicate', 'log']), 'replicate'),
  rowIndexColumn: optional('A number allotted to each source row. May be the key.', text),
  operationColumn: optional('Log mode: Added, Removed, ModifiedOld or ModifiedNew.', text),
  logPreviousValues: defaulted('Log mode: write the ModifiedOld row.', z.boolean(), true),
  positionColumn: optional('Text that sorts in source order.', text),
  eventIdColumn: optional("The change's id.", text),
  eventTimeColumn: optional("The change's time.", text),
  transaction: defaulted('One transaction a batch, or one a row.', z.enum(['atomic', 'rowByRow']), 'atomic'),
  batchSize: optional('A cap on rows a statement.', count(1)),
  create: defaulted('Create the table, and add columns as they appear.', z.boolean(), false),
  maxColumns: defaulted('A cap on the columns that create adds.', count(1), 500),
  softDelete: optional('Replicate mode: mark deleted rows and keep them.', softDelete),
  historyView: optional("Log mode: a view of each row's versions.", text),
});

const parquet = z.strictObject({
  prefix: about('The folder in the lake. May use ${table} and ${schema}.', nameTemplate),
  iceberg: optional('Also keep the current rows as an Iceberg table.', z.boolean()),
});

const columnOrSource = shorthand(z.nullable(text), column, (from) => (from === null ? {} : { from }));

// YAML reads a bare null as no value, and `absent: null` is how people write it.
const absent = z.pipe(
  z.literal([null, 'null', 'unchanged']),
  z.transform((meaning) => meaning ?? 'null'),
);

export const mappingSettings = z.strictObject({
  name: about("The mapping's name, which is also its parameter's.", mappingName),
  source: about('A table name or a glob.', tablePattern),
  excludeSources: defaulted('Tables, or globs, that source must not take.', z.array(tablePattern), []),
  sourceColumns: optional('Names and order for a source that sends none.', names),
  absent: optional('What an update means by leaving a column out.', absent),
  keyTemplates: optional(
    'Source column: a template such as ORDER#{date}#{id}. Rows that do not fit are left out.',
    z.record(text, readable(parseKeyTemplate)),
  ),
  where: optional('Only rows for which this is true.', readable(compileFilter)),
  explode: optional(
    'A list whose elements become the rows.',
    shorthand(text, explode, (from) => explode.parse({ from })),
  ),
  columns: optional('Target column: its source column, or its settings.', z.record(text, columnOrSource)),
  otherColumns: optional(
    'Whether other columns match by name. The default is ignore when columns is given.',
    z.enum(['ignore', 'match']),
  ),
  naming: optional(
    "How created columns and lake columns are spelt. The default is the source's spelling.",
    z.enum(['source', 'snake_case']),
  ),
  restColumn: optional('A JSON column for the source columns that have no target.', text),
  exclude: defaulted('Source columns to leave out.', names, []),
  mask: optional(
    'Source column or dotted path: how to hide it. none keeps it readable.',
    z.record(text, maskOrMethod),
  ),
  hashKeySecret: optional('The Secrets Manager name or ARN of the key for hmac masks.', text),
  keyColumns: optional(
    "By default the target's primary key, else the source's key.",
    names.check(z.minLength(1)),
  ),
  timeZone: defaulted('For values and columns that carry no zone.', timeZone, 'UTC'),
  replaceNul: optional('What stands in for U+0000 in text.', z.string()),
  onTruncate: defaulted('What a source truncate does.', z.enum(['quarantine', 'apply']), 'quarantine'),
  onExpire: defaulted("What DynamoDB's TTL deletes do.", z.enum(['apply', 'ignore']), 'apply'),
  restartedAt: defaulted("When the source's positions began again.", instants, []),
  paused: defaulted("Set this mapping's records aside for redrive.", z.boolean(), false),
  sql: optional(
    'Write to a SQL table.',
    shorthand(z.null(), sql, () => sql.parse({})),
  ),
  parquet: optional(
    'Write to the lake.',
    shorthand(z.null(), parquet, () => parquet.parse({})),
  ),
});

/** A mapping as a user writes it. */
export type MappingInput = z.input<typeof mappingSettings>;

/** A validated mapping, with its defaults filled in. It is plain data, and valid as input again. */
export type Mapping = Readonly<
  z.output<typeof mappingSettings> & {
    otherColumns: 'ignore' | 'match';
    /** No setting: routing adds it, for one table. */
    inherited?: readonly InheritedMask[];
    /** No setting: `--only` names other mappings. */
    isSkipped?: boolean;
  }
>;

/** A mask or an exclusion that a mapping takes over from a broader one. */
export interface InheritedMask {
  /** The broader mapping's name. */
  readonly from: string;
  readonly path: string;
  readonly mask: MaskSettings;
  readonly hashKeySecret?: string;
  readonly isExclusion?: boolean;
}

export type ColumnSettings = z.output<typeof column>;
export type MaskSettings = z.output<typeof mask>;
export type ExplodeSettings = z.output<typeof explode>;
export type SqlSettings = z.output<typeof sql>;

/** The JSON Schema of a mappings file, for editors. It is made from the validator. */
export function mappingJsonSchema(): Record<string, unknown> {
  const { $schema, definitions, ...mapping } = z.toJSONSchema(mappingSettings, {
    io: 'input',
    target: 'draft-7',
  });
  const one = { $ref: '#/definitions/mapping' };
  return {
    $schema,
    title: 'Tailrace mappings',
    anyOf: [one, { type: 'array', items: one, minItems: 1 }],
    definitions: {
      ...(definitions as object),
      mapping: { ...mapping, anyOf: [{ required: ['sql'] }, { required: ['parquet'] }] },
    },
  };
}

/** Gives a setting the description that editors show. */
function about<T extends z.ZodMiniType>(description: string, setting: T): T {
  return setting.check(z.describe(description));
}

function optional<T extends z.ZodMiniType>(description: string, setting: T) {
  return about(description, z.optional(setting));
}

function defaulted<T extends z.ZodMiniType>(
  description: string,
  setting: T,
  value: z.util.NoUndefined<z.output<T>>,
) {
  return about(description, z._default(setting, value));
}

function accepted(setting: z.ZodMiniString<string>, test: (text: string) => boolean, remedy: string) {
  return setting.check(z.refine(test, remedy));
}

/** Text that `read` takes without a `SetupError`. */
function readable(read: (text: string) => unknown) {
  return z.string().check(({ value, issues }) => {
    try {
      read(value);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      issues.push({ code: 'custom', params: error, input: value });
    }
  });
}

/** A setting with a short form, which is expanded so that readers meet only the full one. */
function shorthand<Short extends z.ZodMiniType, Full extends z.ZodMiniType>(
  short: Short,
  full: Full,
  expand: (value: z.output<Short>) => z.output<Full>,
) {
  return z.union([z.pipe(short, z.transform(expand)), full]);
}
