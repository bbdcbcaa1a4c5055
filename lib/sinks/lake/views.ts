import type { Column } from '../../event/schema.js';
import { fileType, type LakeColumn, OWN_COLUMNS } from './columns.js';
import { PARTITION_COLUMN } from './layout.js';
import { type Feature, keyFields, type LakeTable } from './table.js';

/** Athena and DuckDB run the same SQL, but for these. */
export interface QueryEngine {
  /** The table of raw changes, quoted. */
  readonly relation: string;
  readonly canRead: (column: LakeColumn) => boolean;
}

export interface View {
  readonly suffix: '_current' | '_history';
  readonly sql: string;
  readonly columns: readonly Column[];
}

type Output = Column & { readonly sql: string };

export const quoteName = (name: string) => `"${name.replaceAll('"', '""')}"`;
export const quoteText = (text: string) => `'${text.replaceAll("'", "''")}'`;

const CHANGE_ID = 'substr(_event_id, 1, 22)';
const EARLIER_CHANGES = 'GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING';
const IS_LISTING = "(_row_role IN ('element', 'emptied') OR (_op = 'delete' AND _row_role IS NULL))";

/** A prefix with no key has only `_history`, and that has no validity interval. */
export function viewsOf(table: LakeTable, engine: QueryEngine): View[] {
  const query = new ViewQuery(table, engine);
  return query.key ? [query.current(), query.history()] : [query.history()];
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
    this.#byKey = ['_source_table', ...(this.key ?? []).map(quoteName)].join(', ');
    this.#dropRepeats();
    if (this.key && this.#has('truncates')) this.#cutAtTruncates();
    this.#byRow = this.#byKey;
    if (this.key && this.#has('moves')) this.#followMoves();
  }

  current(): View {
    const window = `OVER (PARTITION BY ${this.#byRow})`;
    const outputs = this.#values((column) => {
      const merged = this.#merged(column, window);
      if (!merged || !this.#has('elements')) return merged;
      const isOwn = `max(${this.#setAt(column)}) ${window} = _position`;
      return `CASE WHEN ${isOwn} THEN ${quoteName(column.field)} ELSE ${merged} END`;
    });
    if (this.table.sources.length > 1) outputs.push(own('_source_table'));
    const isLatest = this.#has('elements')
      ? `_row_role = 'element' AND _position = max(CASE WHEN ${IS_LISTING} THEN _position END) ${window}`
      : `_op NOT IN ('delete', 'truncate') AND row_number() OVER (PARTITION BY ${this.#byKey} ORDER BY _position DESC, _event_id DESC) = 1`;
    const isLive = this.#has('truncates') ? `tailrace_cut IS NULL AND ${isLatest}` : isLatest;
    const merged = select([...outputs.map(aliased), `${isLive} AS tailrace_live`], this.#last);
    const names = outputs.map(({ name }) => quoteName(name));
    const sql = `${select(names, 'tailrace_merged')}\nWHERE tailrace_live`;
    return { suffix: '_current', columns: outputs, sql: this.#with([step('tailrace_merged', merged)], sql) };
  }

  history(): View {
    const isMerged = this.key && !this.#has('elements');
    const outputs = this.#values((column) => {
      const merged =
        isMerged && this.#merged(column, `OVER (PARTITION BY ${this.#byRow} ORDER BY _position)`);
      return merged
        ? `CASE WHEN _op = 'delete' THEN ${quoteName(column.field)} ELSE ${merged} END`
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
    outputs.push({ name: PARTITION_COLUMN, type: { kind: 'date' }, sql: PARTITION_COLUMN });
    return {
      suffix: '_history',
      columns: outputs,
      sql: this.#with([], select(outputs.map(aliased), this.#last)),
    };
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

  /** A life is a key's changes up to a delete. Key changes chain lives together, back to the first. */
  #followMoves(): void {
    const ends = "CASE WHEN _op = 'delete' AND coalesce(_row_role, 'moved') = 'moved' THEN _position END";
    const since = `max(${ends}) OVER (PARTITION BY ${this.#byKey} ORDER BY _position ${EARLIER_CHANGES})`;
    const life = `min(_event_id) OVER (PARTITION BY ${this.#byKey}, tailrace_since)`;
    this.#add(
      'tailrace_lives',
      `SELECT *, ${life} AS tailrace_life
FROM (SELECT *, ${since} AS tailrace_since FROM ${this.#last}) AS spans`,
    );
    this.#add(
      'tailrace_moves',
      `SELECT life, max(parent) AS parent FROM (
  SELECT max(CASE WHEN coalesce(_row_role, '') <> 'moved' THEN tailrace_life END) AS life,
    max(CASE WHEN _row_role = 'moved' THEN tailrace_life END) AS parent
  FROM tailrace_lives GROUP BY ${CHANGE_ID}
) AS pairs WHERE life <> parent GROUP BY life`,
    );
    this.#add(
      'tailrace_ancestors (life, ancestor, hops)',
      `SELECT life, parent, 1 FROM tailrace_moves
UNION ALL
SELECT a.life, m.parent, a.hops + 1
FROM tailrace_ancestors AS a JOIN tailrace_moves AS m ON m.life = a.ancestor`,
    );
    this.#add(
      'tailrace_rows',
      `SELECT c.*, coalesce(a.origin, c.tailrace_life) AS tailrace_row
FROM tailrace_lives AS c
LEFT JOIN (SELECT life, max_by(ancestor, hops) AS origin FROM tailrace_ancestors GROUP BY life) AS a
ON a.life = c.tailrace_life`,
    );
    this.#byRow = 'tailrace_row';
  }

  /** The value that was set last within `window`. Undefined when every row holds its own. */
  #merged(column: LakeColumn, window: string): string | undefined {
    const isFixed = this.key?.includes(column.field) && !this.#has('moves');
    if (isFixed || !this.#has('partial')) return undefined;
    const value = `CASE WHEN _op <> 'delete' OR _row_role = 'emptied' THEN ${quoteName(column.field)} END`;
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
      sql: sqlOf(column) ?? quoteName(column.field),
    }));
  }

  #has(feature: Feature): boolean {
    return this.table.features.includes(feature);
  }

  #add(name: string, sql: string): void {
    this.#steps.push(step(name, sql));
    this.#last = name;
  }

  #with(steps: readonly string[], sql: string): string {
    return `WITH ${this.#has('moves') ? 'RECURSIVE ' : ''}${[...this.#steps, ...steps].join(',\n')}\n${sql}`;
  }
}

function own(name: (typeof OWN_COLUMNS)[number]['name']): Output {
  return { ...(OWN_COLUMNS.find((column) => column.name === name) as Column), sql: quoteName(name) };
}

const step = (name: string, sql: string) => `${name} AS (\n  ${sql.replaceAll('\n', '\n  ')}\n)`;
const select = (outputs: readonly string[], from: string) =>
  `SELECT\n  ${outputs.join(',\n  ')}\nFROM ${from}`;
const aliased = ({ name, sql }: Output) => (sql === quoteName(name) ? sql : `${sql} AS ${quoteName(name)}`);
