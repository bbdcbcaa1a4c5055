import { hash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { SetupError } from '../event/errors.js';
import { unlessError } from '../event/promises.js';
import type { Store, StoredObject } from './store.js';
import { markTemporary } from './temporary.js';

const UNFINISHED = '.tailrace-unfinished-';

const unlessMissing = <T>(reading: Promise<T>) => unlessError('ENOENT', reading);

/** A local folder, which is made on the first write. */
export function folderStore(folder: string): Store {
  const root = resolve(folder);

  function pathOf(key: string): string {
    if (key.split(/[/\\]/).includes('..')) {
      throw new SetupError(`the key ${JSON.stringify(key)} leads out of ${root}`, 'remove its ".."');
    }
    return join(root, key);
  }

  async function* walk(parent: string, prefix: string): AsyncIterable<StoredObject> {
    const entries = (await unlessMissing(readdir(pathOf(parent), { withFileTypes: true }))) ?? [];
    const keys = entries
      .filter(({ name }) => !name.startsWith(UNFINISHED))
      .map((entry) => parent + entry.name + (entry.isDirectory() ? '/' : ''));
    for (const key of keys.filter((each) => each.startsWith(prefix)).sort()) {
      if (key.endsWith('/')) yield* walk(key, prefix);
      else {
        const stats = await unlessMissing(stat(pathOf(key)));
        if (stats?.isFile()) yield { key, size: stats.size, modified: stats.mtime };
      }
    }
  }

  const store: Store = {
    location: root,
    async put(key, body) {
      const path = pathOf(key);
      const draft = join(dirname(path), UNFINISHED + randomUUID());
      await mkdir(dirname(path), { recursive: true });
      const unmark = markTemporary(draft);
      try {
        await writeFile(draft, body, { flush: true });
        await rename(draft, path);
      } catch (error) {
        await rm(draft, { force: true });
        throw error;
      } finally {
        unmark();
      }
    },
    get: async (key) => unlessMissing(readFile(pathOf(key))),
    stream: (key) => createReadStream(pathOf(key), { highWaterMark: 1 << 18 }),
    getRange: async (key, start, end) => unlessMissing(readRange(pathOf(key), start, end)),
    async getVersioned(key) {
      const bytes = await store.get(key);
      return bytes && { bytes, version: hash('sha256', bytes) };
    },
    async putIf(key, body, version) {
      const path = pathOf(key);
      await mkdir(dirname(path), { recursive: true });
      const { lock } = await import('./lockfile.js');
      const release = await lock(path, {
        realpath: false,
        lockfilePath: join(dirname(path), UNFINISHED + hash('sha256', key)),
        retries: { retries: 200, minTimeout: 2, maxTimeout: 200, randomize: true },
      });
      try {
        if ((await store.getVersioned(key))?.version !== version) return false;
        await store.put(key, body);
        return true;
      } finally {
        await release();
      }
    },
    list: (prefix) => walk(prefix.slice(0, prefix.lastIndexOf('/') + 1), prefix),
    delete: async (key) => rm(pathOf(key), { force: true }),
  };
  return store;
}

/** Into one buffer, since a stream's chunks would be copied twice more. */
async function readRange(path: string, start: number, end: number): Promise<Uint8Array> {
  const file = await open(path);
  try {
    const bytes = Buffer.alloc(Math.max(Math.min(end, (await file.stat()).size) - start, 0));
    for (let filled = 0; filled < bytes.length; ) {
      const { bytesRead } = await file.read(
        bytes,
        filled,
        Math.min(bytes.length - filled, 1 << 30),
        start + filled,
      );
      if (bytesRead === 0) return bytes.subarray(0, filled);
      filled += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}
