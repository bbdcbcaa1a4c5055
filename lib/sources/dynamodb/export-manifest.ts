import { posix } from 'node:path';
import { z } from 'zod';
import { parseTableArn } from '../../decode/dynamodb.js';
import { sum } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import { openStore } from '../../files/file.js';
import type { Store } from '../../files/store.js';

/** One data file, with all that reading it takes. Plain data, so it can be handed to a worker. */
export interface ExportFile {
  /** A path or an `s3://` address. */
  readonly location: string;
  readonly tableName: string;
  readonly itemCount: number;
  /** In base64. */
  readonly md5: string;
  /** The moment that a full export shows, or the end of an incremental one's window, in ISO 8601. */
  readonly time: string;
  /** What a line holds: an item, or a change with these images. */
  readonly view: 'ITEM' | 'NEW_IMAGE' | 'NEW_AND_OLD_IMAGES';
}

export interface TableExport extends Pick<ExportFile, 'location' | 'tableName' | 'itemCount' | 'time'> {
  readonly incremental: boolean;
  readonly files: readonly ExportFile[];
}

const SUMMARY = 'manifest-summary.json';
const FILES = 'manifest-files.json';

const instant = z.iso.datetime({ offset: true });
const summarySchema = z.object({
  tableArn: z.string(),
  itemCount: z.int(),
  outputFormat: z.string().default('DYNAMODB_JSON'),
  exportType: z.string().optional(),
  exportTime: instant.nullish(),
  exportToTime: instant.nullish(),
  outputView: z.string().nullish(),
});
const fileSchema = z.object({ itemCount: z.int(), md5Checksum: z.string(), dataFileS3Key: z.string() });

/** The finished exports at or below a folder or an S3 prefix, oldest first. */
export async function findExports(location: string): Promise<TableExport[]> {
  const store = openStore(location.replace(/\/manifest-(?:summary|files)\.json$/, ''));
  const found: TableExport[] = [];
  for await (const { key } of store.list('')) {
    if (posix.basename(key) === SUMMARY)
      found.push(await readManifests(store, key.slice(0, -SUMMARY.length)));
  }
  if (found.length === 0) {
    throw new SetupError(
      `there is no ${SUMMARY} under ${location}`,
      'give the folder of a finished DynamoDB export',
    );
  }
  return found.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

async function readManifests(store: Store, folder: string): Promise<TableExport> {
  const location = `${store.location.replace(/\/$/, '')}/${folder}`.slice(0, -1);
  const damaged = (name: string) =>
    new SetupError(`${location}/${name} is missing or damaged`, 'copy the export again');
  async function read<T>(name: string, parse: (text: string) => T): Promise<T> {
    const bytes = await store.get(folder + name);
    if (!bytes) throw damaged(name);
    try {
      return parse(new TextDecoder().decode(bytes));
    } catch {
      throw damaged(name);
    }
  }

  const summary = await read(SUMMARY, (text) => summarySchema.parse(JSON.parse(text)));
  if (summary.outputFormat !== 'DYNAMODB_JSON') {
    throw new SetupError(`the export at ${location} is in Amazon Ion`, 'export again as DynamoDB JSON');
  }
  const incremental = summary.exportType === 'INCREMENTAL_EXPORT' || Boolean(summary.exportToTime);
  const time = incremental ? summary.exportToTime : summary.exportTime;
  if (!time) throw damaged(SUMMARY);
  const entries = await read(FILES, (text) =>
    text.split('\n').flatMap((line) => (line.trim() ? fileSchema.parse(JSON.parse(line)) : [])),
  );
  if (sum(entries, ({ itemCount }) => itemCount) !== summary.itemCount) throw damaged(FILES);

  const tableName = parseTableArn(summary.tableArn).name;
  const images = summary.outputView === 'NEW_IMAGE' ? 'NEW_IMAGE' : 'NEW_AND_OLD_IMAGES';
  const view = incremental ? images : 'ITEM';
  const files = entries.map(({ itemCount, md5Checksum, dataFileS3Key }): ExportFile => {
    // Only the file's name is taken, so that a copied export works and a manifest cannot lead elsewhere.
    const shared = /(?:^|\/)AWSDynamoDB\/data\/[^/]+$/.test(dataFileS3Key);
    const parent = shared ? location.slice(0, location.lastIndexOf('/')) : location;
    const file = `${parent}/data/${posix.basename(dataFileS3Key)}`;
    return { location: file, tableName, itemCount, md5: md5Checksum, time, view };
  });
  return { location, tableName, incremental, time, itemCount: summary.itemCount, files };
}
