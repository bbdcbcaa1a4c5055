import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { Outage, SetupError } from '../../event/errors.js';
import type { Store } from '../../files/store.js';

/** As much of a store as reading and saving a table or a note takes. */
export type TableStore = Pick<Store, 'location' | 'getVersioned' | 'putIf'>;

/** One of the JSON objects in which writers tell each other what the files alone would be too slow to. */
export interface Note<T> {
  /** Undefined when it has never been saved. */
  readonly value?: T;
  readonly version?: string;
}

export const MAX_RACES = 50;

const isPacked = (key: string) => key.endsWith('.gz');

export async function readNote<T>(store: TableStore, key: string): Promise<Note<T>> {
  const stored = await store.getVersioned(key);
  return stored ? { value: await parseNote<T>(store, key, stored.bytes), version: stored.version } : {};
}

export async function parseNote<T>(store: TableStore, key: string, bytes: Uint8Array): Promise<T> {
  try {
    return JSON.parse(new TextDecoder().decode(isPacked(key) ? await promisify(gunzip)(bytes) : bytes));
  } catch (cause) {
    throw new SetupError(`${store.location}/${key} is damaged`, 'restore its last version', { cause });
  }
}

/** False when another writer has changed the note since `version`. */
export async function saveNote<T>(store: TableStore, key: string, { value, version }: Note<T>) {
  const text = JSON.stringify(value);
  return store.putIf(key, isPacked(key) ? await promisify(gzip)(text, { level: 1 }) : text, version);
}

/** Saves what `change` makes of the newest value, unless that is the value itself. `known` saves a read. */
export async function updateNote<T>(
  store: TableStore,
  key: string,
  change: (value: T | undefined) => T | undefined,
  known?: Note<T>,
): Promise<void> {
  for (let race = 0; race < MAX_RACES; race++) {
    const { value, version } = race === 0 && known ? known : await readNote<T>(store, key);
    const changed = change(value);
    if (changed === value || (await saveNote(store, key, { value: changed, version }))) return;
  }
  throw tooManyRaces(key);
}

export const tooManyRaces = (key: string) =>
  new Outage(`other writers keep changing "${key}"`, 'the batch can be tried again');
