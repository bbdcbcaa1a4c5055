import { SetupError } from '../../../event/errors.js';
import { mapAtOnce } from '../../../event/promises.js';
import type { Store } from '../../../files/store.js';
import { type Head, uriOf } from './catalog.js';
import { folderOf } from './layout.js';
import { changedByOthers, type ListedFile, readManifest, readManifestList } from './manifests.js';
import { currentSnapshot, emptyMetadata, type Metadata, parseMetadata, type Snapshot } from './metadata.js';
import { emptyState, type State, stateIn } from './state.js';

export const REQUESTS_AT_ONCE = 16;

/** A table as one commit left it. */
export interface Version {
  readonly head: Head;
  readonly metadata: Metadata;
  readonly state: State;
  readonly files: readonly ListedFile[];
  /** There was a table, and this is the empty one that is to take its place. */
  readonly isReset: boolean;
}

/**
 * A table begins again if it has been rolled back, since its ledger has not; or if the lake has moved,
 * since its paths have not.
 */
export async function readVersion(
  store: Store,
  prefix: string,
  head: Head,
  rebuild = false,
): Promise<Version> {
  const location = uriOf(store, folderOf('tables', prefix)).slice(0, -1);
  const metadata =
    head.key === undefined ? undefined : parseMetadata(await needed(store, head.key), head.key);
  const [state, snapshot] = metadata ? [stateIn(metadata), currentSnapshot(metadata)] : [];
  if (
    rebuild ||
    metadata?.location !== location ||
    !state ||
    !snapshot ||
    snapshot['sequence-number'] < state.sequence
  )
    return {
      head,
      metadata: emptyMetadata(location, metadata),
      state: emptyState(),
      files: [],
      isReset: Boolean(metadata),
    };
  return { head, metadata, state, files: (await readSnapshot(store, snapshot)).files, isReset: false };
}

/** A snapshot's live files, and the paths of its manifests. */
export async function readSnapshot(store: Store, snapshot: Snapshot) {
  const manifests = await readManifestList(await needed(store, keyOf(store, snapshot['manifest-list'])));
  const files = await mapAtOnce(manifests, REQUESTS_AT_ONCE, async (manifest) =>
    readManifest(await needed(store, keyOf(store, manifest.path)), manifest),
  );
  return { files: files.flat(), manifests: manifests.map(({ path }) => path) };
}

export function keyOf(store: Store, path: string): string {
  const root = uriOf(store, '');
  if (!path.startsWith(root)) throw changedByOthers('added files that are outside the lake');
  return path.slice(root.length);
}

async function needed(store: Store, key: string): Promise<Uint8Array> {
  const bytes = await store.get(key);
  if (bytes) return bytes;
  throw new SetupError(
    `${store.location}/${key} is missing`,
    'restore it, or drop the table, which is then built again',
  );
}
