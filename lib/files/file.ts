import { stat, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { pipeline, type Transform } from 'node:stream';
import { pipeline as pipe } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { SetupError } from '../event/errors.js';
import { folderStore } from './folder-store.js';
import { s3Store } from './s3-store.js';
import { NoSuchFile, type Store } from './store.js';

/** Splits a path or `s3://bucket/key` into its store and its key. */
export function locateFile(location: string): { store: Store; key: string } {
  if (/^$|[/\\]$|^s3:\/\/[^/]*$/i.test(location)) {
    throw new SetupError(`"${location}" names no file`, 'give a path or s3://bucket/key');
  }
  return { store: openStore(dirname(location)), key: basename(location) };
}

export const isGzip = (location: string) => /\.gz$/i.test(location);

export const isStandardOutput = (location: string) => location === '-' || location === '/dev/stdout';

/** A pipe or a device, which can be read only once and cannot be replaced. */
export async function isDevice(location: string): Promise<boolean> {
  const stats = await stat(location).catch(() => undefined);
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

/** A file's bytes, decompressed if they are gzip. */
export async function* readBytes(location: string): AsyncIterable<Uint8Array> {
  const { store, key } = locateFile(location);
  try {
    const chunks = store.stream(key)[Symbol.asyncIterator]();
    const { done, value: first } = await chunks.next();
    if (done) return;
    async function* bytes() {
      try {
        yield first;
        yield* { [Symbol.asyncIterator]: () => chunks };
      } finally {
        await chunks.return?.();
      }
    }
    const hasMagic = first[0] === 0x1f && first[1] === 0x8b;
    yield* hasMagic || isGzip(location) ? through(bytes(), createGunzip({ chunkSize: 1 << 16 })) : bytes();
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (['ENOENT', 'EISDIR', 'ENOTDIR'].includes(code)) {
      throw new NoSuchFile(`there is no file ${location}`, 'check the path');
    }
    if (code.startsWith('Z_')) throw new SetupError(`${location} is not a whole gzip file`, 'copy it again');
    throw error;
  }
}

/** Writes the whole file or nothing, compressed if its name ends in `.gz`. A pipe gets the bytes as they come. */
export async function writeBytes(location: string, body: AsyncIterable<Uint8Array | string>): Promise<void> {
  async function* bytes() {
    for await (const part of body) yield typeof part === 'string' ? Buffer.from(part) : part;
  }
  if (isStandardOutput(location)) return pipe(bytes(), process.stdout, { end: false });
  const { store, key } = locateFile(location);
  const stored = isGzip(location) ? through(bytes(), createGzip()) : bytes();
  await ((await isDevice(location)) ? writeFile(location, stored) : store.put(key, stored));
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
