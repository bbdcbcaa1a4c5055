import { chunk, groupBy, sum } from '../../../event/collections.js';
import { readTimeOf } from '../../../event/position.js';
import { fold } from '../../../mapping/names.js';
import type { NoticeListener } from '../../sink.js';
import { type Cells, pick } from '../../state/change.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { meaningOf } from '../failure.js';
import { keyMatch, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { displayName } from '../table.js';
import type { KeyChange } from '../write/edit.js';
import type { Binding } from './binding.js';
import type { OpenTarget } from './targets.js';

const CHARACTERS_A_CALL = 1_000_000;
/** Each key is taken to be at least this long, so that the reply fits too. */
const LEAST_CHARACTERS = 200;
const SLOW_MS = 2000;

/** Logs that could not be read, and are not asked again. */
const unreadable = new WeakSet<Binding>();

/**
 * The changes, less a backfill's rows that their log already has. The bookkeeping cannot tell: it knows a
 * stream's changes by their events and not by their rows, and forgets them after a while.
 */
export async function withoutLoggedRows(
  session: Session,
  opened: readonly OpenTarget[],
  changes: KeyChange[],
  onNotice: NoticeListener,
): Promise<KeyChange[]> {
  const logs = new Set<unknown>(opened.filter(findsRowsByKey).map(({ binding }) => binding));
  if (!logs.size) return changes;
  const loaded = changes.filter(
    ({ layout, event, edit, removal }) =>
      event.op === 'snapshot' && logs.has(layout) && !removal && edit.rows?.[0] && readTimeOf(edit.position),
  );
  const logged = new Set<KeyChange>();
  for (const [binding, own] of groupBy(loaded, ({ layout }) => layout as Binding)) {
    const name = displayName(binding.target);
    const index = `index it on (${binding.key.map((at) => binding.nameOf(at)).join(', ')})`;
    const started = Date.now();
    try {
      for (const change of await loggedAmong(session, binding, own)) logged.add(change);
      if (Date.now() - started > SLOW_MS)
        onNotice({ problem: `it is slow to find which rows the log "${name}" has`, remedy: index });
    } catch (error) {
      const meaning = meaningOf(error);
      if (meaning !== 'setup' && meaning !== 'too-slow') throw error;
      unreadable.add(binding);
      onNotice({
        problem: `the log "${name}" cannot be read, so a row that the stream has logged is added again`,
        remedy: meaning === 'setup' ? 'grant SELECT on it' : index,
      });
    }
  }
  return changes.filter((change) => !logged.has(change));
}

/** Whether the log's rows under a key can only be those of one source row. */
function findsRowsByKey({ binding, route: { table, isShared, hasPeers } }: OpenTarget): boolean {
  const { mode, key, projection } = binding;
  if (mode !== 'log' || !key.length || isShared || table.format.replacesRows || unreadable.has(binding))
    return false;
  // Two entities may have the same fields, and differ only in their templates' labels.
  const copied = key.flatMap((index) => projection.slots.get(index)?.reads ?? []).map(fold);
  return (
    !projection.dropsPartOfKey(table) &&
    (!hasPeers || !!table.key?.every((name) => copied.includes(fold(name))))
  );
}

async function loggedAmong(session: Session, binding: Binding, changes: readonly KeyChange[]) {
  const dialect = dialectOf(session);
  const { key, columns, target } = binding;
  const rowOf = ({ edit }: KeyChange) => edit.rows?.[0] as Cells;
  const sizeOf = (change: KeyChange) =>
    Math.max(
      sum(pick(rowOf(change), key), (cell) => String(cell).length),
      LEAST_CHARACTERS,
    );
  const operation = binding.ownIndex('operation');
  const times = (name: string) =>
    `COUNT(CASE WHEN t.${dialect.quote(binding.nameOf(operation as number))} = '${name}' THEN 1 END)`;
  // A row that the log last saw removed has come back since.
  const isPresent =
    operation === undefined
      ? ''
      : ` HAVING ${times('Removed')} = 0 OR ${times('Added')} > ${times('Removed')}`;
  const logged: KeyChange[] = [];
  for (const some of chunk(changes, sizeOf, CHARACTERS_A_CALL)) {
    const found = await session.query(sql`${raw(dialect.pinned('SELECT'))} r.n
      FROM ${dialect.rows(textColumns(some.map(rowOf), key))}
      JOIN ${raw(`${quotedName(dialect, target)} t ON ${keyMatch(dialect, pick(columns, key))} GROUP BY r.n${isPresent}`)}`);
    for (const [n] of found) logged.push(some[Number(n) - 1] as KeyChange);
  }
  return logged;
}
