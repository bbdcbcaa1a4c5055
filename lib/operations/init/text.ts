import { parse } from 'yaml';

export interface OutlineColumn {
  readonly name: string;
  readonly from?: string;
  readonly type: string;
  readonly epoch?: string;
  /** The mapping does not work without its line, so it is not commented out. */
  readonly isNeeded: boolean;
  readonly hint?: string;
}

/** What `init` has found out about one table or entity. */
export interface Outline {
  readonly name: string;
  readonly source: string;
  readonly table: string;
  readonly keyTemplates?: Readonly<Record<string, string>>;
  readonly where?: string;
  /** The list whose elements are the rows. Such a mapping writes only the columns that it lists. */
  readonly explode?: string;
  readonly columns: readonly OutlineColumn[];
  /** Index keys. */
  readonly exclude?: readonly string[];
  readonly key?: readonly string[];
  readonly keyIsGuessed?: boolean;
  /** Only a control record named it, which the handlers may never be sent. */
  readonly keyIsDefined?: boolean;
  /** Without a key, the changes are logged, with these two columns. */
  readonly log?: { readonly operation: string; readonly position: string };
  readonly positional?: boolean;
}

/** On one line whatever it holds, so that a name cannot end a comment. */
function scalar(text: string): string {
  return /^[a-z_][\w.-]*$/i.test(text) && parse(text) === text ? text : JSON.stringify(text);
}

export function mappingsText(outlines: readonly Outline[], schemaPath: string, hasLake = false): string {
  const blocks = outlines.map((outline) => `- ${[...linesOf(outline, hasLake)].join('\n  ')}\n`);
  return [`# yaml-language-server: $schema=${schemaPath}\n`, ...blocks].join('\n');
}

function* linesOf(outline: Outline, hasLake: boolean): Iterable<string> {
  const { name, source, keyTemplates, where, explode, exclude = [], key, keyIsGuessed, log } = outline;
  yield `name: ${scalar(name)}`;
  yield `source: ${scalar(source)}`;
  if (outline.positional) {
    yield '# The records carry no column names. List them in order:';
    yield '# sourceColumns: [first, second]';
  }
  if (keyTemplates) {
    yield '# Takes the items whose keys fit, and makes a column of each {field}. Items that fit no mapping are left out.';
    yield 'keyTemplates:';
    for (const [column, template] of Object.entries(keyTemplates))
      yield `  ${scalar(column)}: ${scalar(template)}`;
  }
  if (where) yield `where: ${scalar(where)}`;
  if (explode) {
    yield "# A row for each element of the list. Remove this mapping if the parent's JSON column is enough.";
    yield "# The parent's masks do not apply here: repeat those that it needs.";
    yield `explode: ${scalar(explode)}`;
    yield* columnLines(outline.columns);
  } else {
    yield 'naming: snake_case';
    yield '# Columns match by name. Uncomment one to choose its type, or to fill it from another name.';
    yield* columnLines(outline.columns);
    yield 'otherColumns: match';
  }
  if (exclude.length)
    yield `exclude: [${exclude.map(scalar).join(', ')}] # index keys, which repeat other attributes`;
  yield '# mask: { email: redact }';
  if (keyIsGuessed)
    yield '# The records do not name their key, so this is a guess. Check it against the source table.';
  if (key && (keyIsGuessed || outline.keyIsDefined)) yield `keyColumns: [${key.map(scalar).join(', ')}]`;
  yield 'sql:';
  yield `  table: ${scalar(outline.table)}`;
  if (log) {
    yield '  # The records do not name their key, so every change is logged. For a replica, set keyColumns and mode: replicate.';
    yield '  mode: log';
    yield `  operationColumn: ${log.operation}`;
    yield `  positionColumn: ${log.position}`;
  } else yield '  mode: replicate # or log, for one row a change';
  yield '  create: true # makes the table if it is missing, and adds columns as they appear';
  // An Iceberg table needs a key.
  yield `${hasLake ? '' : '# '}parquet: { prefix: ${scalar(name)}${log ? '' : ', iceberg: true'} }`;
}

function* columnLines(columns: readonly OutlineColumn[]): Iterable<string> {
  const hasNeeded = columns.some(({ isNeeded }) => isNeeded);
  yield `${hasNeeded ? '' : '# '}columns:`;
  for (const { name, from, type, epoch, isNeeded, hint } of columns) {
    const settings = Object.entries({ from, type, epoch }).flatMap(([setting, value]) =>
      value === undefined ? [] : `${setting}: ${scalar(value)}`,
    );
    yield `${isNeeded ? '' : '# '}  ${scalar(name)}: { ${settings.join(', ')} }${hint ? ` # ${hint}` : ''}`;
  }
}
