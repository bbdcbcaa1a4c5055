import { ruleOf } from '../../../event/order.js';
import { nowSeconds } from '../../../event/temporal.js';
import type { Entry } from '../../state/entry.js';
import { patchName } from '../../state/entry.js';
import type { Outcome } from '../../state/outcome.js';
import type { Doubts } from '../bookkeeping/ledger.js';
import { encodeNotes } from '../bookkeeping/ledger.js';
import type { Catalogue, Syntax, TextColumn } from '../dialect.js';
import { bigint, erasureCount } from '../fragments.js';
import { join, raw, type Statement, sql } from '../statement.js';
import type { Target } from '../table.js';
import { isCascadedTo } from './cascades.js';
import type { Write } from './plan.js';
import type { Step } from './steps.js';

/** Writes whose keys are claimed by one statement. */
export interface Round {
  readonly guard: 'ledger' | 'settled' | 'log';
  readonly mustWin?: boolean;
  claims: readonly Outcome[];
  /** `first` is the index in `claims` of the write's first outcome. */
  readonly writes: { readonly write: Write; readonly first: number }[];
}

/** A statement may claim a key once, so mappings that share a target go in different rounds. */
export function roundsOf(writes: readonly Write[]): Round[] {
  const rounds: Round[] = [];
  for (const write of writes) {
    const { layout, outcomes, settled } = write;
    const guard = layout.mode === 'log' ? 'log' : settled ? 'settled' : 'ledger';
    let round = rounds.at(-1);
    const shares = ({ write: other }: Round['writes'][number]) =>
      other.stage !== write.stage ||
      (other.layout !== layout && other.layout.target.tag === layout.target.tag);
    if (round?.guard !== guard || round.writes.some(shares)) {
      round = { guard, mustWin: write.mustWin, claims: [], writes: [] };
      rounds.push(round);
    }
    round.writes.push({ write, first: round.claims.length });
    round.claims = round.claims.concat(outcomes);
  }
  return rounds;
}

const hasNotes = (claims: readonly Outcome[]) => claims.some(({ entry }) => entry.notes);

export function doubtsOf({ claims, writes, mustWin }: Round): Doubts {
  const rules = new Set<string | undefined>();
  for (const { entry } of claims) rules.add(ruleOf(entry.newest));
  return {
    rules,
    mustWin,
    hasNotes: hasNotes(claims),
    mayHaveMoved: claims.some(({ change }) => !change?.event.table.format.hasItems),
    isCascadedTo: writes.some(({ write }) => isCascadedTo(write.layout)),
    restart: Math.max(...writes.flatMap(({ write }) => write.layout.restarts ?? []), 0),
  };
}

export function stepsOfRound(round: Round): { write: Write; step: Step; first: number }[] {
  return round.writes.flatMap(({ write, first }) => write.steps.map((step) => ({ write, step, first })));
}

/** Sends columns of text without the beginning that all their cells share. */
export class Packer {
  readonly data: TextColumn[] = [];

  /** SQL for the claims' ledger keys, and for their parts, which sort the same way but faster. */
  addKeys(claims: readonly Outcome[]): { rowKey: Statement; parts: Statement[] } {
    const key = this.#send(claims.map((claim) => claim.key));
    const tag = this.add(claims.map((claim) => claim.tag));
    return { rowKey: sql`CONCAT(${tag}, ${key})`, parts: [tag, key] };
  }

  /** SQL for the column's cells, read from `syntax.rows(data)`. */
  add(cells: TextColumn): Statement {
    const [first = null] = cells;
    if (cells.every((cell) => cell === first)) return first === null ? raw('NULL') : sql`${first}`;
    if (cells.includes(null)) return this.#send(cells);
    // What the least and the greatest share, all share.
    let [least, greatest] = [first as string, first as string];
    for (const cell of cells as string[]) {
      if (cell > greatest) greatest = cell;
      else if (cell < least) least = cell;
    }
    let shared = 0;
    while (least[shared] === greatest[shared]) shared++;
    if (shared === 0) return this.#send(cells);
    return sql`CONCAT(${least.slice(0, shared)}, ${this.#send(cells.map((cell) => (cell as string).slice(shared)))})`;
  }

  #send(cells: TextColumn): Statement {
    return raw(`r.c${this.data.push(cells) - 1}`);
  }
}

/** The bookkeeping's row for each claim: `rows`, and SQL over it for each column. */
export function claimRows(syntax: Syntax, guard: Round['guard'], claims: readonly Outcome[]) {
  const packer = new Packer();
  const column = (cellOf: (entry: Entry) => string | null) =>
    packer.add(claims.map((claim) => cellOf(claim.entry)));
  const { rowKey, parts: keyParts } = packer.addKeys(claims);
  const values: Record<string, Statement> = {
    row_key: rowKey,
    committed_at: bigint(
      syntax,
      column((entry) => String(entry.committedAt)),
    ),
    written_at: bigint(syntax, nowSeconds()),
  };
  if (guard !== 'log') {
    const newest = column((entry) => entry.newest);
    const patches = column(encodePatches);
    Object.assign(values, {
      newest,
      origin: bigint(
        syntax,
        column((entry) => String(entry.origin)),
      ),
      state: column((entry) => entry.state),
      base: column((entry) => (entry.base === entry.newest ? null : entry.base)),
      patches: claims.some(({ entry }) => entry.patches) ? patchesAsJson(patches, newest) : raw('NULL'),
    });
  }
  if (guard === 'settled' || hasNotes(claims)) values.moves = column(encodeNotes);
  return { rows: syntax.rows(packer.data), values, keyParts };
}

// JSON's quotes would be escaped twice on the way, so patches travel as `a=@ b=01x`, `@` being the newest position.
function encodePatches({ patches, newest }: Entry): string | null {
  if (!patches?.size) return null;
  return Array.from(patches, ([name, position]) => `${name}=${position === newest ? '@' : position}`).join(
    ' ',
  );
}

function patchesAsJson(spelt: Statement, newest: Statement): Statement {
  const members = sql`REPLACE(REPLACE(REPLACE(${spelt}, '=', '":"'), ' ', '","'), '@', ${newest})`;
  return sql`CASE WHEN ${spelt} IS NOT NULL THEN CONCAT('{"', ${members}, '"}') END`;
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
