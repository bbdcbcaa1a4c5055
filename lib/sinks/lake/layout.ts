import { hash } from 'node:crypto';
import { SetupError } from '../../event/errors.js';

// Object keys are stored, so all of this file is part of the format.
export const PARTITION_COLUMN = 'tailrace_date';
const BOOKKEEPING = '_tailrace';
const MAX_NAME_BYTES = 180;

export const TABLES_FOLDER = `${BOOKKEEPING}/tables/`;
export const TABLE_FILE = '/table.json';

export const WAITING_KEY = `${BOOKKEEPING}/waiting.json`;

export const ERASURES_KEY = `${BOOKKEEPING}/erasures.json`;

const DATA_FILE = new RegExp(`^${PARTITION_COLUMN}=[\\d-]{10}/(?:batch|merged)-[\\da-f]{32}\\.parquet$`);

/** Lower-case hex, which is safe in any name and on file systems that ignore case. */
export const fingerprint = (text: string, length = 32) => hash('sha256', text).slice(0, length);

/** Holds what writers note about one source of a prefix. No view, catalog or compactor reads it. */
export const notesFolder = (prefix: string, source: string) =>
  `${BOOKKEEPING}/notes/${prefix}/source=${fingerprint(source, 16)}`;
export const highWaterKey = (folder: string) => `${folder}/high-water.json`;
export const progressKey = (folder: string) => `${folder}/files-read.json`;
export const bucketKey = (folder: string, path: string) => `${folder}/keys${path && '-'}${path}.json.gz`;

/** A source's name as part of one key segment. Odd characters become `!` and their bytes in hex. */
export function segmentOf(name: string): string {
  const escaped = name.replace(/[^\p{L}\p{N}_.-]|^\.|^_(?=tailrace)/giu, (character) =>
    Buffer.from(character).toString('hex').replace(/../g, '!$&'),
  );
  if (Buffer.byteLength(escaped) <= MAX_NAME_BYTES) return escaped;
  return `${[...escaped].slice(0, MAX_NAME_BYTES / 6).join('')}!${fingerprint(name)}`;
}

/** The prefix without empty segments, once it is known to stay in its own part of the lake. */
export function checkedPrefix(prefix: string): string {
  const segments = prefix.split('/').filter(Boolean);
  const isOdd = (segment: string) => /^\.\.?$|[\\\p{Cc}]/u.test(segment);
  if (segments.length === 0 || segments[0] === BOOKKEEPING || segments.some(isOdd)) {
    throw new SetupError(
      `parquet.prefix ${JSON.stringify(prefix)} is not a folder inside the lake`,
      `use one such as sales/orders, outside ${BOOKKEEPING}`,
    );
  }
  return segments.join('/');
}

export const partitionsOf = (prefix: string) => `${prefix}/${PARTITION_COLUMN}=`;

/**
 * The same changes give the same key, so a batch that comes again replaces its own file. Not so once the erasures
 * have another `revision`: that file may have lost rows, and be among those that a compactor is about to delete.
 */
export function batchKey(prefix: string, day: string, eventIds: readonly string[], revision: string): string {
  return `${partitionsOf(prefix)}${day}/batch-${fingerprint(revision + eventIds.join())}.parquet`;
}

export function mergedKey(folder: string, recipe: string): string {
  return `${folder}/merged-${fingerprint(recipe)}.parquet`;
}

/** Whether Tailrace wrote this object for the prefix. */
export function isDataFile(prefix: string, key: string): boolean {
  return DATA_FILE.test(key.slice(prefix.length + 1));
}

export const isMerged = (key: string) => key.startsWith('/merged-', key.lastIndexOf('/'));

const MAX_PLAIN_LENGTH = 200;

/** A table's name, then those of its views. */
export const relationNames = (name: string) => [name, `${name}_current`, `${name}_history`];

/** What a prefix's table is called, and what it is called instead when that name is taken. */
export function tableNames(prefix: string): [plain: string, distinct: string] {
  const plain = prefix
    .toLowerCase()
    .replace(/[^a-z\d_]/g, '_')
    .slice(0, MAX_PLAIN_LENGTH);
  return [plain, `${plain}_${fingerprint(prefix, 8)}`];
}

/** The Glue table that a prefix's views read. The digits keep it clear of every other name. */
export const filesTableName = (prefix: string) => `${tableNames(prefix)[1]}_files`;
