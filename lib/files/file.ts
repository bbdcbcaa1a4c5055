import { basename, dirname } from 'node:path';
import { pipeline, type Transform } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { SetupError } from '../event/errors.js';
import { folderStore } from './folder-store.js';
import { s3Store } from './s3-store.js';
import type { Store } from './store.js';

/** Splits a path or `s3://bucket/key` into its store and its key. */
export function locateFile(location: string): { store: Store; key: string } {
  if (/^$|[/\\]$|^s3:\/\/[^/]*$/i.test(location)) {
    throw new SetupError(`"${location}" names no file`, 'give a path or s3://bucket/key');
  }
  return { store: openStore(dirname(location)), key: basename(location) };
}

export const isGzip = (location: string) => /\.gz$/i.test(location);

/** A file's bytes, decompressed if its name ends in `.gz`. */
export async function* readBytes(location: string): AsyncIterable<Uint8Array> {
  const { store, key } = locateFile(location);
  try {
    const bytes = store.stream(key);
    yield* isGzip(location) ? through(bytes, createGunzip({ chunkSize: 1 << 16 })) : bytes;
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'EISDIR') {
      throw new SetupError(`there is no file ${location}`, 'check the path');
    }
    if (code.startsWith('Z_')) throw new SetupError(`${location} is not a whole gzip file`, 'copy it again');
    throw error;
  }
}

/** Writes the whole file or nothing, compressed if its name ends in `.gz`. */
export async function writeBytes(location: string, body: AsyncIterable<Uint8Array | string>): Promise<void> {
  const { store, key } = locateFile(location);
  async function* bytes() {
    for await (const part of body) yield typeof part === 'string' ? Buffer.from(part) : part;
  }
  await store.put(key, isGzip(location) ? through(bytes(), createGzip()) : bytes());
}

async function* through(bytes: AsyncIterable<Uint8Array>, transform: Transform): AsyncIterable<Uint8Array> {
  // A failure on either side destroys the transform, so whoever reads it hears.
  yield* pipeline(bytes, transform, () => {});
}

/** `location` is a folder or `s3://bucket/prefix`. */
export function openStore(location: string): Store {
  const [, bucket, prefix] = /^s3:\/\/([^/]+)(.*)$/is.exec(location) ?? [];
  if (bucket) return s3Store(bucket, prefix);
  if (location === '' || /^[a-z][a-z\d+.-]+:\/\//i.test(location)) {
    throw new SetupError('files are kept in a folder or on S3', 'give a path or s3://bucket/prefix');
  }
  return folderStore(location);
}
