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
  /** These sort as the key does, but faster. */
  readonly keyParts: readonly Statement[];
}

export function ledgerRows(syntax: Syntax, entries: readonly KeyedEntry[]): OwnRows {
  const packer = new Packer();
  const keyParts = packer.addLedgerKeys(entries);
  const newest = packer.addPositions(entries.map(({ entry }) => entry.newest));
  const bases = entries.map(({ entry }) => (entry.base === entry.newest ? null : packPosition(entry.base)));
  const now = timesAt(nowSeconds());
  const writtenAt = packer.add(
    entries.map(({ writtenAt }) => (writtenAt === undefined ? now : timesAt(writtenAt))),
  );
  const committedAt = packer.addNumbers(entries.map(({ entry }) => entry.committedAt));
  const patches = entries.map(({ entry }) => encodePatches(entry));
  const values = {
    row_key: syntax.keyFromHex(sql`CONCAT(${keyParts[0]}, ${keyParts[1]})`),
    times: sql`${bigint(syntax, writtenAt)} + ${bigint(syntax, committedAt)}`,
    origin: bigint(syntax, packer.addNumbers(entries.map(({ entry }) => entry.origin))),
    state: packer.add(entries.map(({ entry }) => entry.state)),
    newest: syntax.fromHex(newest),
    base: syntax.fromHex(packer.add(bases)),
    patches: syntax.asJson(patches.some(Boolean) ? patchesAsJson(packer.add(patches), newest) : raw('NULL')),
    notes: packer.add(entries.map(({ entry }) => packNotes(entry))),
  };
  return { rows: syntax.rows(packer.data), values, keyParts };
}

/** For `logged`, which notes only that each change has been. */
export function loggedRows(syntax: Syntax, entries: readonly KeyedEntry[]): OwnRows {
  const packer = new Packer();
  const keyParts = packer.addKeys(entries);
  const values = {
    row_key: sql`CONCAT(${keyParts[0]}, ${keyParts[1]})`,
    committed_at: bigint(syntax, packer.addNumbers(entries.map(({ entry }) => entry.committedAt))),
    written_at: bigint(syntax, nowSeconds()),
  };
  return { rows: syntax.rows(packer.data), values, keyParts };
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
