import { BY_LOG, CLOCK_DIGITS, IMAGE_DIGITS, MARK, RULES, SHARD_LETTERS } from '../../event/order.js';
import { LateChanges } from './late-changes.js';
import type { Steps } from './steps.js';
import type { Feature } from './table.js';

/*
 * `compare`, in SQL. It judges pairs, and a view needs one text to sort by: the rank. A change's rank is its
 * position, but for the few whose position sorts wrongly. Those are put just above what they follow, by
 * adding to its rank, which keeps them below the next change. lib/event/order.ts has the form of a position.
 */

export interface RankOptions {
  readonly has: (feature: Feature) => boolean;
  readonly hasFormat1: boolean;
  /** The number that some hex digits stand for. */
  readonly fromHex: (sql: string) => string;
}

const ERA = '^(?:00|0d[0-9]{13})';
/** Format 1 had a log position, 0 for a load or 1, and the time; or the time, and 0 or 1. Then came arrival. */
const FORMER_FORM = `'${ERA}(?:2.*?([01])0g([0-9]{13})[0-9]{3}|10g([0-9]{13})[0-9]{3}([01]))((?:[^01]|.[^0]|..[^g]).*)'`;

export const CHANGE_ID = 'substr(_event_id, 1, 22)';
const ERA_TEXT = `regexp_extract(_position, '${ERA}')`;
const PLACE = `split_part(_position, '${MARK}', 1)`;
const IS_LOAD = `tailrace_rule IN ('${RULES.load}', '${RULES.snapshot}')`;

/** Where a regular expression or a split finds nothing, DuckDB gives empty text and Trino null. */
const orNull = (sql: string) => `nullif(${sql}, '')`;
const formerPart = (position: string, group: number) =>
  orNull(`regexp_extract(${position}, ${FORMER_FORM}, ${group})`);
const formerClock = (position: string) =>
  `CAST(coalesce(${formerPart(position, 2)}, ${formerPart(position, 3)}) AS bigint)`;
const isFormerLoad = (position: string) =>
  `coalesce(${formerPart(position, 1)}, ${formerPart(position, 4)}) = '0'`;
const above = (rank: string, tie: string) => `${rank} || 'z' || ${tie}`;

/** What a position holds beside its place. Each is null in a position that has no witnesses. */
export function witnessColumns({ fromHex }: RankOptions): Record<string, string> {
  const [sending, stamp] = [2, 3].map((part) => orNull(`split_part(_position, 'zy', ${part})`));
  return {
    tailrace_arrival: orNull(`split_part(${sending}, 'zx', 1)`),
    tailrace_extra: orNull(`split_part(${sending}, 'zx', 2)`),
    tailrace_rule: `substr(${stamp}, 1, 1)`,
    tailrace_clock: fromHex(`substr(${stamp}, 2, ${CLOCK_DIGITS})`),
    tailrace_shard: `substr(${stamp}, ${2 + CLOCK_DIGITS}, ${SHARD_LETTERS})`,
  };
}

/** The `tailrace_arrival` of a position. */
export function arrivalOf(position: string): string | undefined {
  return position.split('zy')[1]?.split('zx')[0];
}

/** Adds the steps that rank changes, each of which has its witnesses and `tailrace_last_arrival`. */
export class Ranking {
  /** The column that holds the best rank so far. */
  column = 'tailrace_placed';

