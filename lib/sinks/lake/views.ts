import type { Column, Type } from '../../event/schema.js';
import { fileSchema, fileType, type LakeColumn, OWN_COLUMNS } from './columns.js';
import { PARTITION_COLUMN } from './layout.js';
import { type Feature, keyFields, type LakeTable } from './table.js';

/** Athena and DuckDB run the same SQL, but for these. */
export interface QueryEngine {
  /** The table of raw changes, quoted. */
  readonly relation: string;
  readonly canRead: (column: LakeColumn) => boolean;
  /** A column's name, quoted. */
  readonly quote: (name: string) => string;
  /** How a view shows a value of `relation`, whose type in the files is `type`. */
  readonly show: (sql: string, type: Type) => string;
  /** Given the name of a relation (life, parent), a query for (life, origin): where its chain of parents ends. */
  readonly origins: (moves: string) => string;
}

export interface View {
  readonly suffix: '' | '_current' | '_history';
  readonly sql: string;
  readonly columns: readonly Column[];
}

type Output = Column & { readonly sql: string };

export const quoteName = (name: string) => `"${name.replaceAll('"', '""')}"`;
export const quoteText = (text: string) => `'${text.replaceAll("'", "''")}'`;

const PARTITION: Column = { name: PARTITION_COLUMN, type: { kind: 'date' } };
const CHANGE_ID = 'substr(_event_id, 1, 22)';
const EARLIER_CHANGES = 'GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING';
const IS_LISTING = "(_row_role IN ('element', 'emptied') OR (_op = 'delete' AND _row_role IS NULL))";

/** A prefix with no key has only `_history`, and that has no validity interval. */
export function viewsOf(table: LakeTable, engine: QueryEngine): View[] {
  const query = new ViewQuery(table, engine);
  return query.key ? [query.current(), query.history()] : [query.history()];
}

/** The changes as they are, for an engine whose `relation` is not fit to be shown. */
export function rawView(table: LakeTable, engine: QueryEngine): View {
  const columns = [...fileSchema(table.columns.filter(engine.canRead)).columns, PARTITION];
  return { suffix: '', columns, sql: selectShown(columns, engine.relation, engine) };
}

class ViewQuery {
  readonly key: readonly string[] | undefined;
  readonly #columns: readonly LakeColumn[];
  readonly #steps: string[] = [];
  #last = '';
  /** Partitions that hold the changes of one key, and of one row under all the keys that it has had. */
  #byKey: string;
  #byRow: string;

