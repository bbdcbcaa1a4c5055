/** What became of some records. A record can hold many events, and each mapping counts an event once. */
export interface Summary {
  records: number;
  applied: number;
  stale: number;
  leftOut: number;
  /** DDL, heartbeats and other messages that change no row. */
  markers: number;
  quarantined: number;
  waiting: number;
}

export function emptySummary(): Summary {
  return { records: 0, applied: 0, stale: 0, leftOut: 0, markers: 0, quarantined: 0, waiting: 0 };
}

export function addTo(total: Summary, more: Partial<Summary>): Summary {
  for (const name of Object.keys(total) as (keyof Summary)[]) total[name] += more[name] ?? 0;
  return total;
}
