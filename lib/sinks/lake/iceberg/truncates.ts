import { isBefore } from '../../../event/order.js';
import { afterTruncate } from '../../../mapping/map-routes.js';
import { inEra, restartsIn } from '../eras.js';
import type { SourceMark } from './changes.js';
import type { Draft } from './draft.js';
import { parseEntry } from './entries.js';

function lastTruncate({ state, shape }: Draft, source: string): SourceMark | undefined {
  const truncate = state.truncates.find((each) => each.source === source);
  return truncate && inEra(truncate, restartsIn(shape.table, source));
}

/** Notes a truncate, unless a later one of its source is known. */
export function noteTruncate(draft: Draft, truncate: SourceMark): void {
  const { state } = draft;
  const last = lastTruncate(draft, truncate.source);
  if (last && !isBefore(last.position, truncate.position)) return;
  state.truncates = [...state.truncates.filter(({ source }) => source !== truncate.source), truncate];
  state.isTruncating = true;
}

/** Where a change ranks, given its source's last truncate. Undefined if that has ended it. */
export function sinceTruncate(draft: Draft, mark: SourceMark): SourceMark | undefined {
  const truncate = lastTruncate(draft, mark.source);
  if (!truncate || !isBefore(mark.position, truncate.position)) return mark;
  const position = afterTruncate(truncate, mark);
  return position === undefined ? undefined : { ...mark, position };
}

/**
 * Deletes the rows that the truncates have ended. They need no tombstones, since a truncate is one for
 * them all. Once it has deleted some, it stops at the deadline, and the next run carries on.
 */
export async function removeTruncated(draft: Draft, deadline: number): Promise<void> {
  const { shape } = draft;
  let hasDeleted = false;
  for (const file of draft.data) {
    if (hasDeleted && Date.now() >= deadline) return;
    const [reader, dead] = await Promise.all([draft.open(file), draft.deadIn(file)]);
    const ended: number[] = [];
    for await (const { start, length, column } of reader.read([shape.sourceAt, shape.entryAt])) {
      const [sourceAt, entryAt] = await Promise.all([column(shape.sourceAt), column(shape.entryAt)]);
      for (let row = 0; row < length; row++) {
        if (dead[start + row]) continue;
        const { newest: position, committedAt: seconds } = parseEntry(entryAt(row), shape);
        if (!sinceTruncate(draft, { source: sourceAt(row) as string, position, seconds }))
          ended.push(start + row);
      }
    }
    if (ended.length) await draft.deleteRows(file, ended);
    hasDeleted ||= ended.length > 0;
  }
  draft.state.isTruncating = undefined;
}
