import { groupBy } from '../../../event/collections.js';
import { isBefore } from '../../../event/order.js';
import { mapAtOnce } from '../../../event/promises.js';
import { Temporal } from '../../../event/temporal.js';
import { Json } from '../../../event/value.js';
import { parquetBytes } from '../../../files/parquet/writer.js';
import type { Store, StoredObject } from '../../../files/store.js';
import { fileSchema } from '../columns.js';
import {
  type LakeErasure,
  lakeErasures,
  RowEraser,
  type RowErasure,
  rowErasuresOf,
  type StraySpan,
  straySpansOf,
} from '../erasures.js';
import { fingerprint } from '../layout.js';
import { PLAIN_OWNER } from '../owners.js';
import { keyIndexes, rowDigest } from '../row-digest.js';
import { type LakeTable, readLakeTable } from '../table.js';
import { rewrite, sortPartOf } from './compaction.js';
import type { DataFile, Draft } from './draft.js';
import { entryText, parseEntry } from './entries.js';
import { IcebergTable } from './iceberg-table.js';
import { readPart } from './inbox.js';
import { folderOf, isOwnFile } from './layout.js';
import type { Row, Shape } from './shape.js';
import type { RowFile } from './sorted-file.js';
import { isMetadata, objectsOf, unreached } from './sweep.js';
import { REQUESTS_AT_ONCE } from './version.js';

/**
 * Rids a table's present files of what has been erased, and of strays. The merger does that too, before it
 * merges anything more.
 */
export class Purge {
  readonly #erasures;
  /** The files that are known to hold nothing, each after a digest of what was sought. */
  readonly #clean = new Set<string>();

  constructor(store: Store) {
    this.#erasures = lakeErasures(store);
  }

