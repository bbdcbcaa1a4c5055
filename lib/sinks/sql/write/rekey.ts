import type { Cells } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import type { TargetColumn } from '../table.js';
import type { TableLayout } from './edit.js';
import type { Step } from './steps.js';
import { temporaryValue } from './temporary-value.js';
/**
 * The statements that give stored rows their new keys, so that foreign keys cascade and the target's own
 * columns stay. They go before a layout's other steps, which then find the rows where they belong.
 */
export function rekeySteps({ key, columns, updatesKeys }: TableLayout, outcomes: Iterable<Outcome>): Step[] {
  const moved = [...outcomes].flatMap(({ key: to, cells, action, storedAs }) =>
    updatesKeys && action === 'put' && storedAs && storedAs.key !== to
      ? [{ from: storedAs, to: { key: to, cells } }]
      : [],
  );
  const wanted = new Set(moved.map(({ to }) => to.key));
  const [first = 0] = key;
  // A row whose key another is about to take steps aside first, since keys are checked row by row.
  const aside = moved.map(({ from }, ordinal) => {
    const column = { ...(columns[first] as TargetColumn), notNull: true };
    return wanted.has(from.key)
      ? from.cells.with(first, temporaryValue(column, from.cells[first], ordinal))
      : from.cells;
  });
  const width = columns.length;
  const step = (kind: Step['kind'], rows: Cells[], given = key): Step[] =>
    rows.length
      ? [
          {
            kind,
            key,
            columns: given,
            optional: [],
            reset: [],
            rows,
            claims: rows.map(() => 0),
            over: [...columns, ...columns],
          },
        ]
      : [];
  const update = (pairs: (readonly [Cells, Cells])[]) =>
    step(
      'update',
      pairs.map(([from, to]) => [...Array.from({ length: width }, (_, index) => from[index]), ...to]),
      [...key, ...key.map((index) => index + width)],
    );
  return [
    ...update(
      moved.flatMap(({ from }, row) =>
        aside[row] === from.cells ? [] : [[from.cells, aside[row] as Cells] as const],
      ),
    ),
    ...step(
      'delete',
      moved.map(({ to }) => to.cells),
    ),
    ...update(moved.map(({ to }, row) => [aside[row] as Cells, to.cells] as const)),
  ];
}
