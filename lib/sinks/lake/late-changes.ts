import { IMPRINT_LENGTH, NO_ROW, PARTS, UNIQUE, UNKNOWN } from '../../event/imprint.js';
import { RULES } from '../../event/order.js';
import type { Steps } from './steps.js';

/*
 * `latenessOf`, in SQL. A view has a key's whole history, so no change has to wait. But it cannot take the
 * changes one by one, so it judges runs: changes that arrived in a row, each starting from the one before.
 */

const part = (name: keyof typeof PARTS, imprint = 'tailrace_imprint') =>
  `substr(${imprint}, ${PARTS[name][0] + 1}, ${PARTS[name][1]})`;

const [NEW, OLD] = [part('new'), part('old')];
const IMAGE = UNKNOWN.length;
const IS_UNIQUE = `${part('kind')} = '${UNIQUE}'`;
// The rows of an exploded list share their rank, so frames count groups.
const ALL_BEFORE = 'GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING';
const ONE_BEFORE = 'GROUPS BETWEEN 1 PRECEDING AND 1 PRECEDING';
const ONE_AFTER = 'GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING';

/** Adds the steps that find the changes which a producer with no log position has sent again, or late. */
export class LateChanges {
  /** SQL for whether a change was sent again without those that followed it, and so keeps its first arrival. */
  readonly isResent = 'tailrace_is_resent';

  constructor(
    readonly steps: Steps,
    readonly byKey: string,
  ) {
    const isOldKey = `strpos(_event_id, '.old') > 0 AND length(tailrace_extra) > ${IMPRINT_LENGTH}`;
    steps.extend('tailrace_imprints', {
      tailrace_imprint: `CASE WHEN tailrace_rule = '${RULES.arrival}'
    THEN substr(tailrace_extra, CASE WHEN ${isOldKey} THEN ${IMPRINT_LENGTH + 1} ELSE 1 END, ${IMPRINT_LENGTH}) END`,
    });
    const since = (frame: string) =>
      `OVER (PARTITION BY ${byKey}, tailrace_shard, tailrace_rule ORDER BY tailrace_arrival DESC ${frame})`;
    const newest = `first_value(${NEW}) ${since(ALL_BEFORE)}`;
    const latest = `first_value(tailrace_clock) ${since(ALL_BEFORE)}`;
    const [next, prior] = [`max(${OLD}) ${since(ONE_BEFORE)}`, `max(${NEW}) ${since(ONE_AFTER)}`];
    steps.extend('tailrace_repeats', {
      tailrace_passed: `min(tailrace_last_arrival) ${since(ALL_BEFORE)}`,
      tailrace_is_behind: `CASE WHEN '${UNKNOWN}' IN (${OLD}, ${newest}) THEN tailrace_clock <= ${latest}
    WHEN ${OLD} <> ${newest} THEN tailrace_clock <= ${latest} OR ${next} = ${NEW}
    ELSE ${next} = ${NEW} AND (tailrace_clock < ${latest}
      OR tailrace_clock = ${latest} AND ${OLD} = coalesce(${prior}, '${NO_ROW}')) END`,
    });
    // Once a resend is taken for the next change, so are those that come again after it.
    steps.extend('tailrace_resends', {
      [this.isResent]:
        `${IS_UNIQUE} AND tailrace_passed < tailrace_last_arrival AND bool_and(tailrace_passed >= tailrace_last_arrival OR coalesce(tailrace_is_behind, false))
    OVER (PARTITION BY ${byKey}, tailrace_passed ORDER BY tailrace_last_arrival)`,
    });
  }

