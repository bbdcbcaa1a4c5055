import { sum } from '../../../event/collections.js';
import { ruleOf } from '../../../event/order.js';
import { nowSeconds } from '../../../event/temporal.js';
import { pick } from '../../state/change.js';
import { patchName } from '../../state/entry.js';
import type { Outcome } from '../../state/outcome.js';
import { ledgerRows, loggedRows, type OwnRows } from '../bookkeeping/entry-rows.js';
import { packRowKeys, timesAt } from '../bookkeeping/packing.js';
import type { Doubts } from '../bookkeeping/verdicts.js';
import type { Catalogue, Syntax, TextColumn } from '../dialect.js';
import { bigint, erasureCount } from '../fragments.js';
import { join, raw, type Statement, sql } from '../statement.js';
import type { Target } from '../table.js';
import { isCascadedTo } from './cascades.js';
import type { TableLayout } from './edit.js';
import type { Write } from './plan.js';
import type { Step } from './steps.js';

/** Writes whose keys are claimed by one statement. */
export interface Round {
  readonly guard: 'ledger' | 'settled' | 'log';
  readonly mustWin?: boolean;
  readonly writes: readonly Write[];
  /** The writes' outcomes. Those from `firstNew` on are of keys that the ledger is unlikely to have. */
  readonly claims: readonly Outcome[];
  readonly firstNew: number;
  /** The writes' steps, in order. Their `claims` are indexes into the round's. */
  readonly steps: readonly { readonly layout: TableLayout; readonly step: Step }[];
}

const guardOf = ({ layout, settled }: Write) =>
  layout.mode === 'log' ? 'log' : settled ? 'settled' : 'ledger';

/** A statement may claim a key once, so mappings that share a target go in different rounds. */
export function roundsOf(writes: readonly Write[]): Round[] {
  const groups: Write[][] = [];
  for (const write of writes) {
    const { layout, stage } = write;
    const excludes = (other: Write) =>
      guardOf(other) !== guardOf(write) ||
      other.stage !== stage ||
      (other.layout !== layout && other.layout.target.tag === layout.target.tag);
    const last = groups.at(-1);
    if (last && !last.some(excludes)) last.push(write);
    else groups.push([write]);
  }
  return groups.map(roundOf);
}

function roundOf(writes: readonly Write[]): Round {
  const first = writes[0] as Write;
  const firstNew = sum(writes, ({ outcomes }) => sum(outcomes, ({ isLikelyNew }) => Number(!isLikelyNew)));
  const claims = new Array<Outcome>(sum(writes, ({ outcomes }) => outcomes.length));
  let [nextKnown, nextNew] = [0, firstNew];
  const steps = writes.flatMap(({ layout, outcomes, steps: own }) => {
    const places = outcomes.map((outcome) => {
      const place = outcome.isLikelyNew ? nextNew++ : nextKnown++;
      claims[place] = outcome;
      return place;
    });
    return own.map((step) => ({ layout, step: { ...step, claims: pick(places, step.claims) } }));
  });
  return { guard: guardOf(first), mustWin: first.mustWin, writes, claims, firstNew, steps };
}

export function doubtsOf({ claims, writes, mustWin }: Round): Doubts {
  const rules = new Set<string | undefined>();
  let [hasNotes, hasPartial, mayHaveMoved] = [false, false, false];
  let trails: Doubts['trails'];
  for (const { entry, change, isUnlinked } of claims) {
    if (entry.trail && trails !== 'unlinked') trails = isUnlinked ? 'unlinked' : 'linked';
    rules.add(ruleOf(entry.newest));
    hasNotes ||= entry.notes !== undefined;
    hasPartial ||= entry.state === 'p';
    mayHaveMoved ||= !change?.event.table.format.hasItems;
  }
  return {
    rules,
    mustWin,
    hasNotes,
    trails,
    hasPartial,
    mayHaveMoved,
    isCascadedTo: writes.some(({ layout }) => isCascadedTo(layout)),
    restart: Math.max(...writes.flatMap(({ layout }) => layout.restarts ?? []), 0),
  };
}

