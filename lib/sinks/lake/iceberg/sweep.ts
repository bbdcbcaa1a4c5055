import { mapAtOnce } from '../../../event/promises.js';
import type { StoredObject } from '../../../files/store.js';
import { uriOf } from './catalog.js';
import type { Draft } from './draft.js';
import { folderOf, isOwnFile } from './layout.js';
import { SNAPSHOT_MS } from './metadata.js';
import { REQUESTS_AT_ONCE, readSnapshot } from './version.js';

/** A query engine may write for this long before it commits. It is Iceberg's own default. */
const OTHERS_MS = 72 * 3_600_000;

export const isMetadata = (key: string) => key.endsWith('.metadata.json');

export const isSweepDue = ({ state }: Draft) => state.sweepAt !== undefined && state.sweepAt <= Date.now();

/** Every object of the table and its ledger. */
export async function objectsOf({ store, prefix }: Draft): Promise<StoredObject[]> {
  const objects: StoredObject[] = [];
  for (const folder of [folderOf('tables', prefix), folderOf('ledger', prefix)])
    for await (const object of store.list(folder)) objects.push(object);
  return objects;
}

/** Those that neither the draft's metadata nor any of its snapshots needs. */
export async function unreached(draft: Draft, objects: readonly StoredObject[]): Promise<StoredObject[]> {
  const { store, metadata, metadataKey = '', state, prefix } = draft;
  const own = [
    metadataKey,
    `${folderOf('tables', prefix)}metadata/version-hint.text`,
    ...state.ledger.map(({ key }) => key),
  ];
  const reached = new Set([
    ...own.map((key) => uriOf(store, key)),
    ...metadata['metadata-log'].map((each) => each['metadata-file']),
    ...(metadata.statistics ?? []).map((each) => each['statistics-path']),
  ]);
  await mapAtOnce(metadata.snapshots, REQUESTS_AT_ONCE, async (snapshot) => {
    const { files, manifests } = await readSnapshot(store, snapshot);
    for (const path of [snapshot['manifest-list'], ...manifests, ...files.map((file) => file.path)])
      reached.add(path);
  });
  return objects.filter(({ key }) => !reached.has(uriOf(store, key)));
}

/**
 * Deletes what nothing reaches and is too old to be part of any commit that is still to come, and notes
 * when to look again. A table that has settled is not looked at.
 */
export async function sweep(draft: Draft): Promise<number> {
  const { store, state, metadata } = draft;
  const dueAt = ({ key, modified }: StoredObject) =>
    modified.getTime() + (isOwnFile(key) || isMetadata(key) ? SNAPSHOT_MS : OTHERS_MS);
  const orphans = await unreached(draft, await objectsOf(draft));
  const old = orphans.filter((object) => dueAt(object) < draft.begunAt);
  await mapAtOnce(old, REQUESTS_AT_ONCE, ({ key }) => store.delete(key));
  const hasHistory = metadata.snapshots.length > Object.keys(metadata.refs).length;
  state.sweepAt = hasHistory || old.length < orphans.length ? Date.now() + SNAPSHOT_MS : undefined;
  return old.length;
}
