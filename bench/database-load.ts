import { readdirSync, readFileSync } from 'node:fs';
import type { LocalAws } from '../lib/testing/index.js';

const MS_A_TICK = 10;

/** The CPU time of a server and of its children, running or ended. */
export function cpuMsOf(pid: number): number {
  let ticks = 0;
  for (const each of readdirSync('/proc').filter(Number)) {
    const fields = statOf(each);
    // The parent's number, and then the user and system times of the process and of its ended children.
    if (Number(each) === pid || fields[1] === pid) ticks += fields[11] + fields[12] + fields[13] + fields[14];
  }
  return ticks * MS_A_TICK;
}

function statOf(pid: string): number[] {
  try {
    const text = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return text
      .slice(text.lastIndexOf(')') + 2)
      .split(' ')
      .map(Number);
  } catch {
    // It has just ended.
    return [];
  }
}

const numberFrom = async (aws: LocalAws, query: string) =>
  Number((await aws.query(`SELECT ${query} AS n`))[0].n);

export const walBytesOf = (aws: LocalAws) => numberFrom(aws, `pg_current_wal_insert_lsn() - '0/0'`);

/** With its indexes. */
export const bytesOfTable = (aws: LocalAws, name: string) =>
  numberFrom(aws, `pg_total_relation_size('${name}')`);
