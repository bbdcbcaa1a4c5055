import { sum } from '../../event/collections.js';
import { BadRecord, locate } from '../../event/errors.js';
import type { Value } from '../../event/value.js';
import type { RowSet, UsedColumns } from '../row-set.js';
import type { Ranges } from '../store.js';
import { type Decompressor, decompressor } from './compression.js';
import { type OpenStripe, orcColumns } from './decode.js';
import { damaged, decodeMessage, MAGIC, type Messages, type Stripe } from './messages.js';

const TAIL_BYTES = 1 << 14;
const BATCH_ROWS = 1024;

/** Reads a stripe at a time, and fetches only the columns that are `used`. The others are null. */
export async function readOrc(file: Ranges, used: UsedColumns = () => true): Promise<RowSet> {
  const { footer, decompress } = await readTail(file);
  const columns = orcColumns(footer);
  const ids = new Set(columns.flatMap((column) => (used(column.name) ? column.ids : [])));
  const rowCount = sum(footer.stripes, ({ numberOfRows = 0 }) => numberOfRows);
  if (rowCount !== (footer.numberOfRows ?? rowCount)) throw damaged();

  async function* batches() {
    for (const stripe of footer.stripes) {
      const opened = await openStripe(file, stripe, ids, decompress);
      const readers = columns.map(({ name, open }) => {
        const place = `column "${name}"`;
        return { place, next: used(name) ? locate(place, () => open(opened)) : () => null };
      });
      for (let left = stripe.numberOfRows ?? 0; left > 0; left -= BATCH_ROWS) {
        const rows = Array.from({ length: Math.min(left, BATCH_ROWS) }, (): Value[] => []);
        for (const { place, next } of readers) {
          locate(place, () => {
            for (const row of rows) row.push(next());
          });
        }
        yield rows;
      }
    }
  }
  return {
    schema: { columns: columns.map(({ name, type }) => ({ name, type })) },
    rowCount,
    batches: batches(),
  };
}

async function readRange(file: Ranges, start: number, length: number): Promise<Uint8Array> {
  if (start < 0 || start + length > file.byteLength) throw damaged();
  return new Uint8Array(await file.slice(start, start + length));
}

/** The last byte gives the postscript's length, and the postscript the footer's. */
async function readTail(file: Ranges): Promise<{ footer: Messages['Footer']; decompress: Decompressor }> {
  const tailLength = Math.min(file.byteLength, TAIL_BYTES);
  const tail = await readRange(file, file.byteLength - tailLength, tailLength);
  const postScriptLength = (tail.at(-1) ?? 0) + 1;
  const hasMagic = (bytes: Uint8Array) => Buffer.from(bytes).toString() === MAGIC;
  // Hive 0.11 put the magic only at the start.
  if (
    !hasMagic(tail.subarray(-1 - MAGIC.length, -1)) &&
    !hasMagic(new Uint8Array(await file.slice(0, MAGIC.length)))
  ) {
    throw new BadRecord('this is not an ORC file', 'check its format');
  }
  const postScript = decodeMessage('PostScript', tail.subarray(-postScriptLength, -1));
  if (postScript.version[0]) {
    throw new BadRecord(`the file is in version ${postScript.version.join('.')} of ORC`, 'write it in 0.12');
  }
  const decompress = decompressor(postScript);
  const { footerLength = 0 } = postScript;
  const fromEnd = footerLength + postScriptLength;
  const bytes =
    fromEnd <= tail.length
      ? tail.subarray(-fromEnd, -postScriptLength)
      : await readRange(file, file.byteLength - fromEnd, footerLength);
  const footer = decodeMessage('Footer', Buffer.concat([...decompress(bytes)]));
  if (footer.encryption) {
    throw new BadRecord(
      'some columns are encrypted, and would be read as their masks',
      'write it without encryption',
    );
  }
  return { footer, decompress };
}

async function openStripe(
  file: Ranges,
  { offset = 0, indexLength = 0, dataLength = 0, footerLength = 0 }: Stripe,
  ids: ReadonlySet<number>,
  decompress: Decompressor,
): Promise<OpenStripe> {
  const footerStart = offset + indexLength + dataLength;
  const footerBytes = await readRange(file, footerStart, footerLength);
  const footer = decodeMessage('StripeFooter', Buffer.concat([...decompress(footerBytes)]));

  // Streams that lie side by side are fetched together.
  const spans: { start: number; end: number; streams: { key: string; from: number; length: number }[] }[] =
    [];
  let at = offset;
  for (const { kind, column = 0, length = 0 } of footer.streams) {
    if (ids.has(column) && at >= offset + indexLength) {
      const last = spans.at(-1);
      const span = last?.end === at ? last : { start: at, end: at, streams: [] };
      if (span !== last) spans.push(span);
      span.streams.push({ key: `${column} ${kind}`, from: at - span.start, length });
      span.end += length;
    }
    at += length;
  }
  if (at !== footerStart) throw damaged();

  const fetched = new Map<string, Uint8Array>();
  for (const { start, end, streams } of spans) {
    const bytes = await readRange(file, start, end - start);
    for (const { key, from, length } of streams) fetched.set(key, bytes.subarray(from, from + length));
  }
  return {
    footer,
    chunks(column, kind) {
      const bytes = fetched.get(`${column} ${kind}`);
      return bytes?.length ? decompress(bytes) : undefined;
    },
  };
}
