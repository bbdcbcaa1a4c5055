import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { dynamoTable } from '../../decode/dynamodb.js';
import { groupBy, sum } from '../../event/collections.js';
import { digest } from '../../event/digest.js';
import { SetupError } from '../../event/errors.js';
import { SECONDS_PER_DAY } from '../../event/temporal.js';
import type { WAEvent } from '../../event/wa-event.js';
import { takesTable } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Part, Source } from '../source.js';
import { readExportFile } from './export-file.js';
import { type ExportFile, findExports, type TableExport } from './export-manifest.js';

const DESCRIBE_TIMEOUT_MS = 3000;
const LONGEST_WINDOW_MS = SECONDS_PER_DAY * 1000;

/** Plain data, so it can be handed to a worker. */
export interface PlannedFile extends ExportFile {
  readonly key?: readonly string[];
  /** A later full export holds the rows that have lasted, so only this file's deletes still count. */
  readonly superseded: boolean;
}

export interface ExportSettings {
  readonly mappings: readonly Mapping[];
  /** The key's attributes, which a full export does not name. */
  readonly key?: readonly string[];
  /** Tombstones from before this may be gone. */
  readonly horizon?: Date;
}

/** For each table under `location`, the files of its newest full export and its incremental ones, oldest first. */
export async function planExports(location: string, settings: ExportSettings): Promise<PlannedFile[]> {
  const planned: PlannedFile[][] = [];
  for (const [name, exports] of groupBy(await findExports(location), (each) => each.tableName)) {
    const full = exports.findLast((each) => !each.incremental);
    const isSuperseded = (each: TableExport) =>
      full !== undefined && each !== full && Date.parse(each.time) <= Date.parse(full.time);
    for (const each of exports) if (!isSuperseded(each)) checkAge(each, settings.horizon);
    const key =
      settings.key?.toSorted() ??
      (await keyInChanges(exports)) ??
      (await keyOfTable(name, location, settings));
    for (const each of exports.filter((other) => other.incremental || other === full)) {
      planned.push(each.files.map((file) => ({ ...file, key, superseded: isSuperseded(each) })));
    }
  }
  return planned.flat();
}

export function exportSource(files: readonly PlannedFile[]): Source {
  return {
    tables: [...new Set(files.map(({ tableName, key }) => dynamoTable(tableName, key)))],
    parts: files.map(filePart),
    width: 1,
    rowCount: sum(files, (file) => file.itemCount),
  };
}

export function filePart(file: PlannedFile): Part {
  return {
    id: digest(`${file.location} ${file.md5}`),
    async *read(from = 0) {
      let cursor = from as number;
      for await (const events of readExportFile(file, { key: file.key, skip: cursor })) {
        cursor += events.length;
        checkKey(file, events);
        yield { events: file.superseded ? events.filter(({ op }) => op === 'delete') : events, cursor };
      }
    },
  };
}

function checkAge({ location, time, incremental }: TableExport, horizon: Date | undefined): void {
  const earliest = Date.parse(time) - (incremental ? LONGEST_WINDOW_MS : 0);
  if (!horizon || earliest >= horizon.getTime()) return;
  throw new SetupError(
    `the export at ${location} is older than the tombstones that are kept (${horizon.toISOString()}), so it could revive deleted rows`,
    'make a new export, or pass --force',
  );
}

/** Under a wrong key, different items would be taken for repeats of one. */
function checkKey({ key = [], tableName }: PlannedFile, events: readonly WAEvent[]): void {
  const lacking = key.find((name) => events.some(({ image }) => !Object.hasOwn(image, name)));
  if (lacking === undefined) return;
  throw new SetupError(
    `items in the export of ${tableName} lack the key attribute "${lacking}"`,
    "name the table's key with --key",
  );
}

async function keyInChanges(exports: readonly TableExport[]): Promise<readonly string[] | undefined> {
  const file = exports.flatMap((each) => (each.incremental ? each.files : [])).find((each) => each.itemCount);
  for await (const [event] of file ? readExportFile(file, { batchSize: 1 }) : []) return event?.table.key;
  return undefined;
}

/** Undefined when no mapping needs it, or the table is out of reach: an export may outlive its table. */
async function keyOfTable(name: string, location: string, { mappings }: ExportSettings) {
  const isNeeded = mappings.some((each) => takesTable(each, dynamoTable(name)) && usesSourceKey(each));
  if (!isNeeded || !(location.startsWith('s3://') || isAwsConfigured())) return undefined;
  const { DynamoDBClient } = await import('@aws-sdk/client-dynamodb');
  const { describeInFirstEra } = await import('./table.js');
  const requestHandler = { connectionTimeout: DESCRIBE_TIMEOUT_MS, socketTimeout: DESCRIBE_TIMEOUT_MS };
  const described = describeInFirstEra(name, new DynamoDBClient({ maxAttempts: 1, requestHandler }));
  return (await described.catch(() => undefined))?.table.key;
}

/** Event ids and row indexes are made from the source's key, and a new table takes it for its own. */
function usesSourceKey({ sql, keyColumns, parquet }: Mapping): boolean {
  return Boolean(
    parquet ||
      sql?.mode === 'log' ||
      sql?.rowIndexColumn ||
      sql?.eventIdColumn ||
      (sql?.create && !keyColumns),
  );
}

/** Without any of these, the SDK would go looking for credentials on the network. */
function isAwsConfigured(): boolean {
  const hasVariable = Object.keys(process.env).some((name) =>
    /^AWS_(?:ACCESS_KEY_ID|PROFILE|WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_\w+)$/.test(name),
  );
  return hasVariable || existsSync(join(homedir(), '.aws', 'credentials'));
}
