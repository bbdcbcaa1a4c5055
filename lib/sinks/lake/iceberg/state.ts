import { SetupError } from '../../../event/errors.js';
import type { SourceMark } from './changes.js';
import type { Metadata } from './metadata.js';
import type { RowFile } from './sorted-file.js';

const PROPERTY = 'tailrace.state';
const FORMAT = 1;

export interface LedgerFile extends RowFile {
  /** When its oldest tombstone may go, in epoch milliseconds. */
  readonly expires?: number;
}

/** A pass over the lake's files, which copies them to the inbox. Times are epoch milliseconds. */
export interface Pass {
  /** What it was begun for. Another is needed when this changes. */
  readonly reason: string;
  readonly startedAt: number;
  /** It takes only the files written since. */
  readonly from: number;
  /** The partition that it has reached, and digests of the files that it has taken there. Undefined once it is over. */
  readonly reached?: { readonly folder: string; readonly files: readonly string[] };
}

/** What the merger notes in a property of the table, and so commits along with the rows. It holds no row's value. */
export interface State {
  readonly format: typeof FORMAT;
  /** Of the last snapshot that the merger made. A table whose own is lower has been rolled back. */
  sequence: number;
  /** Hold the entries of the keys that have no row. */
  ledger: readonly LedgerFile[];
  /** In epoch milliseconds, but always rising. Of a key's rows in the ledger, the last written counts. */
  writtenAt: number;
  /** The latest of each source. */
  truncates: readonly SourceMark[];
  /** Some rows that those end may still be in the table. */
  isTruncating?: boolean;
  pass?: Pass;
  /** A digest of the erasures that the files are free of. */
  erasures?: string;
  /** A digest of each span of strays that they are free of. */
  strays?: readonly string[];
  /** Snapshots from this time on may still hold those strays. In epoch milliseconds. */
  straysSince?: number;
  /** When to look for files that nothing needs, in epoch milliseconds. */
  sweepAt?: number;
}

export const emptyState = (): State => ({
  format: FORMAT,
  sequence: 0,
  ledger: [],
  writtenAt: 0,
  truncates: [],
});

/** Undefined if someone has removed it. */
export function stateIn({ properties, location }: Metadata): State | undefined {
  const state = properties[PROPERTY] && JSON.parse(properties[PROPERTY]);
  if (state && state.format !== FORMAT)
    throw new SetupError(
      `the table at ${location} is not in Tailrace's format ${FORMAT}`,
      'upgrade Tailrace',
    );
  return state || undefined;
}

export function withState(metadata: Metadata, state: State): Metadata {
  return { ...metadata, properties: { ...metadata.properties, [PROPERTY]: JSON.stringify(state) } };
}
