import { isBefore } from '../../../event/order.js';
import type { Position } from '../../../event/position.js';
import { byPosition } from '../../state/change.js';
import type { Entry } from '../../state/entry.js';
import type { Outcome } from '../../state/outcome.js';
import { blankOutcome } from '../../state/outcome.js';
import { refusalOf } from '../../state/reasons.js';
import type { LockedState } from '../../state/reduction.js';
import type { KeyChange, Refusal, TableLayout } from './edit.js';
import type { Reduced } from './reduced.js';

// A key may be used again by a row that fails the filter. An entry's patches tell that row from the one before.
/** The last change that showed its row to pass. */
const LAST_IN = 'in';
/** The last partial image that was logged on the word of an earlier change. */
const LAST_GUESSED = 'guessed';
/** The first insert since `LAST_IN` that failed the filter. */
const NEW_AND_OUT = 'out';

/** An entry from before these were kept may have been let in at any time. */
function isAfterLastIn({ patches }: Entry, position: Position, wasEverIn: boolean): boolean {
  const lastIn = patches?.get(LAST_IN);
  return lastIn === undefined ? !wasEverIn : isBefore(lastIn, position);
}

function note(entry: Entry, name: string, position: Position): void {
  entry.patches ??= new Map();
  const { patches } = entry;
  const known = patches.get(name);
  if (!known || isBefore(known, position) !== (name === NEW_AND_OUT)) patches.set(name, position);
  if (name === LAST_IN && isBefore(patches.get(NEW_AND_OUT) ?? position, position))
    patches.delete(NEW_AND_OUT);
}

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
    const isNewAndOut =
      filter === 'wasOut' && event.op === 'insert' && isAfterLastIn(entry, edit.position, wasEverIn);
    if (isNewAndOut && isBefore(edit.position, entry.patches?.get(LAST_GUESSED) ?? '')) {
      refusals.push(refusalOf(change, 'leftLate'));
      continue;
    }
    const wasRowIn = wasEverIn && !isBefore(entry.patches?.get(NEW_AND_OUT) ?? edit.position, edit.position);
    const isStillIn = wasRowIn && (removal || isLate || entry.state !== 'd');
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
    if (isIn && !removal && isLate && !wasRowIn && entry.newest !== entry.base)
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
      if (key === admission.row && (isNewAndOut || (isIn && !removal))) {
        const isGuess = filter === 'undecided' && admission.before === key;
        note(own, isNewAndOut ? NEW_AND_OUT : isGuess ? LAST_GUESSED : LAST_IN, edit.position);
      }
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
