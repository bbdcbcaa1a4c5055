import type { Position } from '../../../event/position.js';
import { nowSeconds } from '../../../event/temporal.js';
import type { Entry } from '../../state/entry.js';
import type { Syntax } from '../dialect.js';
import { bigint } from '../fragments.js';
import { raw, type Statement, sql } from '../statement.js';
import { Packer } from './packer.js';
import { packNotes, packPosition, timesAt } from './packing.js';

export interface KeyedEntry {
  readonly tag: string;
  readonly key: string;
  readonly entry: Entry;
  /** In epoch seconds. By default, now. */
  readonly writtenAt?: number;
}

/** Rows for a table of the bookkeeping: `rows`, and SQL over it for each column, the key's first. */
export interface OwnRows {
  readonly rows: Statement;
  readonly values: Record<string, Statement> & { readonly row_key: Statement };
}

export function ledgerRows(syntax: Syntax, entries: readonly KeyedEntry[]): OwnRows {
  const now = timesAt(nowSeconds());
  const { length } = entries;
  const column = <T extends string | number | null>() => new Column<T>(length);
  const [tags, states, writtenAt] = [column<string>(), column<string>(), column<string>()];
  const [bases, patches, notes] = [column<string | null>(), column<string | null>(), column<string | null>()];
  const [origins, committedAt] = [column<number>(), column<number>()];
  const [keys, positions] = [new Array<string>(length), new Array<Position>(length)];
  // In one pass, since the entries lie far apart in memory.
  for (let row = 0; row < length; row++) {
    const { tag, key, entry, writtenAt: time } = entries[row] as KeyedEntry;
    keys[row] = key;
    positions[row] = entry.newest;
    tags.set(row, tag);
    states.set(row, entry.state);
    writtenAt.set(row, time === undefined ? now : timesAt(time));
    bases.set(row, entry.base === entry.newest ? null : packPosition(entry.base));
    patches.set(row, encodePatches(entry));
    notes.set(row, packNotes(entry));
    origins.set(row, entry.origin);
    committedAt.set(row, entry.committedAt);
  }
  const packer = new Packer(syntax);
  const keyParts = packer.addLedgerKeys(tags.cells, keys);
  const newest = packer.addPositions(positions);
  const values = {
    row_key: syntax.keyFromHex(syntax.concat(...keyParts)),
    times: sql`${bigint(syntax, packer.add(writtenAt.cells))} + ${packer.addNumbers(committedAt.cells)}`,
    origin: packer.addNumbers(origins.cells),
    state: packer.add(states.cells),
    newest: syntax.fromHex(newest),
    base: syntax.fromHex(packer.add(bases.cells)),
    patches: syntax.asJson(
      patches.cells.some(Boolean) ? patchesAsJson(packer.add(patches.cells), newest) : raw('NULL'),
    ),
    notes: packer.add(notes.cells),
  };
  return { rows: syntax.rows(packer.data), values };
}

/** A column that holds one cell for as long as all its rows have the same. */
class Column<T> {
  cells: T[] = [];

  constructor(readonly length: number) {}

  set(row: number, cell: T): void {
    if (this.cells.length === 1 && row > 0) {
      if (cell === this.cells[0]) return;
      this.cells = new Array<T>(this.length).fill(this.cells[0] as T);
    }
    this.cells[row] = cell;
  }
}

/** For `logged`, which notes only that each change has been. */
export function loggedRows(syntax: Syntax, entries: readonly KeyedEntry[]): OwnRows {
  const packer = new Packer(syntax);
  const keyParts = packer.addKeys(entries);
  const values = {
    row_key: syntax.concat(...keyParts),
    committed_at: packer.addNumbers(entries.map(({ entry }) => entry.committedAt)),
    written_at: bigint(syntax, nowSeconds()),
  };
  return { rows: syntax.rows(packer.data), values };
}

// JSON's quotes would be escaped twice on the way, so patches travel as `a=@ b=01f`, `@` being the newest position.
function encodePatches({ patches, newest }: Entry): string | null {
  if (!patches?.size) return null;
  return Array.from(patches, ([name, at]) => `${name}=${at === newest ? '@' : packPosition(at)}`).join(' ');
}

function patchesAsJson(spelt: Statement, newest: Statement): Statement {
  const members = sql`REPLACE(REPLACE(REPLACE(${spelt}, '=', '":"'), ' ', '","'), '@', ${newest})`;
  return sql`CASE WHEN ${spelt} IS NOT NULL THEN CONCAT('{"', ${members}, '"}') END`;
}