  /** SQL for a rank that puts each late run just below the change that shows it to be late. */
  rank(placed: string, hasTruncates: boolean): string {
    const byKey = hasTruncates ? this.#sinceTruncate(placed) : this.byKey;
    this.#splitIntoRuns(placed, byKey);
    this.#findEvidence(placed, `${byKey}, tailrace_stretch`);
    const inRun = `OVER (PARTITION BY ${byKey}, tailrace_run)`;
    this.steps.extend('tailrace_suspects', { tailrace_ceiling: `max(tailrace_evidence) ${inRun}` });
    const leftBy = (condition: string) =>
      `substr(max(CASE WHEN ${condition} THEN ${placed} || coalesce(${NEW}, '${UNKNOWN}') END)
    OVER (PARTITION BY ${byKey} ORDER BY tailrace_run ${ALL_BEFORE}), -${IMAGE})`;
    this.steps.extend('tailrace_rejoins', {
      tailrace_rejoins: `${leftBy('tailrace_ceiling IS NULL')} IN (${OLD}, ${NEW}) OR ${leftBy('true')} = ${NEW}`,
    });
    // A run that comes to the row as it stood is a restart, or carries on after another's resend.
    return `CASE WHEN tailrace_ceiling IS NULL OR coalesce(bool_or(tailrace_rejoins) ${inRun}, false) THEN ${placed}
    ELSE split_part(tailrace_ceiling, 'zx', 1) || 'zw' || ${placed} END`;
  }

  #sinceTruncate(placed: string): string {
    this.steps.extend('tailrace_emptyings', {
      tailrace_emptied: `max(CASE WHEN _op = 'truncate' THEN ${placed} END) OVER (PARTITION BY _source_table ORDER BY ${placed})`,
    });
    return `${this.byKey}, tailrace_emptied`;
  }

  /** A stretch is as many runs as have the same columns. Each of the two is known by its first change's rank. */
  #splitIntoRuns(placed: string, byKey: string): void {
    const inOrder = (frame = '') => `OVER (PARTITION BY ${byKey} ORDER BY ${placed}${frame && ` ${frame}`})`;
    this.steps.extend('tailrace_neighbours', {
      tailrace_prior: `max(tailrace_imprint) ${inOrder(ONE_BEFORE)}`,
      tailrace_next: `max(tailrace_imprint) ${inOrder(ONE_AFTER)}`,
    });
    const first = (goesOn: string) => `max(CASE WHEN ${goesOn} THEN NULL ELSE ${placed} END) ${inOrder()}`;
    this.steps.extend('tailrace_runs', {
      tailrace_stretch: first(sharesColumns('tailrace_prior', 'tailrace_imprint')),
      tailrace_run: first(sharesRun('tailrace_prior', 'tailrace_imprint')),
    });
  }

  /** For a run's last change: an earlier copy of it that another has followed, or the change whose gap its run fills. */
  #findEvidence(placed: string, byStretch: string): void {
    const earlier = (frame: string, alike = '') =>
      `OVER (PARTITION BY ${byStretch}${alike && `, ${alike}`} ORDER BY tailrace_run ${frame})`;
    const copy = (alike: string) =>
      `max(CASE WHEN ${part('old', 'tailrace_next')} = ${NEW} THEN ${placed} END) ${earlier(ALL_BEFORE, alike)}`;
    const latest = `max(tailrace_clock) ${earlier(ALL_BEFORE)}`;
    const start = (sql: string) =>
      `max(CASE WHEN ${placed} = tailrace_run THEN ${sql} END) ${earlier(ONE_BEFORE)}`;
    const ownStart = `min_by(${OLD}, ${placed}) OVER (PARTITION BY ${byStretch}, tailrace_run)`;
    this.steps.extend('tailrace_evidence', {
      tailrace_evidence: `CASE WHEN ${sharesRun('tailrace_imprint', 'tailrace_next')} THEN NULL ELSE coalesce(
    ${copy('tailrace_imprint')},
    CASE WHEN NOT ${IS_UNIQUE} AND tailrace_clock < ${latest} THEN ${copy(part('change'))} END,
    CASE WHEN tailrace_clock <= ${latest} AND ${NEW} = ${start(OLD)}
      AND coalesce(${start(part('new', 'tailrace_prior'))} = ${ownStart}, ${NEW} <> '${NO_ROW}')
      THEN ${start(placed)} END) END`,
    });
  }
}

const sharesColumns = (a: string, b: string) =>
  `${part('columns', a)} = ${part('columns', b)} AND ${part('new', b)} <> '${UNKNOWN}'`;

/** A change that comes twice running does not end its run. */
const sharesRun = (a: string, b: string) =>
  `${sharesColumns(a, b)} AND (${part('new', a)} = ${part('old', b)} OR ${part('images', a)} = ${part('images', b)})`;
