import type { Column, Type } from '../../event/schema.js';
import { fileSchema, fileType, type LakeColumn, OWN_COLUMNS } from './columns.js';
import { positionInEra } from './eras.js';
import { PARTITION_COLUMN } from './layout.js';
import { partitionByOwner } from './owners.js';
import { CHANGE_ID, Ranking, type RankOptions, witnessColumns } from './rank.js';
import { Steps } from './steps.js';
import { type Feature, hasFormat1, keyFields, type LakeTable } from './table.js';

/** Athena and DuckDB run the same SQL, but for these. */
export interface QueryEngine {
  /** The table of raw changes, quoted. */
  readonly relation: string;
  readonly canRead: (column: LakeColumn) => boolean;
  /** A timestamp of `relation`, in epoch microseconds. */
  readonly microseconds: (sql: string) => string;
  /** A column's name, quoted. */
  readonly quote: (name: string) => string;
  /** How a view shows a value of `relation`, whose type in the files is `type`. */
  readonly show: (sql: string, type: Type) => string;
  /** Given the name of a relation (life, parent), a query for (life, origin): where its chain of parents ends. */
  readonly origins: (moves: string) => string;
  readonly fromHex: RankOptions['fromHex'];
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
const EARLIER_CHANGES = 'GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING';
const IS_LISTING = "(_row_role IN ('element', 'emptied') OR (_op = 'delete' AND _row_role IS NULL))";

/** A prefix with no key has only `_history`, and that has no validity interval. */
export function viewsOf(table: LakeTable, engine: QueryEngine): View[] {
  const query = new ViewQuery(table, table.restarts ? inEras(table, engine) : engine);
  return query.key ? [query.current(), query.history()] : [query.history()];
}

/** The engine, over a relation in which each position is in the era of its row's time. */
function inEras(table: LakeTable, engine: QueryEngine): QueryEngine {
  const position = `${positionInEra(table, engine.microseconds('_event_time'), quoteText)} AS _position`;
  const columns = [...fileSchema(table.columns.filter(engine.canRead)).columns, PARTITION].map(({ name }) =>
    name === '_position' ? position : engine.quote(name),
  );
  return { ...engine, relation: `(SELECT ${columns.join(', ')} FROM ${engine.relation})` };
}

/** The changes as they are, for an engine whose `relation` is not fit to be shown. */
export function rawView(table: LakeTable, engine: QueryEngine): View {
  const columns = [...fileSchema(table.columns.filter(engine.canRead)).columns, PARTITION];
  return { suffix: '', columns, sql: selectShown(columns, engine.relation, engine) };
}

class ViewQuery {
  readonly key: readonly string[] | undefined;
  readonly #columns: readonly LakeColumn[];
  readonly #steps: Steps;
  /** Text that sorts a row's changes in the source's order. */
  #rank = '_position';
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
    const fields = (this.key ?? []).map(engine.quote);
    this.#byKey = ['_source_table', ...fields].join(', ');
    this.#steps = new Steps(engine.relation);
    const options = {
      has: (feature: Feature) => this.#has(feature),
      hasFormat1: hasFormat1(table),
      fromHex: engine.fromHex,
    };
    if (this.#has('witnesses')) this.#steps.extend('tailrace_witnesses', witnessColumns(options));
    this.#dropRepeats();
    if (this.#has('witnesses') && options.hasFormat1) this.#dropFormerRepeats();
    if (this.key && this.#has('owners')) this.#byKey = partitionByOwner(this.#steps, fields);
    if (this.key) this.#rankChanges(options);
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
      const isOwn = `max(${this.#setAt(column)}) ${window} = ${this.#rank}`;
      return `CASE WHEN ${isOwn} THEN ${this.engine.quote(column.field)} ELSE ${merged} END`;
    });
    if (this.table.sources.length > 1) outputs.push(own('_source_table'));
    const isLatest = this.#has('elements')
      ? `_row_role = 'element' AND ${this.#rank} = max(CASE WHEN ${IS_LISTING} THEN ${this.#rank} END) ${window}`
      : `_op NOT IN ('delete', 'truncate') AND row_number() OVER (PARTITION BY ${this.#byKey} ORDER BY ${this.#rank} DESC, _event_id DESC) = 1`;
    const conditions = [isLatest];
    if (this.#has('truncates')) conditions.push('tailrace_cut IS NULL');
    if (this.#has('elements') && this.#has('moves')) {
      // A life that ends in a key change, and has no heir, was a resend of what the new key already has.
      const lastOwn = `max(CASE WHEN _row_role = 'moved' THEN '' ELSE ${this.#rank} END) ${window}`;
      conditions.push(`${lastOwn} = max(${this.#rank}) ${window}`);
    }
    return this.#view('_current', outputs, conditions.join(' AND '));
  }

  history(): View {
    const isMerged = this.key && !this.#has('elements');
    const outputs = this.#values((column) => {
      const merged =
        isMerged && this.#merged(column, `OVER (PARTITION BY ${this.#byRow} ORDER BY ${this.#rank})`);
      return merged
        ? `CASE WHEN _op = 'delete' THEN ${this.engine.quote(column.field)} ELSE ${merged} END`
        : undefined;
    });
    const time = { ...own('_event_time'), sql: 'tailrace_time' };
    const position = { ...own('_position'), sql: this.#rank };
    outputs.push(own('_op'), own('_event_id'), position, time, own('_source_table'));
    if (!isMerged) outputs.push(own('_unchanged'));
    if (this.key) {
      const next = this.#has('elements')
        ? `min_by(tailrace_time, CASE WHEN ${IS_LISTING} THEN ${this.#rank} END) OVER (PARTITION BY ${this.#byRow} ORDER BY ${this.#rank} DESC ${EARLIER_CHANGES})`
        : `lead(tailrace_time) OVER (PARTITION BY ${this.#byKey} ORDER BY ${this.#rank}, _event_id)`;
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
   * Of a change's copies the earliest counts, and then the fullest. Of a snapshot's, the latest does: the row may have been
   * something else in between, or the mapping may have gained a column.
   */
  #dropRepeats(): void {
    const copies = `PARTITION BY ${this.#byKey}, _event_id`;
    const arrival = this.#has('witnesses') ? 'tailrace_arrival NULLS FIRST, ' : '';
    const columns: Record<string, string> = {
      tailrace_copy: `row_number() OVER (${copies} ORDER BY CASE WHEN _op = 'snapshot' THEN _position END DESC, ${arrival}_position, tailrace_values DESC, _event_time)`,
      tailrace_time: `CASE WHEN _op = 'snapshot' THEN min(_event_time) OVER (${copies}) ELSE _event_time END`,
    };
    if (arrival)
      columns.tailrace_last_arrival = `max(coalesce(tailrace_resent, tailrace_arrival)) OVER (${copies})`;
    if (this.#has('owners')) columns.tailrace_known_owner = `min(tailrace_owner) OVER (${copies})`;
    this.#steps.extend('tailrace_changes', columns, 'tailrace_copy = 1');
  }

  /** Format 1 gave equal changes one id, so the row that it stored stands for the first of them. */
  #dropFormerRepeats(): void {
    const alike = `PARTITION BY ${this.#byKey}, coalesce(tailrace_former_id, _event_id)`;
    const isStored = `lag(tailrace_former_id IS NULL, 1, false) OVER (${alike} ORDER BY tailrace_former_id NULLS FIRST, _position)`;
    this.#steps.extend('tailrace_new_changes', { tailrace_is_stored: isStored }, 'NOT tailrace_is_stored');
  }

  #rankChanges(options: RankOptions): void {
    const ranking = this.#has('witnesses') ? new Ranking(this.#steps, this.#byKey, options) : undefined;
    if (this.#has('truncates')) this.#listTruncates(ranking);
    if (this.#has('loads')) ranking?.placeLoads(this.#has('truncates') ? 'tailrace_truncates' : undefined);
    this.#rank = ranking?.column ?? this.#rank;
    if (this.#has('truncates')) this.#liftScans();
    if (!this.#has('owners')) return;
    // Both rows of a key change may have one owner, and then the old key's delete must come first.
    const tie = "CASE WHEN strpos(_event_id, '.old') > 0 THEN '' ELSE '0' END";
    this.#steps.extend('tailrace_ranked', { tailrace_rank: `${this.#rank} || ${tie}` });
    this.#rank = 'tailrace_rank';
  }

  #listTruncates(ranking: Ranking | undefined): void {
    // Picking them out of the files is far cheaper, where their positions say it all.
    const sql =
      ranking && (this.#has('arrivals') || this.#has('loads'))
        ? `SELECT _source_table, _event_time, ${ranking.truncateColumns}\nFROM ${this.#steps.last} WHERE _op = 'truncate'`
        : `SELECT _source_table, min(_event_time) AS _event_time, min(_position) AS rank
FROM ${this.engine.relation} WHERE _op = 'truncate' GROUP BY _source_table, _event_id`;
    this.#steps.define('tailrace_truncates', sql);
  }

  /** Our own scans have no place in the log, so they go just above a truncate that was made before they read the row. */
  #liftScans(): void {
    const scan = "nullif(regexp_extract(c._position, '000g[0-9]{16}(?:000[a-z][0-9]+)?$'), '')";
    const truncate = `(SELECT max(t.rank) FROM tailrace_truncates AS t
    WHERE t._source_table = c._source_table AND c._op = 'snapshot' AND t._event_time <= c._event_time)`;
    this.#steps.extend('tailrace_scans', {
      tailrace_lifted: `greatest(${this.#rank}, coalesce(${truncate} || '0000' || ${scan}, ''))`,
    });
    this.#rank = 'tailrace_lifted';
  }

  /** Gives each change the truncate that ended it, if any. */
  #cutAtTruncates(): void {
    const previous = "coalesce(lag(rank) OVER (PARTITION BY _source_table ORDER BY rank), '')";
    this.#steps.add(
      'tailrace_cut_changes',
      `SELECT c.*, t.rank AS tailrace_cut, t._event_time AS tailrace_cut_time
FROM ${this.#steps.last} AS c LEFT JOIN (SELECT *, ${previous} AS previous FROM tailrace_truncates) AS t
ON c._source_table = t._source_table AND c.${this.#rank} >= t.previous AND c.${this.#rank} < t.rank`,
    );
    this.#byKey += ', tailrace_cut';
  }

