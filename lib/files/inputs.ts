import { createReadStream, createWriteStream } from 'node:fs';
import { join, sep } from 'node:path';
import querystring from 'node:querystring';
import { pipeline } from 'node:stream/promises';
import picomatch from 'picomatch';
import { SetupError } from '../event/errors.js';
import { isDevice, locateFile, openStore, readBytes } from './file.js';
import { NoSuchFile, openRanges, type Ranges } from './store.js';
import { markTemporary, privateFolder } from './temporary.js';

/** One of the files that a source's location names. */
export interface InputFile {
  /** For messages, and for its extension. */
  readonly name: string;
  /** A path or `s3://bucket/key` that can be read again and again. */
  readonly location: string;
  readonly size?: number;
  /** What its `name=value` folders say. Undefined for a file that was named outright. */
  readonly partition?: ReadonlyMap<string, string | null>;
}

export function rangesOf({ location, size }: InputFile): Promise<Ranges> {
  const { store, key } = locateFile(location);
  return openRanges(store, key, size);
}

/** A file's first bytes, after any gzip. */
export async function headOf(location: string): Promise<Uint8Array> {
  for await (const bytes of readBytes(location)) return bytes;
  return new Uint8Array();
}

/** Looks for a file, a folder or a glob afresh at each call. A pipe is copied to a private file, once. */
export function fileFinder(location: string): () => Promise<InputFile[]> {
  let copy: Promise<InputFile> | undefined;
  return async () => {
    if (location === '-' || (await isDevice(location))) {
      copy ??= copyOfPipe(location);
      return [await copy];
    }
    return (await isFile(location)) ? [{ name: location, location }] : filesUnder(location);
  };
}

async function copyOfPipe(pipe: string): Promise<InputFile> {
  const folder = await privateFolder();
  markTemporary(folder);
  const location = join(folder, 'input');
  const isStandard = pipe === '-' || pipe === '/dev/stdin';
  await pipeline(isStandard ? process.stdin : createReadStream(pipe), createWriteStream(location));
  return { name: isStandard ? 'standard input' : pipe, location };
}

/** Tries to read it, since a role that may read an object may not be allowed to list its bucket. */
async function isFile(location: string): Promise<boolean> {
  if (/\*|[/\\]$|^s3:\/\/[^/]*$|(?:^|\/)\.\.?$/i.test(location)) return false;
  try {
    await headOf(location);
    return true;
  } catch (error) {
    if (error instanceof NoSuchFile) return false;
    throw error;
  }
}

/** Markers, checksums and unfinished work, which Hive and Spark pass over too. */
const HIDDEN = /(?:^|\/)(?:\.|_[^/=]*(?:\/|$))|\/$|_\$folder\$$/;
/** Folders whose files include deleted and replaced rows, which only their own log tells apart. */
const TABLE_LOG = /(?:^|\/)(?:_delta_log\/|\.hoodie\/|metadata\/[^/]+\.metadata\.json$|delete_delta_\d+_\d+)/;

async function filesUnder(written: string): Promise<InputFile[]> {
  const location = written.replaceAll(sep, '/');
  const whole = await listed(location, undefined);
  if (whole.length > 0) return whole;
  const segments = location.split('/');
  const first = segments.findIndex((segment) => /[*?[{]/.test(segment));
  if (first < 0) throw new SetupError(`there is no file ${written}`, 'check the path');
  const base = first === 0 ? '.' : `${segments.slice(0, first).join('/')}/`;
  const matched = await listed(base, segments.slice(first).join('/'));
  if (matched.length === 0) throw new SetupError(`no file matches ${written}`, 'check the pattern');
  return matched;
}

/** The files under a folder that match `glob`, or that are in a folder that does. */
async function listed(folder: string, glob: string | undefined): Promise<InputFile[]> {
  if (folder.includes('*')) return [];
  const root = folder.replace(/\/*$/, '/');
  const pattern = glob?.replace(/\/+$/, '');
  const matches =
    pattern === undefined ? () => true : picomatch([pattern, `${pattern}/**`], { noextglob: true });
  // The folders that the location itself ends with are columns too.
  const above = /(?:^|\/)((?:[^/=]+=[^/]*\/)*)$/.exec(root)?.[1] ?? '';
  const files: InputFile[] = [];
  for await (const { key, size } of openStore(root).list(/^[^*?[{]*/.exec(glob ?? '')?.[0] ?? '')) {
    if (glob === undefined && TABLE_LOG.test(key)) {
      throw new SetupError(
        `${folder} is a Delta Lake, Hudi, Iceberg or transactional Hive table, whose files keep replaced rows`,
        'export it with its own engine, or name the files with a glob',
      );
    }
    if (size === 0 || HIDDEN.test(key) || !matches(key)) continue;
    const location = root === './' ? key : root + key;
    files.push({ name: location, location, size, partition: partitionOf(above + key) });
  }
  return files;
}

function partitionOf(key: string): Map<string, string | null> {
  const folders = key.matchAll(/(?<=^|\/)([^/=]+)=([^/]*)(?=\/)/g);
  return new Map(
    Array.from(folders, ([, name = '', value = '']) => [
      querystring.unescape(name),
      value === '__HIVE_DEFAULT_PARTITION__' || value === '' ? null : querystring.unescape(value),
    ]),
  );
}
