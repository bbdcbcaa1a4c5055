import { createHash } from 'node:crypto';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { fromItem, type Item } from '../../decode/attribute-value.js';
import { dynamoTable, snapshotMaker } from '../../decode/dynamodb.js';
import { BadRecord, SetupError } from '../../event/errors.js';
import { snapshotOffset } from '../../event/position.js';
import { Temporal } from '../../event/temporal.js';
import { WAEvent } from '../../event/wa-event.js';
import { locateFile } from '../../files/file.js';
import { MAX_RECORD_LENGTH } from '../../files/text.js';
import type { ExportFile } from './export-manifest.js';

export interface ExportOptions {
  /** The key's attributes, which a full export does not name. */
  readonly key?: readonly string[];
  /** How many items to pass over, to resume. */
  readonly skip?: number;
  readonly batchSize?: number;
}

const RANGE_BYTES = 4 * 2 ** 20;
const BATCH_CHARACTERS = 8 * 2 ** 20;

/** A data file's events, of era 0. It is read twice, so that nothing comes out of a damaged one. */
export async function* readExportFile(file: ExportFile, options: ExportOptions = {}) {
  const { skip = 0, batchSize = 5000 } = options;
  const size = await checkFile(file);
  const decode = lineDecoder(file, options.key);
  let batch: WAEvent[] = [];
  let characters = 0;
  let count = 0;
  for await (const lines of size > 0 ? linesOf(rangesOf(file.location, size)) : []) {
    for (const line of lines) {
      if (++count <= skip) continue;
      try {
        batch.push(decode(JSON.parse(line)));
      } catch (error) {
        const why = error instanceof BadRecord ? ` (${error.message})` : '';
        throw damaged(file, `item ${count} cannot be read${why}`);
      }
      characters += line.length;
      if (batch.length >= batchSize || characters >= BATCH_CHARACTERS) {
        yield batch;
        [batch, characters] = [[], 0];
      }
    }
  }
  if (batch.length > 0) yield batch;
}

/** Gives the file's size. */
async function checkFile(file: ExportFile): Promise<number> {
  const { store, key } = locateFile(file.location);
  const md5 = createHash('md5');
  let size = 0;
  let count = 0;
  async function* bytes() {
    for await (const chunk of store.stream(key)) {
      md5.update(chunk);
      size += chunk.length;
      yield chunk;
    }
  }
  try {
    for await (const lines of linesOf(bytes())) count += lines.length;
  } catch (error) {
    const { code, name } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || name === 'NoSuchKey') throw damaged(file, 'the file is missing');
    if (String(code).startsWith('Z_') || error instanceof BadRecord)
      throw damaged(file, 'the file is damaged');
    throw error;
  }
  if (md5.digest('base64') !== file.md5) throw damaged(file, "its checksum is not the manifest's");
  if (count !== file.itemCount)
    throw damaged(file, `it has ${count} items, not the manifest's ${file.itemCount}`);
  return size;
}

function damaged({ location }: ExportFile, fault: string): SetupError {
  return new SetupError(`${location}: ${fault}`, 'copy the export again, or make a new one');
}

// One long download would sit idle, and be dropped, while a slow sink works.
async function* rangesOf(location: string, size: number): AsyncIterable<Uint8Array> {
  const { store, key } = locateFile(location);
  for (let start = 0; start < size; start += RANGE_BYTES) {
    const bytes = await store.getRange(key, start, Math.min(start + RANGE_BYTES, size));
    if (!bytes)
      throw new SetupError(`${location} was removed while it was being read`, 'copy the export again');
    yield bytes;
  }
}

async function* linesOf(compressed: AsyncIterable<Uint8Array>): AsyncIterable<string[]> {
  let rest = '';
  const gunzip = createGunzip({ chunkSize: 1 << 16 }).setEncoding('utf8');
  for await (const text of pipeline(compressed, gunzip, () => {}) as AsyncIterable<string>) {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    if (rest.length > MAX_RECORD_LENGTH) throw new BadRecord('a line is longer than any item');
    yield lines.filter((line) => line !== '');
  }
  if (rest !== '') yield [rest];
}

interface Line {
  readonly Item?: Item;
  readonly Metadata: { readonly WriteTimestampMicros: string | { readonly N: string } };
  readonly Keys: Item;
  readonly NewImage?: Item;
  readonly OldImage?: Item;
}

function lineDecoder({ tableName, view, time }: ExportFile, key?: readonly string[]) {
  if (view === 'ITEM') {
    const toEvent = snapshotMaker(dynamoTable(tableName, key), 0, Temporal.parse(time) as Temporal);
    return (line: Line) => toEvent(line.Item);
  }
  return ({ Metadata: { WriteTimestampMicros: written }, Keys, NewImage, OldImage }: Line) => {
    const micros = BigInt(typeof written === 'object' ? written.N : written);
    return new WAEvent({
      table: dynamoTable(tableName, Object.keys(Keys)),
      op: !NewImage ? 'delete' : OldImage || view === 'NEW_IMAGE' ? 'update' : 'insert',
      image: fromItem({ ...Keys, ...(NewImage ?? OldImage) }),
      beforeImage: NewImage && OldImage && fromItem({ ...Keys, ...OldImage }),
      offset: snapshotOffset(micros),
      time: Temporal.fromEpoch('timestamp', micros, 'microseconds'),
    });
  };
}
