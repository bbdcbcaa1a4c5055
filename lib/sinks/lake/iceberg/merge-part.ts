import { groupBy, sum } from '../../../event/collections.js';
import { type Diagnosis, within } from '../../../event/errors.js';
import { mapAtOnce } from '../../../event/promises.js';
import { parquetBytes } from '../../../files/parquet/writer.js';
import { keysOf, type StoredObject } from '../../../files/store.js';
import type { Refused } from '../../state/change.js';
import { fileSchema } from '../columns.js';
import type { LakeErasure } from '../erasures.js';
import { RowEraser } from '../erasures.js';
import { fingerprint } from '../layout.js';
import { applyChanges } from './apply.js';
import { ChangeReader, type LakeChange } from './changes.js';
import type { Draft } from './draft.js';
import { readPart } from './inbox.js';
import { folderOf, nextName } from './layout.js';
import type { Row } from './shape.js';
import { noteTruncate, sinceTruncate } from './truncates.js';
import { REQUESTS_AT_ONCE } from './version.js';

const PART_ROWS = 50_000;
/** Of stored rows, as they are compressed, that one part's partial images may need. */
const PATCHED_BYTES = 16 << 20;
const WAITING_ROWS = 10_000;

const NO_KEY = {
  problem: 'the change was written before the prefix had its key, and lacks part of it',
  remedy: 'have the source send the row again',
};
const REBUILD = "run tailrace merge --rebuild, which takes the lake's changes in order";

/** The files that wait to be merged, each oldest first. */
export interface Queues {
  readonly inbox: readonly StoredObject[];
  /** These hold changes that have been tried, and that another may yet clear the way for. */
  readonly waiting: readonly StoredObject[];
}

export interface MergedPart {
  /** How many of the inbox's files it took. */
  readonly files: number;
  readonly applied: number;
  readonly waiting: number;
  readonly refused: number;
  readonly notices: readonly Diagnosis[];
}

/**
 * Merges as much of the inbox as fits in memory, with the changes that have waited longest, and commits.
 * It stops short at a new truncate, which goes first. Undefined when another writer has got there first.
 */
export async function mergePart(
  draft: Draft,
  queues: Queues,
  erasures: readonly LakeErasure[],
): Promise<MergedPart | undefined> {
  const { store, shape, prefix, state } = draft;
  const schema = fileSchema(shape.table.columns);
  const [tried, fresh] = await Promise.all([
    readPart(store, schema, queues.waiting, WAITING_ROWS),
    readPart(store, schema, queues.inbox, partRows(draft)),
  ]);
  const reader = new ChangeReader(shape);
  const rows = new RowEraser(erasures, shape.table, schema).surviving([...tried.rows, ...fresh.rows]);
  for (const row of rows) if (reader.isTruncate(row)) noteTruncate(draft, reader.markOf(row));
  if (state.isTruncating)
    return (await draft.commit()) ? { files: 0, applied: 0, waiting: 0, refused: 0, notices: [] } : undefined;

  const changes = reader.group(rows.filter((row) => !reader.isTruncate(row))).flatMap((own) => {
    const mark = sinceTruncate(draft, reader.markOf(own[0] as Row));
    return (mark && reader.changeOf(own, mark)) ?? [];
  });
  const keyed = groupBy(changes, ({ edit, lookup }) => Boolean(edit.key || lookup));
  const { applied, hasOutcomes, refusals } = await applyChanges(draft, keyed.get(true) ?? []);
  const waiting = refusals.filter((each) => each.waiting);
  const refused = [
    ...refusals.flatMap((each) =>
      each.waiting ? [] : { ...each, reason: { ...each.reason, remedy: REBUILD } },
    ),
    ...(keyed.get(false) ?? []).map((change) => ({ change, reason: NO_KEY, waiting: false })),
  ];

  const stillWaiting = waiting.flatMap(({ change }) => change.rows);
  const isAsBefore = !fresh.files.length && !hasOutcomes && stillWaiting.length === tried.rows.length;
  // Changes that wait go to the back of their queue, so that many of them keep none from being tried.
  if (!isAsBefore || tried.files.length < queues.waiting.length) {
    if (waiting.length)
      await draft.put(
        `${folderOf('waiting', prefix)}${nextName()}.parquet`,
        parquetBytes(schema, stillWaiting),
      );
    if (refused.length) await report(draft, refused);
    if (!(await draft.commit())) return undefined;
    await mapAtOnce([...fresh.files, ...tried.files], REQUESTS_AT_ONCE, ({ key }) => store.delete(key));
  }
  const notices = [...noticesOf(prefix, waiting, 'waiting'), ...noticesOf(prefix, refused, 'refused')];
  return { files: fresh.files.length, applied, waiting: waiting.length, refused: refused.length, notices };
}

/** A partial image is small, but the row that it changes is read whole. */
function partRows({ shape, data }: Draft): number {
  if (!shape.table.features.includes('partial') || !data.length) return PART_ROWS;
  const rowBytes = sum(data, ({ size }) => size) / sum(data, ({ rows }) => rows);
  return Math.min(PART_ROWS, PATCHED_BYTES / rowBytes);
}

/** The changes themselves stay in the lake's files, where their ids find them. */
async function report({ store, prefix }: Draft, refused: readonly Refused<LakeChange>[]): Promise<void> {
  const text = JSON.stringify(refused.map(({ change, reason }) => ({ eventId: change.id, ...reason })));
  await store.put(`${folderOf('refused', prefix)}${fingerprint(text)}.json`, text);
}

/** A table that is built again judges every change again. */
export async function forgetRefusals({ store, prefix }: Draft): Promise<void> {
  await mapAtOnce(await keysOf(store, folderOf('refused', prefix)), REQUESTS_AT_ONCE, (key) =>
    store.delete(key),
  );
}

function noticesOf(prefix: string, refusals: readonly Refused<LakeChange>[], fate: string): Diagnosis[] {
  return Array.from(groupBy(refusals, ({ reason }) => reason.problem).values(), (alike) =>
    within(`Iceberg table of "${prefix}", ${alike.length} ${fate}`, alike[0]?.reason as Diagnosis),
  );
}