  constructor(
    readonly table: LakeTable,
    readonly engine: QueryEngine,
  ) {
    this.#columns = table.columns.filter(engine.canRead);
    const key = keyFields(table);
    this.key = key?.every((name) => this.#columns.some(({ field }) => field === name)) ? key : undefined;
    this.#byKey = ['_source_table', ...(this.key ?? []).map(engine.quote)].join(', ');
    this.#dropRepeats();
    if (this.key && this.#has('truncates')) this.#cutAtTruncates();
    this.#byRow = this.#byKey;
    if (this.key && this.#has('moves')) {
      this.#splitIntoLives();
      this.#pairMoves();
      this.#chainLives();
    }
  }

  current(): View {
    const window = `OVER (PARTITION BY ${this.#byRow})`;
    const outputs = this.#values((column) => {
      const merged = this.#merged(column, window);
      if (!merged || !this.#has('elements')) return merged;
      const isOwn = `max(${this.#setAt(column)}) ${window} = _position`;
      return `CASE WHEN ${isOwn} THEN ${this.engine.quote(column.field)} ELSE ${merged} END`;
    });
    if (this.table.sources.length > 1) outputs.push(own('_source_table'));
    const isLatest = this.#has('elements')
      ? `_row_role = 'element' AND _position = max(CASE WHEN ${IS_LISTING} THEN _position END) ${window}`
      : `_op NOT IN ('delete', 'truncate') AND row_number() OVER (PARTITION BY ${this.#byKey} ORDER BY _position DESC, _event_id DESC) = 1`;
    const isLive = this.#has('truncates') ? `tailrace_cut IS NULL AND ${isLatest}` : isLatest;
    return this.#view('_current', outputs, isLive);
  }

  history(): View {
    const isMerged = this.key && !this.#has('elements');
    const outputs = this.#values((column) => {
      const merged =
        isMerged && this.#merged(column, `OVER (PARTITION BY ${this.#byRow} ORDER BY _position)`);
      return merged
        ? `CASE WHEN _op = 'delete' THEN ${this.engine.quote(column.field)} ELSE ${merged} END`
        : undefined;
    });
    const time = { ...own('_event_time'), sql: 'tailrace_time' };
    outputs.push(own('_op'), own('_event_id'), own('_position'), time, own('_source_table'));
    if (!isMerged) outputs.push(own('_unchanged'));
    if (this.key) {
      const next = this.#has('elements')
        ? `min_by(tailrace_time, CASE WHEN ${IS_LISTING} THEN _position END) OVER (PARTITION BY ${this.#byRow} ORDER BY _position DESC ${EARLIER_CHANGES})`
        : `lead(tailrace_time) OVER (PARTITION BY ${this.#byKey} ORDER BY _position, _event_id)`;
      const end = this.#has('truncates') ? `coalesce(${next}, tailrace_cut_time)` : next;
      outputs.push(
        { ...time, name: '_valid_from' },
        {
          ...time,
          name: '_valid_to',
          sql: `CASE WHEN _op IN ('delete', 'truncate') THEN _event_time ELSE ${end} END`,
        },
      );
    }
    outputs.push({ ...PARTITION, sql: PARTITION_COLUMN });
    return this.#view('_history', outputs);
  }

  /**
   * Of a change's copies the earliest counts. Of a snapshot's, the latest does: the row may have been
   * something else in between, or the mapping may have gained a column.
   */
  #dropRepeats(): void {
    const copies = `PARTITION BY ${this.#byKey}, _event_id`;
    const copy = `row_number() OVER (${copies} ORDER BY CASE WHEN _op = 'snapshot' THEN _position END DESC, _position, _event_time)`;
    const time = `CASE WHEN _op = 'snapshot' THEN min(_event_time) OVER (${copies}) ELSE _event_time END`;
    const numbered = `SELECT *, ${copy} AS tailrace_copy, ${time} AS tailrace_time FROM ${this.engine.relation}`;
    this.#add('tailrace_changes', `SELECT * FROM (${numbered}) AS copies\nWHERE tailrace_copy = 1`);
  }

  /** Gives each change the truncate that ended it, if any. */
  #cutAtTruncates(): void {
    const previous = "coalesce(lag(_position) OVER (PARTITION BY _source_table ORDER BY _position), '')";
    this.#add(
      'tailrace_truncates',
      `SELECT _source_table, _position, _event_time, ${previous} AS previous
FROM (
  SELECT _source_table, min(_position) AS _position, min(_event_time) AS _event_time
  FROM ${this.engine.relation} WHERE _op = 'truncate' GROUP BY _source_table, _event_id
) AS truncates`,
    );
    this.#add(
      'tailrace_cut_changes',
      `SELECT c.*, t._position AS tailrace_cut, t._event_time AS tailrace_cut_time
FROM tailrace_changes AS c LEFT JOIN tailrace_truncates AS t
ON c._source_table = t._source_table AND c._position >= t.previous AND c._position < t._position`,
    );
    this.#byKey += ', tailrace_cut';
  }

  /** A life is a key's changes up to a delete. */
  #splitIntoLives(): void {
    const ends = "CASE WHEN _op = 'delete' AND coalesce(_row_role, 'moved') = 'moved' THEN _position END";
    const since = `max(${ends}) OVER (PARTITION BY ${this.#byKey} ORDER BY _position ${EARLIER_CHANGES})`;
    const life = `min(_event_id) OVER (PARTITION BY ${this.#byKey}, tailrace_since)`;
    this.#add(
      'tailrace_lives',
      `SELECT *, ${life} AS tailrace_life
FROM (SELECT *, ${since} AS tailrace_since FROM ${this.#last}) AS spans`,
    );
  }

  /** A key change ends one life, the parent, and begins another. */
  #pairMoves(): void {
    this.#add(
      'tailrace_moves',
      `SELECT life, max(parent) AS parent FROM (
  SELECT max(CASE WHEN coalesce(_row_role, '') <> 'moved' THEN tailrace_life END) AS life,
    max(CASE WHEN _row_role = 'moved' THEN tailrace_life END) AS parent
  FROM tailrace_lives GROUP BY ${CHANGE_ID}
) AS pairs WHERE life <> parent GROUP BY life`,
    );
  }

  /** A row is a chain of lives, and is known by the first. */
  #chainLives(): void {
    this.#add('tailrace_origins', this.engine.origins('tailrace_moves'));
    this.#add(
      'tailrace_rows',
      `SELECT c.*, coalesce(o.origin, c.tailrace_life) AS tailrace_row
FROM tailrace_lives AS c LEFT JOIN tailrace_origins AS o ON o.life = c.tailrace_life`,
    );
    this.#byRow = 'tailrace_row';
  }

  /** The value that was set last within `window`. Undefined when every row holds its own. */
  #merged(column: LakeColumn, window: string): string | undefined {
    const isFixed = this.key?.includes(column.field) && !this.#has('moves');
    if (isFixed || !this.#has('partial')) return undefined;
    const value = `CASE WHEN _op <> 'delete' OR _row_role = 'emptied' THEN ${this.engine.quote(column.field)} END`;
    // DuckDB's max_by passes over a null, but not over an array that holds one.
    return `(max_by(ARRAY[${value}], ${this.#setAt(column)}) ${window})[1]`;
  }

  #setAt(column: LakeColumn): string {
    const isKept = `contains(_unchanged, ${quoteText(column.field)}) OR _known_columns <= ${this.table.columns.indexOf(column)}`;
    return `CASE WHEN ${isKept} THEN '' ELSE _position END`;
  }

  #values(sqlOf: (column: LakeColumn) => string | undefined): Output[] {
    return this.#columns.map((column) => ({
      name: column.field,
      type: fileType(column.type),
      sql: sqlOf(column) ?? this.engine.quote(column.field),
    }));
  }

  #has(feature: Feature): boolean {
    return this.table.features.includes(feature);
  }

  #add(name: string, sql: string): void {
    this.#steps.push(step(name, sql));
    this.#last = name;
  }

  /** Values are shown last, so that keys and times are compared as they are stored. */
  #view(suffix: View['suffix'], outputs: readonly Output[], isLive?: string): View {
    const live = isLive ? [`${isLive} AS tailrace_live`] : [];
    const merged = step(
      'tailrace_merged',
      select([...outputs.map((output) => aliased(output, this.engine)), ...live], this.#last),
    );
    const shown = selectShown(outputs, 'tailrace_merged', this.engine);
    const sql = `WITH ${[...this.#steps, merged].join(',\n')}\n${shown}`;
    return { suffix, columns: outputs, sql: isLive ? `${sql}\nWHERE tailrace_live` : sql };
  }
}

function selectShown(columns: readonly Column[], from: string, engine: QueryEngine): string {
  return select(
    columns.map(({ name, type }) =>
      aliased({ name, type, sql: engine.show(engine.quote(name), type) }, engine),
    ),
    from,
  );
}

function own(name: (typeof OWN_COLUMNS)[number]['name']): Output {
  return { ...(OWN_COLUMNS.find((column) => column.name === name) as Column), sql: quoteName(name) };
}

const step = (name: string, sql: string) => `${name} AS (\n  ${sql.replaceAll('\n', '\n  ')}\n)`;
const select = (outputs: readonly string[], from: string) =>
  `SELECT\n  ${outputs.join(',\n  ')}\nFROM ${from}`;
const aliased = ({ name, sql }: Output, { quote }: QueryEngine) =>
  sql === quote(name) ? sql : `${sql} AS ${quote(name)}`;
