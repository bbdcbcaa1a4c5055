import type { Diagnosis } from '../../../event/errors.js';
import { isBefore, ruleOf, sharePlace } from '../../../event/order.js';
import { allEnded } from '../../../event/promises.js';
import { byPosition } from '../../state/change.js';
import type { LockedState } from '../../state/reduction.js';
import type { Session } from '../database.js';
import { inTurn } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import type { Isolator } from '../isolate/isolator.js';
import type { Table } from '../table.js';
import { type KeyUse, referencesOf } from './cascades.js';
import type { KeyChange } from './edit.js';
import { claimsOf, departuresOf, entryKeysOf, fateOf, isLate, isOvertaken, ownKeyOf } from './parent-keys.js';
import { planRequests, planWrites } from './plan.js';
import type { Reduced } from './reduced.js';
import { Ledger } from './settle.js';
import { liveAt, oldKeyOf, rowlessUpdates, stillRowless, unloggedDeletes } from './vanished-rows.js';

const remedy = 'run verify --repair, and discard the record if it is still here';

const REASONS = {
  parentLeft: {
    problem:
      "the row's parent was deleted or given another key after this change, which arrived too late for the cascade",
    remedy,
  },
  rowTaken: {
    problem:
      'a cascade has deleted the row, and this change cannot bring back its other columns or its children',
    remedy,
  },
  leftLate: {
    problem:
      'a later row under this key, or a child of one, was written first, so the cascade may have missed rows or taken the wrong ones',
    remedy,
  },
} as const satisfies Record<string, Diagnosis>;

const hasCascades = ({ deleteDepth, cascadesKey, foreignKeys }: Table) =>
  Boolean(deleteDepth || cascadesKey) ||
  foreignKeys.some(({ cascades, followsKey }) => cascades || followsKey);

/** Whether it is from a log that may leave cascades out. A loaded row has no place there to be judged by. */
function isWatched({ event: { op, table }, edit, layout }: KeyChange): boolean {
  const mayOmitCascades = table.format.omitsCascades ?? !table.format.hasItems;
  const isLogged = op !== 'snapshot' && op !== 'truncate' && ruleOf(edit.position) !== undefined;
  return mayOmitCascades && isLogged && layout.mode === 'replicate' && hasCascades(layout.target);
}

/** Keeps one write's changes from being silently wrong because a cascade, which no record shows, is out of order. */
export class CascadeWatch {
  readonly #uses: readonly KeyUse[];

  /** Undefined where no change has to do with such a cascade. */
  static async of(database: Session, targets: readonly Table[], changes: readonly KeyChange[]) {
    const watched = targets.some(hasCascades) ? changes.filter(isWatched).sort(byPosition) : [];
    if (!watched.length) return undefined;
    const [deletes, rowless] = await allEnded([
      unloggedDeletes(database, watched),
      rowlessUpdates(database, watched),
    ]);
    return new CascadeWatch(
      [...deletes, ...changes],
      [...deletes, ...watched].sort(byPosition),
      deletes,
      rowless,
    );
  }

  private constructor(
    /** All of the write's, with the deletes that they imply. */
    readonly changes: readonly KeyChange[],
    private readonly watched: readonly KeyChange[],
    private readonly implied: readonly KeyChange[],
    private readonly rowless: ReadonlySet<KeyChange>,
  ) {
    this.#uses = watched.flatMap((change) => [...referencesOf(change), ...departuresOf(change)]);
  }

  get needsLedger(): boolean {
    return stillRowless(this.watched, this.rowless).length > 0;
  }

  /** Unless it `needsLedger`, nothing is out of order if these and the rows' own claims all win. */
  claims(): Reduced[] {
    return claimsOf(this.#uses);
  }

  /** Has `write` take the changes that may be written, and refuses the others. A late departure is written and refused. */
  async around(isolator: Isolator, write: (changes: readonly KeyChange[]) => Promise<void>): Promise<void> {
    const { transaction, options, refusals } = isolator;
    const ledger = new Ledger(transaction, transaction);
    const entries = await ledger.entriesOf([
      ...this.#uses.flatMap(entryKeysOf),
      ...Array.from(this.rowless, oldKeyOf),
    ]);
    const overtaken = this.#uses.filter((use) => use.columns && isOvertaken(use, entries));
    const held = this.#held(overtaken, await ledger.entriesOf(overtaken.map(ownKeyOf)));
    const late = this.#uses.filter((use) => !use.columns && isLate(use, entries));

    // An implied delete goes only with the change that implies it.
    const events = new Set(Array.from(held.keys(), ({ event }) => event));
    for (const change of this.implied) if (events.has(change.event)) held.set(change, undefined);
    // An earlier change may bring such a row back. If that is refused, a repeat must not make a row of its own.
    for (const change of this.rowless)
      change.edit.needsRow = !isBefore(liveAt(entries.get(oldKeyOf(change))), change.edit.position);
    await write(this.changes.filter((change) => !held.has(change)));
    const unnoted = new Set([
      ...held.keys(),
      ...isolator.unfinished,
      ...refusals.map(({ change }) => change),
    ]);
    for (const [change, reason] of held) if (reason) refusals.push({ change, reason, waiting: true });
    for (const { change } of late) {
      if (!unnoted.has(change)) refusals.push({ change, reason: REASONS.leftLate, waiting: false });
      // So it is refused again if this write is repeated.
      unnoted.add(change);
    }
    const claims = claimsOf(
      this.#uses.filter(({ change }) => !unnoted.has(change)),
      entries,
    );
    const requests = planRequests(planWrites(claims, options.limits), [], options.limits);
    await inTurn(requests, (request) => dialectOf(transaction).apply(transaction, request));
  }

  /** The changes not to write. One with no reason is stale, and writing it would only undo a cascade. */
  #held(
    overtaken: readonly KeyUse[],
    entries: LockedState['entries'],
  ): Map<KeyChange, Diagnosis | undefined> {
    const held = new Map<KeyChange, Diagnosis | undefined>();
    for (const use of overtaken) {
      const fate = fateOf(use, entries);
      if (fate !== 'harmless')
        held.set(use.change, fate === 'missed' ? REASONS.parentLeft : held.get(use.change));
    }
    for (const change of stillRowless(
      this.watched.filter((each) => !held.has(each)),
      this.rowless,
    )) {
      const { edit, carries } = change;
      const entry = entries.get(oldKeyOf(change));
      const last = liveAt(entry);
      const isNew = isBefore(last, edit.position) && !sharePlace(last, edit.position);
      const hasMoved = entry?.notes?.moves?.some(({ id }) => id === carries?.id);
      if (last && isNew) held.set(change, REASONS.rowTaken);
      else if (hasMoved || (last && edit.kind === 'patch')) held.set(change, undefined);
    }
    return held;
  }
}
