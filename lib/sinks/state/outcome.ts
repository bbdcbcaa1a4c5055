import { isBefore } from '../../event/order.js';
import type { Position } from '../../event/position.js';
import type { Cells, Change, Edit } from './change.js';
import type { Entry, KeyState } from './entry.js';
import { blankEntry } from './entry.js';

/** What a batch comes to for one key. */
export interface Outcome {
  readonly tag: string;
  readonly key: string;
  readonly entry: Entry;
  /** Undefined when the table stays as it is. An `update` is a `put` that never inserts. */
  action?: 'put' | 'update' | 'delete' | 'log';
  cells: Cells;
  rows?: readonly Cells[];
  /** The last change that took effect, and how many did. Only an outcome that has one is claimed. */
  change?: Change;
  applied: number;
  /** Its first change made the row at the source, so the table is unlikely to have it. */
  isLikelyNew: boolean;
  /** In a request; 0 until it has been measured. */
  bytes: number;
  /** Under `softDelete`, the row is there and shows as deleted. */
  isMarked?: boolean;
  /** One of its changes did not start from the one before it, and an entry's trail may show that it is late. */
  isUnlinked?: boolean;
  /** The key under which the table now has this row, where a key change needs to know. */
  storedAs?: Edit['storedAs'];
  /** What `storedAs` was until a delete, which may turn out to be the first half of a key change. */
  deleted?: Outcome['storedAs'];
}

const NO_CELLS: Cells = [];

function copyOf(entry: Entry): Entry {
  const { patches, notes } = entry;
  return { ...entry, patches: patches && new Map(patches), notes: notes && structuredClone(notes) };
}

export function blankOutcome(tag: string, key: string, stored?: Entry): Outcome {
  return {
    tag,
    key,
    entry: stored ? copyOf(stored) : blankEntry(),
    action: undefined,
    cells: NO_CELLS,
    rows: undefined,
    change: undefined,
    applied: 0,
    isLikelyNew: false,
    bytes: 0,
    isMarked: false,
    storedAs: undefined,
  };
}

const isWritten = ({ action }: Outcome) => action === 'put' || action === 'update';

/** Whether the entry holds a whole image or a delete that is later than `position`. */
export function outranks({ state, base }: Entry, position: Position): boolean {
  return state !== 'p' && isBefore(position, base);
}

export function hasPatchesAfter({ patches }: Entry, position: Position): boolean {
  return [...(patches?.values() ?? [])].some((at) => isBefore(position, at));
}

/**
 * Takes in a whole image or a delete, which becomes the entry's base. Columns that a later partial image
 * has set keep their values. `names` are the columns' `patchName`s.
 */
export function replace(outcome: Outcome, edit: Edit, state: KeyState, names: readonly string[]): void {
  const { entry } = outcome;
  entry.base = edit.position;
  for (const [name, position] of entry.patches ?? [])
    if (!isBefore(edit.position, position)) entry.patches?.delete(name);
  const newer = entry.patches?.size ? entry.patches : undefined;
  entry.patches = newer;
  entry.state = newer ? 'w' : state;
  // After a late delete the row stays: the insert that the newer columns belong to is on its way.
  if (newer && edit.kind === 'delete') return;
  const pending = isWritten(outcome) ? outcome.cells : [];
  outcome.cells = newer
    ? edit.cells.map((cell, index) => (newer.has(names[index] ?? '') ? pending[index] : cell))
    : edit.cells;
  outcome.action = edit.kind === 'patch' ? 'put' : edit.kind;
  outcome.rows = edit.rows;
}

/** Takes in a partial image, each of whose columns counts unless a later one has set it. */
export function patch(outcome: Outcome, edit: Edit, key: readonly number[], names: readonly string[]): void {
  const { entry } = outcome;
  if (entry.state !== 'p') entry.state = 'w';
  else if (entry.newest === '' || isBefore(edit.position, entry.base)) entry.base = edit.position;
  entry.patches ??= new Map();
  const cells = isWritten(outcome) ? [...outcome.cells] : [];
  for (let index = 0; index < names.length; index++) {
    const cell = edit.cells[index];
    const name = names[index] as string;
    if (key.includes(index)) cells[index] = cell;
    else if (
      (cell !== undefined || index === edit.awaits) &&
      !isBefore(edit.position, entry.patches.get(name) ?? '')
    ) {
      if (cell !== undefined) cells[index] = cell;
      entry.patches.set(name, edit.position);
    }
  }
  if (outcome.action !== 'put') outcome.rows = undefined;
  outcome.rows = outcome.rows?.map((row) =>
    row.map((cell, index) => (entry.patches?.has(names[index] ?? '') ? cells[index] : cell)),
  );
  outcome.cells = cells;
  outcome.action = edit.needsRow && outcome.action !== 'put' ? 'update' : 'put';
}