  /** `byKey` is the partition that holds one row's changes. */
  constructor(
    readonly steps: Steps,
    readonly byKey: string,
    readonly options: RankOptions,
  ) {
    const { has } = options;
    if (has('arrivals') || has('loads')) this.#noteSending();
    const late = has('arrivals') ? new LateChanges(steps, byKey) : undefined;
    this.#place(late?.isResent ?? '');
    if (late) this.#rank('tailrace_in_time', late.rank(this.column, has('truncates')));
    // A key change that carries values is one step in its row's history, however late each of its keys finds it.
    if (late && has('moves'))
      this.#rank(
        'tailrace_paired',
        `CASE WHEN tailrace_imprint IS NULL THEN ${this.column}
    ELSE min(${this.column}) OVER (PARTITION BY _source_table, ${CHANGE_ID}) END`,
      );
    if (options.hasFormat1) this.#followFormat1();
  }

  /**
   * A load goes just above the highest change that it follows. `truncates` names a relation of
   * (_source_table, rank, clock, shard, arrival).
   */
  placeLoads(truncates?: string): void {
    const { fromHex } = this.options;
    const isSnapshot = `tailrace_rule = '${RULES.snapshot}'`;
    const coversUntil = fromHex(`substr(tailrace_extra, 1, ${CLOCK_DIGITS})`);
    const change = `CASE WHEN ${IS_LOAD} THEN NULL ELSE ${this.column} END`;
    const highestBy = (order: string) => `max(${change}) OVER (PARTITION BY ${this.byKey} ORDER BY ${order})`;
    const sent = `CASE WHEN tailrace_rule = '${RULES.load}' THEN tailrace_clock ELSE tailrace_sent END`;
    const covered = highestBy(`CASE WHEN ${isSnapshot} THEN ${coversUntil} ELSE ${this.#clock} END`);
    const followed = [
      highestBy(`${sent}, tailrace_arrival NULLS FIRST`),
      `CASE WHEN ${isSnapshot} THEN ${covered} END`,
    ];
    if (truncates) {
      const isSentBefore =
        'CASE WHEN t.shard = tailrace_shard THEN t.arrival < tailrace_arrival ELSE t.clock <= tailrace_clock END';
      followed.push(`(SELECT max(t.rank) FROM ${truncates} AS t
    WHERE t._source_table = c._source_table AND ${IS_LOAD} AND CASE WHEN ${isSnapshot}
      THEN ${isSentBefore} OR t.clock <= ${coversUntil} ELSE ${isSentBefore} AND t.clock <= tailrace_clock END)`);
    }
    this.steps.extend('tailrace_loads', {
      tailrace_followed: `greatest(${followed.map((each) => `coalesce(${each}, '')`).join(',\n    ')})`,
    });
    const justBelow = (place: string) => `${ERA_TEXT} || ${place} || '${MARK}0'`;
    // A snapshot follows nothing from the place at which it was read onward.
    const readAt = justBelow(`substr(tailrace_extra, ${CLOCK_DIGITS + 1})`);
    // Where times stand in for the log, and the load has one too, that says exactly where it goes.
    const isTimed = `tailrace_rule = '${RULES.load}' AND tailrace_extra IS NOT NULL AND tailrace_followed < ${ERA_TEXT} || '${BY_LOG}'`;
    const floor = `CASE
      WHEN ${isTimed} THEN ${justBelow('tailrace_extra')}
      WHEN tailrace_followed < ${this.column} THEN NULL
      WHEN ${isSnapshot} THEN least(tailrace_followed, ${readAt})
      WHEN ${IS_LOAD} THEN tailrace_followed END`;
    this.#rank('tailrace_loaded', `coalesce(${above(floor, this.column)}, ${this.column})`);
  }

  /** The columns of a truncate that `placeLoads` needs. */
  get truncateColumns(): string {
    return `${this.column} AS rank, ${this.#clock} AS clock, tailrace_shard AS shard, tailrace_arrival AS arrival`;
  }

  get #clock(): string {
    return this.options.hasFormat1
      ? `coalesce(tailrace_clock, ${formerClock('_position')})`
      : 'tailrace_clock';
  }

  /**
   * A record was sent no earlier than the latest clock that came before it in its shard. That time, and
   * then arrival, gives arrival's order within a shard and the clocks' order across shards.
   */
  #noteSending(): void {
    const { has } = this.options;
    // Truncates and key changes have the ranks of different keys compared.
    const among = has('arrivals') && (has('truncates') || has('moves')) ? '_source_table' : this.byKey;
    const latest = `max(tailrace_clock) OVER (PARTITION BY ${among}, tailrace_shard ORDER BY tailrace_arrival)`;
    this.steps.extend('tailrace_sendings', { tailrace_sent: `coalesce(${latest}, ${this.#clock})` });
  }

  /**
   * Within its place, a change goes by its last arrival: equal changes share an id, so what looks like a
   * repeat may be a value that has come back. A producer that resends in order ends where it was.
   */
  #place(isResent: string): void {
    const { has } = this.options;
    const arrival = `CASE WHEN _op IN ('snapshot', 'truncate')${isResent && ` OR ${isResent}`} THEN tailrace_arrival ELSE tailrace_last_arrival END`;
    const latest = `coalesce(replace(_position, 'zy' || tailrace_arrival, 'zy' || ${arrival}), _position)`;
    const cases: string[] = [];
    if (has('arrivals')) {
      // In the form that format 1 gave a time, so that the two sort together.
      const time = `'10g' || lpad(CAST(tailrace_sent AS varchar), 13, '0') || '0001'`;
      const rest = `substr(${latest}, strpos(_position, 'zy') + 2)`;
      cases.push(`WHEN '${RULES.arrival}' THEN ${ERA_TEXT} || ${time} || ${rest}`);
    }
    if (has('images'))
      cases.push(`WHEN '${RULES.images}' THEN replace(${latest}, '${MARK}', '${MARK}' || ${this.#link()})`);
    this.#rank(
      'tailrace_placed',
      cases.length > 0 ? `CASE tailrace_rule\n    ${cases.join('\n    ')}\n    ELSE ${latest} END` : latest,
    );
  }

  /** Of one instant's changes, the last leaves an image that none replaces, and the first replaces one that none left. */
  #link(): string {
    const image = `coalesce(substr(tailrace_extra, 1, ${IMAGE_DIGITS}), 'unknown')`;
    const old = `coalesce(nullif(substr(tailrace_extra, ${IMAGE_DIGITS + 1}, ${IMAGE_DIGITS}), ${image}), '')`;
    const all = (sql: string) => `array_agg(${sql}) OVER (PARTITION BY ${this.byKey}, ${PLACE})`;
    return `CASE
      WHEN NOT contains(${all(old)}, ${image}) THEN '2'
      WHEN contains(${all(image)}, ${old}) THEN '1' ELSE '0' END`;
  }

  /**
   * Positions of format 1 keep their order. A change goes above the highest of them that arrived before it,
   * if that is at its place, or is a load which was read before the change.
   */
  #followFormat1(): void {
    const arrival = `CASE WHEN ${isFormerLoad('_position')} THEN '' ELSE ${formerPart('_position', 5)} END`;
    const former = `CASE WHEN tailrace_arrival IS NULL THEN _position END`;
    this.steps.extend('tailrace_formers', {
      tailrace_former: `max(${former}) OVER (PARTITION BY ${this.byKey}\n    ORDER BY coalesce(tailrace_arrival, ${arrival}))`,
    });
    const gap = `${formerClock('tailrace_former')} - tailrace_clock`;
    const isAtPlace = `starts_with(tailrace_former, ${PLACE}) AND (_op <> 'snapshot' OR ${isFormerLoad('tailrace_former')})`;
    this.#rank(
      'tailrace_upgraded',
      `CASE WHEN tailrace_former > ${this.column} AND NOT ${IS_LOAD} AND (
    ${isAtPlace}
    OR ${isFormerLoad('tailrace_former')} AND ${gap} < 0
  ) THEN ${above('tailrace_former', this.column)} ELSE ${this.column} END`,
    );
  }

  #rank(column: string, sql: string): void {
    this.steps.extend(`${column}_changes`, { [column]: sql });
    this.column = column;
  }
}