  /** A life is a key's changes up to a delete. */
  #splitIntoLives(): void {
    const ends = `CASE WHEN _op = 'delete' AND coalesce(_row_role, 'moved') = 'moved' THEN ${this.#rank} END`;
    const since = `max(${ends}) OVER (PARTITION BY ${this.#byKey} ORDER BY ${this.#rank} ${EARLIER_CHANGES})`;
    const life = `min(_event_id) OVER (PARTITION BY ${this.#byKey}, tailrace_since)`;
    this.#steps.add(
      'tailrace_lives',
      `SELECT *, ${life} AS tailrace_life
FROM (SELECT *, ${since} AS tailrace_since FROM ${this.#steps.last}) AS spans`,
    );
  }

  /**
   * A key change ends one life, the parent, and begins another. One that is sent again under another id
   * finds nothing at the old key, so the first into a life counts.
   */
  #pairMoves(): void {
    this.#steps.add(
      'tailrace_moves',
      `SELECT life, min_by(parent, rank) AS parent FROM (
  SELECT min(${this.#rank}) AS rank,
    max(CASE WHEN coalesce(_row_role, '') <> 'moved' THEN tailrace_life END) AS life,
    max(CASE WHEN _row_role = 'moved' THEN tailrace_life END) AS parent
  FROM tailrace_lives GROUP BY ${CHANGE_ID}
) AS pairs WHERE life <> parent GROUP BY life`,
    );
  }

  /** A row is a chain of lives, and is known by the first. */
  #chainLives(): void {
    this.#steps.add('tailrace_origins', this.engine.origins('tailrace_moves'));
    this.#steps.add(
      'tailrace_rows',
      `SELECT c.*, coalesce(o.origin, c.tailrace_life) AS tailrace_row
FROM tailrace_lives AS c LEFT JOIN tailrace_origins AS o ON o.life = c.tailrace_life`,
    );
    this.#byRow = 'tailrace_row';
  }

  /** The value that was set last within `window`. Undefined when every row holds its own. */
  #merged(column: LakeColumn, window: string): string | undefined {
    const isFixed = this.key?.includes(column.field) && !this.#has('moves') && !this.#has('owners');
    if (isFixed || !this.#has('partial')) return undefined;
    const value = `CASE WHEN _op <> 'delete' OR _row_role = 'emptied' THEN ${this.engine.quote(column.field)} END`;
    // DuckDB's max_by passes over a null, but not over an array that holds one.
    return `(max_by(ARRAY[${value}], ${this.#setAt(column)}) ${window})[1]`;
  }

  #setAt(column: LakeColumn): string {
    const isKept = `contains(_unchanged, ${quoteText(column.field)}) OR _known_columns <= ${this.table.columns.indexOf(column)}`;
    return `CASE WHEN ${isKept} THEN '' ELSE ${this.#rank} END`;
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

  /** Values are shown last, so that keys and times are compared as they are stored. */
  #view(suffix: View['suffix'], outputs: readonly Output[], isLive?: string): View {
    const live = isLive ? [`${isLive} AS tailrace_live`] : [];
    const steps = this.#steps.copy();
    steps.add(
      'tailrace_merged',
      select([...outputs.map((output) => aliased(output, this.engine)), ...live], steps.last),
    );
    const sql = `${steps}\n${selectShown(outputs, steps.last, this.engine)}`;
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

const select = (outputs: readonly string[], from: string) =>
  `SELECT\n  ${outputs.join(',\n  ')}\nFROM ${from}`;
const aliased = ({ name, sql }: Output, { quote }: QueryEngine) =>
  sql === quote(name) ? sql : `${sql} AS ${quote(name)}`;
