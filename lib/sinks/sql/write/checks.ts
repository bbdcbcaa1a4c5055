import { nowSeconds } from '../../../event/temporal.js';
import { patchName } from '../bookkeeping/ledger.js';
import type { Catalogue, Syntax } from '../dialect.js';
import { bigint } from '../fragments.js';
import { join, raw, type Statement, sql } from '../statement.js';
import type { Target } from '../table.js';

/**
 * SQL that is true when a target has changed since it was described: its columns, the ones that
 * sources fill, or its last truncate. It runs after the claims, so it sees every writer they met.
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
      sql`COALESCE((SELECT truncated_to FROM ${raw(dialect.own('targets'))} WHERE tag = ${tag}${latest}), '-') <> ${truncate?.position ?? ''}`,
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