  /** Gives the lake's erasures if the table was already free of them. Otherwise it works on the draft until the deadline. */
  async check(draft: Draft, deadline: number): Promise<readonly LakeErasure[] | undefined> {
    const { state, shape, prefix } = draft;
    const all = await this.#erasures.read();
    const [own, spans] = [rowErasuresOf(all, prefix), straySpansOf(all, prefix)];
    const digest = own.length ? fingerprint(JSON.stringify(own)) : undefined;
    const known = new Set(state.strays);
    const strays = spans.filter((span) => !known.has(spanDigest(span)));
    if (state.erasures === digest && !strays.length) return all;

    const [erase, clear] = [storedEraser(own, shape), strayClearer(strays, shape)];
    const surviving = (row: Row) => erase(clear(row));
    const fields = new Set(own.flatMap((each) => each.fields));
    const columns = shape.data.columns.flatMap(({ name }, index) =>
      fields.has(name) || shape.key.includes(index) || index >= shape.sourceAt ? index : [],
    );
    const keep = (rows: Row[]) => rows.map(surviving).filter((row) => row !== undefined);
    const since = strays.reduce((least, span) => Math.min(least, span.since * 1000), Date.now());
    const older = state.erasures === digest ? await storedBefore(draft, since) : undefined;
    const sought = fingerprint(digest + JSON.stringify(strays));
    const present = () => [...draft.data, ...state.ledger];
    const given = new Set(present());
    const files = [...given].filter(({ key }) => !this.#clean.has(sought + key) && !older?.has(key));
    for (const [at, file] of files.entries()) {
      if (at > 0 && Date.now() >= deadline) return undefined;
      if (!(await holdsAny(draft, file, columns, (row) => surviving(row) !== row)))
        this.#clean.add(sought + file.key);
      else if (isOwnFile(file.key)) await rewrite(draft, [file], keep);
      else while (draft.data.includes(file as DataFile)) await sortPartOf(draft, file as DataFile, keep);
      for (const made of present()) if (!given.has(made)) this.#clean.add(sought + made.key);
    }
    state.erasures = digest;
    if (strays.length) {
      state.strays = spans.map(spanDigest);
      state.straysSince = Math.min(since, state.straysSince ?? since);
    }
    return files.length ? undefined : all;
  }
}

const spanDigest = (span: StraySpan) => fingerprint(JSON.stringify({ ...span, until: 0 }), 12);

async function storedBefore(draft: Draft, time: number): Promise<Set<string>> {
  return new Set(
    (await objectsOf(draft)).flatMap(({ key, modified }) => (modified.getTime() < time ? key : [])),
  );
}

/** Deleted rows count too, since the file still holds them. */
async function holdsAny(draft: Draft, file: RowFile, columns: number[], isErased: (row: Row) => boolean) {
  for await (const block of (await draft.open(file)).read(columns)) {
    const rowAt = await block.rows();
    for (let row = 0; row < block.length; row++) if (isErased(rowAt(row))) return true;
  }
  return false;
}

/** Judges a row of the table or the ledger as the lake's own rows are judged. It gives the same row if that loses nothing. */
function storedEraser(erasures: readonly RowErasure[], shape: Shape): (row: Row) => Row | undefined {
  const { table, sourceAt, entryAt } = shape;
  const own = ['_event_time', 'tailrace_owner'].map((name) => ({ name, type: { kind: 'string' as const } }));
  const eraser = new RowEraser(erasures, table, {
    columns: [...shape.data.columns.slice(0, entryAt), ...own],
  });
  const documents = table.columns.flatMap(({ type }, index) => (type.kind === 'json' ? index : []));
  return (row) => {
    const entry = parseEntry(row[entryAt], shape);
    const time = new Temporal('timestamp', entry.committedAt);
    const given = [...row.slice(0, entryAt), time, entry.owner ?? (entry.origin ? PLAIN_OWNER : null)];
    for (const index of documents)
      given[index] = given[index] === null ? null : new Json(String(given[index]));
    const [left] = eraser.surviving([given]);
    if (!left) return undefined;
    // An entry that notes where its row went holds that key.
    const moves = entry.notes?.moves?.filter(({ toKey }) =>
      eraser.surviving([[...(shape.rowsOf(shape.keyCells(toKey))[0] as Row), time, null]]).at(0),
    );
    if (left === given && moves?.length === entry.notes?.moves?.length) return row;
    const notes = entry.notes && { ...entry.notes, moves };
    return [...left.slice(0, sourceAt + 1), entryText({ ...entry, notes }, shape), ...row.slice(entryAt + 1)];
  };
}

/** Empties the columns that strays have set. The row stays, since the change that ends it is in the lake. */
function strayClearer(strays: readonly StraySpan[], shape: Shape): (row: Row) => Row {
  const { sourceAt, entryAt, columns } = shape;
  const [byRow, key] = [groupBy(strays, ({ row }) => row), keyIndexes(shape.table)];
  return (row) => {
    if (!strays.length) return row;
    const { base, patches, owner } = parseEntry(row[entryAt], shape);
    const spans = byRow.get(rowDigest(row, key, owner))?.filter(({ source }) => source === row[sourceAt]);
    if (!spans) return row;
    const isStray = columns.slice(0, sourceAt).map(({ name }, index) => {
      const setAt = patches?.get(name) ?? base;
      return (
        !key.includes(index) &&
        spans.some(({ after, through }) => isBefore(after, setAt) && !isBefore(through, setAt))
      );
    });
    return isStray.includes(true) ? row.map((value, index) => (isStray[index] ? null : value)) : row;
  };
}

/**
 * Commits the table without its snapshots from `since` on, and deletes those of the files that nothing then needs
 * which `mayGo`. Undefined when another writer has got there first.
 */
export async function forgetHistory(
  draft: Draft,
  since: number,
  mayGo: (key: string) => boolean,
): Promise<true | undefined> {
  const { store, state } = draft;
  // A merger that is writing one of these has begun before this commit, and so will lose to it.
  const objects = await objectsOf(draft);
  draft.forgetsSince = since;
  state.straysSince = undefined;
  state.sweepAt ??= Date.now();
  if (!(await draft.commit())) return undefined;
  const old = (await unreached(draft, objects)).filter(({ key }) => !isMetadata(key) && mayGo(key));
  await mapAtOnce(old, REQUESTS_AT_ONCE, ({ key }) => store.delete(key));
  return true;
}

/** Leaves nothing of the recorded erasures in a prefix's Iceberg table, its older snapshots, its ledger or its queues. */
export async function eraseFromIceberg(store: Store, { prefix }: LakeTable): Promise<void> {
  const { table } = await readLakeTable(store, prefix);
  if (!table.iceberg) return;
  const [iceberg, purge] = [new IcebergTable(store, table), new Purge(store)];
  for (let isDone = false; !isDone; ) {
    isDone = await iceberg.attempt(async (draft) => {
      if (!(await purge.check(draft, Date.now() + STEP_MS)))
        return (await draft.commit()) ? false : undefined;
      return forgetHistory(draft, 0, () => true);
    });
  }
  await eraseFromQueues(store, prefix);
}

const STEP_MS = 10_000;

/** In place, so that each file keeps its turn. One that a merger takes meanwhile is merged twice, which does no harm. */
async function eraseFromQueues(store: Store, prefix: string): Promise<void> {
  const files: StoredObject[] = [];
  for (const queue of ['inbox', 'waiting'] as const)
    for await (const file of store.list(folderOf(queue, prefix))) files.push(file);
  const { table } = await readLakeTable(store, prefix);
  const schema = fileSchema(table.columns);
  const eraser = new RowEraser(await lakeErasures(store).read(), table, schema);
  for (const file of files) {
    const { rows } = await readPart(store, schema, [file], 1);
    const left = eraser.surviving(rows);
    if (rows.some((row, at) => row !== left[at])) await store.put(file.key, parquetBytes(schema, left));
  }
}
