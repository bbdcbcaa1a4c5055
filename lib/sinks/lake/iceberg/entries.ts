import { groupBy } from '../../../event/collections.js';
import { blankEntry, type Entry, type KeyState, type Move, type Notes } from '../../state/entry.js';
import type { Shape } from './shape.js';

/** A ledger's entry, with the `tailrace_owner` of the row that it is about. */
export interface OwnedEntry extends Entry {
  owner?: string;
}

/** `width` is how many columns the prefix had. The row took along any that it has met since. */
type StoredMove = Move & { readonly width?: number };

interface Rarities {
  base?: string;
  /** Each position, or nothing for the newest, with the columns that it set. */
  patches?: [position: string, names: string[]][];
  notes?: Notes;
  trail?: string;
  owner?: string;
}

/** The text of `tailrace_entry`: state, time, origin and position, and then JSON for what few entries have. */
export function entryText(entry: OwnedEntry, shape: Shape): string {
  const { state, committedAt, origin, newest, base, patches, notes, trail, owner } = entry;
  const usual = `${state} ${committedAt} ${origin} ${newest}`;
  if (base === newest && !patches?.size && !notes && !trail && !owner) return usual;
  const rarities: Rarities = {
    base: base === newest ? undefined : base,
    patches:
      patches &&
      Array.from(
        groupBy(patches.keys(), (name) => patches.get(name) as string),
        ([position, names]) => [position === newest ? '' : position, names],
      ),
    notes: notes && { ...notes, moves: notes.moves?.map((move) => ({ ...move, width: shape.sourceAt })) },
    trail,
    owner,
  };
  return `${usual} ${JSON.stringify(rarities)}`;
}

/** A row that someone else has inserted has no entry, and gives way to any change. */
export function parseEntry(text: unknown, shape: Shape): OwnedEntry {
  const parts = typeof text === 'string' ? /^(\w) (-?\d+) (-?\d+) (\w*)(?: (.*))?$/s.exec(text) : null;
  if (!parts) return blankEntry();
  const [, state, committedAt, origin, newest = '', more] = parts;
  const { base = newest, patches, notes, trail, owner }: Rarities = more ? JSON.parse(more) : {};
  const widened = ({ width, ...move }: StoredMove) => ({
    ...move,
    carried: [...move.carried, ...shape.columns.slice(width, shape.sourceAt).map(({ name }) => name)],
  });
  return {
    state: state as KeyState,
    newest,
    base,
    patches: patches && new Map(patches.flatMap(([at, names]) => names.map((name) => [name, at || newest]))),
    notes: notes && { ...notes, moves: notes.moves?.map(widened) },
    trail,
    committedAt: Number(committedAt),
    origin: Number(origin),
    owner,
  };
}