export function claimRows(syntax: Syntax, { guard }: Round, claims: readonly Outcome[]): OwnRows {
  return guard === 'log' ? loggedRows(syntax, claims) : ledgerRows(syntax, claims);
}

/** Begins a statement that locks these ledger keys. The dialect says what becomes of those that have an entry. */
export function blankEntries(syntax: Syntax, rowKeys: readonly string[]): Statement {
  const times = bigint(syntax, timesAt(nowSeconds()));
  return sql`INSERT INTO ${raw(syntax.own('ledger'))} (row_key, times)
    SELECT ${syntax.keyFromHex(raw('r.c0'))}, ${times} FROM ${syntax.rows([packRowKeys(rowKeys)])}`;
}

/** The source rows that a write needs numbers for: digest, position, and 1 if the row is gone. */
export function rowsToNumber({ layout, outcomes }: Write): TextColumn[] | undefined {
  const index = layout.columns.findIndex((column) => column.isRowIndex);
  if (index < 0) return undefined;
  const latest = new Map<string, { position: string; gone: boolean }>();
  for (const { cells, entry, action, change } of outcomes) {
    const sourceRow = cells[index];
    if (typeof sourceRow !== 'string' || (latest.get(sourceRow)?.position ?? '') > entry.newest) continue;
    const gone = action === 'delete' || (action === 'log' && change?.event.op === 'delete');
    latest.set(sourceRow, { position: entry.newest, gone });
  }
  const rows = [...latest.values()];
  return latest.size
    ? [[...latest.keys()], rows.map((row) => row.position), rows.map((row) => (row.gone ? '1' : '0'))]
    : undefined;
}

/**
 * SQL that is true when a target has changed since it was described: its columns, the ones that
 * sources fill, its last truncate, or the erasures. It runs after the claims, so it sees every writer they met.
 */
export function isOutdated(
  dialect: Syntax & Pick<Catalogue, 'fingerprint'>,
  targets: readonly Target[],
): Statement {
  const latest = raw(dialect.latest);
  const tests = targets.flatMap((target) => {
    const { tag, columns, filled, truncate, fingerprint } = target;
    const unfilled = columns
      .filter((column) => !filled.has(column.name))
      .map((column) => patchName(column.name));
    const isFilled = sql`EXISTS (SELECT 1 FROM ${raw(dialect.own('filled'))} WHERE tag = ${tag}
      AND POSITION(CONCAT(' ', name, ' ') IN ${` ${unfilled.join(' ')} `}) > 0${latest})`;
    return [
      sql`COALESCE(${dialect.fingerprint(target)}, '') <> ${fingerprint}`,
      sql`COALESCE((SELECT truncated FROM ${raw(dialect.own('targets'))} WHERE tag = ${tag}${latest}), '-') <> ${truncate?.position ?? ''}`,
      sql`${erasureCount(dialect, dialect.latest)} <> ${bigint(dialect, target.erasureCount ?? 0)}`,
      ...(unfilled.length ? [isFilled] : []),
    ];
  });
  return tests.length ? join(tests, ' OR ') : raw('FALSE');
}

export function recordFilled(syntax: Syntax, targets: readonly Target[]): Statement | undefined {
  const pairs = targets
    .flatMap(({ tag, newlyFilled }) => newlyFilled.map((name) => [tag, patchName(name)] as const))
    .sort();
  if (!pairs.length) return undefined;
  const rows = syntax.rows([pairs.map(([tag]) => tag), pairs.map(([, name]) => name)]);
  return sql`INSERT INTO ${raw(syntax.own('filled'))} (tag, name) SELECT r.c0, r.c1 FROM ${rows} ${raw(syntax.orSkip('tag'))}`;
}

export function isWaitingDue(syntax: Syntax): Statement {
  return sql`EXISTS (SELECT 1 FROM ${raw(syntax.own('waiting'))} WHERE due_at <= ${bigint(syntax, nowSeconds())})`;
}
