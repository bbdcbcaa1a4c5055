import { isBefore } from '../../../event/order.js';
import { byPosition } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import { blankOutcome } from '../../state/outcome.js';
import { refusalOf } from '../../state/reasons.js';
import type { LockedState } from '../../state/reduction.js';
import type { KeyChange, Refusal, TableLayout } from './edit.js';
import type { Reduced } from './reduced.js';

/**
 * Decides which changes a log under a filter may take, where the records do not show whether their rows
 * passed it. The ledger has an entry for each row, as a replica's would: `w` while the row is let in, `d`
 * once it has left or gone, and `x` or `y` if it never was in.
 */
export function admitToLog(layout: TableLayout, changes: readonly KeyChange[], locked: LockedState) {
  const outcomes = new Map<string, Outcome>();
  const admitted: KeyChange[] = [];
  const refusals: Refusal[] = [];
  let leftOut = 0;
  function outcomeOf(key: string): Outcome {
    if (!outcomes.has(key)) outcomes.set(key, blankOutcome(layout.target.tag, key, locked.entries.get(key)));
    return outcomes.get(key) as Outcome;
  }

  for (const change of changes.toSorted(byPosition)) {
    const { admission, filter, removal, edit, event } = change;
    if (!admission) {
      admitted.push(change);
      continue;
    }
    const { entry } = outcomeOf(admission.before);
    const [isKnown, isLate] = [entry.newest !== '', isBefore(edit.position, entry.newest)];
    const wasEverIn = isKnown
      ? entry.state === 'w' || entry.state === 'd'
      : Boolean(layout.target.upgradedAt);
    const isStillIn = wasEverIn && (removal || isLate || entry.state !== 'd');
    const isIn = !filter || filter === 'passes' || (filter !== 'wasOut' && isStillIn);
    // The row's first record may be on its way. An update that fails the filter is too common to wait for that.
    const isEarly = !isKnown || isBefore(edit.position, entry.base);
    if (
      !isIn &&
      isEarly &&
      (filter === 'undecided' || filter === 'mayBeOut') &&
      !(isKnown && entry.state === 'y')
    ) {
      refusals.push(refusalOf(change, 'notLetIn'));
      continue;
    }
    if (isIn) admitted.push(change);
    else leftOut++;
    if (isIn && !removal && isLate && !wasEverIn && entry.newest !== entry.base)
      refusals.push(refusalOf(change, 'enteredLate'));
    for (const key of new Set([admission.before, admission.row])) {
      const outcome = outcomeOf(key);
      const own = outcome.entry;
      const [isGone, hasBeenIn] = [
        removal === 'deleted' || key !== admission.row,
        isIn || (wasEverIn && isKnown),
      ];
      if (!isBefore(edit.position, own.newest)) {
        own.state = isIn && !removal && !isGone ? 'w' : hasBeenIn ? 'd' : isGone ? 'y' : 'x';
        own.newest = edit.position;
        if (event.op === 'insert' || event.op === 'snapshot' || filter === 'wasOut') own.base = edit.position;
      } else if (isIn && own.state !== 'w') own.state = 'd';
      outcome.change = change;
    }
  }
  const rows: Reduced = {
    layout: { ...layout, mode: 'replicate', columns: [], key: [] },
    outcomes,
    refusals,
    leftOut,
    locked,
  };
  return { admitted, rows };
}
