import { sum } from '../../event/collections.js';
import { located, SetupError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { RowSet, RowValues } from '../row-set.js';
import { BLOCK_BYTES, compress } from './compression.js';
import { ColumnWriter } from './encode.js';
import {
  encodeMessage,
  MAGIC,
  type Messages,
  type OrcType,
  type Statistics,
  type Stripe,
} from './messages.js';

/** Before compression. */
const STRIPE_BYTES = 16 << 20;
/** Tells readers that the statistics of text and timestamps can be trusted. */
const WRITER_VERSION = 6;

/** Streams an ORC file, one stripe at a time. Rows must already be coerced to the schema. */
export async function* writeOrc(
  { schema, batches }: RowSet,
  {
    onNotice,
    stripeBytes = STRIPE_BYTES,
  }: { onNotice?: (message: string) => void; stripeBytes?: number } = {},
): AsyncIterable<Uint8Array> {
  const file = new OrcFile(schema);
  yield Buffer.from(MAGIC);
  for await (const rows of batches) {
    for (const row of rows) file.add(row);
    if (file.stripeBytes >= stripeBytes) yield file.endStripe();
  }
  if (file.stripeRows > 0) yield file.endStripe();
  yield file.tail();
  if (file.disputed > 0) {
    onNotice?.(
      `${file.disputed} time(s) before 1970 lie within a millisecond after a whole second, which Spark, Hive and Arrow read a second later than Trino and Tailrace do; a string column suits them all`,
    );
  }
}

class OrcFile {
  stripeRows = 0;
  readonly #names: string[];
  readonly #topLevel: ColumnWriter[];
  /** Every column but the root struct, whose id is 0. */
  readonly #columns: ColumnWriter[];
  readonly #stripes: Stripe[] = [];
  readonly #stripeStatistics: { columns: Statistics[] }[] = [];
  #rows = 0;
  #length = MAGIC.length;

  constructor({ columns }: Schema) {
    if (columns.length === 0) throw new SetupError('an ORC file needs a column', 'select at least one');
    this.#names = columns.map(({ name }) => name);
    this.#topLevel = columns.map(({ type }) => new ColumnWriter(type));
    this.#columns = this.#topLevel.flatMap((column) => column.flatten());
  }

  get disputed(): number {
    return sum(this.#columns, (column) => column.disputed);
  }

  get stripeBytes(): number {
    return sum(this.#columns, (column) => column.size);
  }

  add(row: RowValues): void {
    this.#rows++;
    this.stripeRows++;
    let index = 0;
    try {
      for (; index < this.#topLevel.length; index++) this.#topLevel[index]?.add(row[index] ?? null);
    } catch (error) {
      throw located(`row ${this.#rows}, column "${this.#names[index]}"`, error);
    }
  }

  endStripe(): Uint8Array {
    const ended = this.#columns.map((column) => column.endStripe());
    const streams = ended.flatMap(({ streams }, index) =>
      streams.map(([kind, bytes]) => ({ kind, column: index + 1, bytes: compress(bytes) })),
    );
    const footer = compressed('StripeFooter', {
      streams: streams.map(({ kind, column, bytes }) => ({ kind, column, length: bytes.length })),
      columns: Array(this.#columns.length + 1).fill({ kind: 'DIRECT' }),
      writerTimezone: 'UTC',
    });
    const dataLength = sum(streams, ({ bytes }) => bytes.length);
    this.#stripes.push({
      offset: this.#length,
      indexLength: 0,
      dataLength,
      footerLength: footer.length,
      numberOfRows: this.stripeRows,
    });
    const columns = [rootStatistics(this.stripeRows), ...ended.map(({ statistics }) => statistics)];
    this.#stripeStatistics.push({ columns });
    this.#length += dataLength + footer.length;
    this.stripeRows = 0;
    return Buffer.concat([...streams.map(({ bytes }) => bytes), footer]);
  }

  tail(): Uint8Array {
    const metadata = compressed('Metadata', { stripes: this.#stripeStatistics });
    const footer = compressed('Footer', {
      headerLength: MAGIC.length,
      contentLength: this.#length,
      stripes: this.#stripes,
      types: this.#types(),
      numberOfRows: this.#rows,
      statistics: [rootStatistics(this.#rows), ...this.#columns.map((column) => column.fileStatistics)],
      rowIndexStride: 0,
      calendar: 'PROLEPTIC_GREGORIAN',
    });
    const postScript = encodeMessage('PostScript', {
      footerLength: footer.length,
      compression: 'ZLIB',
      compressionBlockSize: BLOCK_BYTES,
      version: [0, 12],
      metadataLength: metadata.length,
      writerVersion: WRITER_VERSION,
      magic: MAGIC,
    });
    return Buffer.concat([metadata, footer, postScript, Uint8Array.of(postScript.length)]);
  }

  #types(): OrcType[] {
    const ids = new Map(this.#columns.map((column, index) => [column, index + 1]));
    const root = { kind: 'STRUCT' as const, details: { fieldNames: this.#names }, children: this.#topLevel };
    return [root, ...this.#columns.map((column) => column.encoding)].map(
      ({ kind, details, children = [] }) => ({
        kind,
        subtypes: children.map((child) => ids.get(child) as number),
        fieldNames: [],
        attributes: [],
        ...details,
      }),
    );
  }
}

const rootStatistics = (rows: number) => ({ numberOfValues: rows, hasNull: false });

function compressed<N extends keyof Messages>(name: N, message: Messages[N]): Uint8Array {
  return compress(encodeMessage(name, message));
}
