import type { Struct } from '../event/value.js';
import { digitsOf, textOf } from './fields.js';
import { binlogPosition, hexNumber, later, numbers } from './log-position.js';

/** Told by the fields and not the connector's name, so that MariaDB, Db2 and flattened rows fit too. */
export function debeziumPosition(source: Struct): string | undefined {
  const lsn = digitsOf(source.lsn);
  if (lsn) return postgresPosition(lsn, source);
  const commit = hexNumber(source.commit_lsn);
  if (commit !== undefined) return numbers(commit, hexNumber(source.change_lsn), source.event_serial_no);
  const scn = digitsOf(source.scn);
  // By commit first: a transaction that was open during a snapshot has changes below the snapshot's SCN.
  if (scn) return numbers(digitsOf(source.commit_scn) ?? scn, scn, hexNumber(source.rs_id), source.ssn);
  const xstream = hexNumber(source.lcr_position);
  if (xstream !== undefined) return numbers(xstream);
  return binlogPosition(source.file, source.pos, source.row);
}

/**
 * Row locks make the LSN order one row's changes. But a transaction that was open during a snapshot
 * has changes below the snapshot's LSN, so the commit before it, which `sequence` gives, lifts them.
 */
function postgresPosition(lsn: string, source: Struct): string {
  const lastCommit = /^\["?(\d{1,20})"?,/.exec(textOf(source.sequence) ?? '')?.[1];
  return numbers(lastCommit ? later(BigInt(lastCommit), BigInt(lsn)) : lsn, lsn);
}
