import { buffer } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { TailraceError } from '../../../lib/event/errors.js';
import { Temporal } from '../../../lib/event/temporal.js';
import { unlz4 } from '../../../lib/files/decompress.js';
import { decompressor } from '../../../lib/files/orc/compression.js';
import { decodeMessage, encodeMessage } from '../../../lib/files/orc/messages.js';
import { readOrc } from '../../../lib/files/orc/reader.js';
import { integerRuns } from '../../../lib/files/orc/run-readers.js';
import { StreamReader } from '../../../lib/files/orc/stream-reader.js';
import { clockReader, fromJulian } from '../../../lib/files/orc/times.js';
import { writeOrc } from '../../../lib/files/orc/writer.js';
import { DataStream } from '../../../lib/library/data-stream.js';
import { seeded } from '../../support/random.js';

async function orcBytes(stream, stripeBytes?, onNotice?): Promise<Buffer> {
  let bytes;
  await stream.to({
    async write(rows) {
      bytes = await buffer(writeOrc(rows, { stripeBytes, onNotice }));
    },
  });
  return bytes;
}

function open(bytes: Uint8Array, fetched: number[] = []) {
  const slice = async (start, end) => {
    fetched.push(end - start);
    return new Uint8Array(bytes.subarray(start, end)).buffer;
  };
  return new DataStream((used) => readOrc({ byteLength: bytes.length, slice }, used));
}

const valuesOf = async (stream) => (await stream.collect()).map((row) => row.values);
const inflated = (bytes) => Buffer.concat([...decompressor({ compression: 'ZLIB', version: [] })(bytes)]);

function tailOf(bytes: Buffer) {
  const end = bytes.length - 1 - bytes.at(-1);
  const postScript = decodeMessage('PostScript', bytes.subarray(end, -1));
  const start = end - postScript.footerLength;
  return {
    postScript,
    footer: decodeMessage('Footer', inflated(bytes.subarray(start, end))),
    metadata: decodeMessage('Metadata', inflated(bytes.subarray(start - postScript.metadataLength, start))),
  };
}

const SCHEMA = {
  n: 'int',
  big: 'long',
  px: 'decimal(38,5)',
  ratio: 'double',
  ok: 'boolean',
  text: 'string',
  at: 'timestamp',
  items: 'list<struct<day:date,raw:binary>>',
};

function sample(count: number) {
  const { below, oneOf, chance } = seeded(count);
  const row = (index) => [
    oneOf([index, index, index, 7, -(2 ** 31), below(2 ** 31)]),
    oneOf([BigInt(-index), -(2n ** 63n), 2n ** 63n - 1n, 2n ** 52n, -(2n ** 53n)]),
    oneOf([`-${'9'.repeat(33)}.99999`, `${below(1e9)}.00001`, '0.00000']),
    oneOf([-0, 0, Number.NaN, Number.NEGATIVE_INFINITY, index / 7]),
    index % 500 < 400 || chance(0.5),
    oneOf(['', '\ufeffé😀', 'x'.repeat(below(100))]),
    new Temporal('timestamp', oneOf([-2, 0, -62e9, 253e9]), oneOf([0, 1000, 999_999_000, 1e8])),
    Array.from({ length: below(3) }, () =>
      oneOf([null, { day: '0001-01-01' }, { raw: Uint8Array.of(index) }]),
    ),
  ];
  const rows = Array.from({ length: count }, (_, index) =>
    row(index).map((each) => (chance(0.1) ? null : each)),
  );
  return DataStream.fromValues(SCHEMA, rows);
}

describe('writing ORC', () => {
  it('gives back every value, over several stripes', async () => {
    const rows = sample(6000);
    const bytes = await orcBytes(rows, 20_000);
    expect(tailOf(bytes).footer.stripes.length).toBeGreaterThan(2);
    expect(await open(bytes).schema()).toEqual(await rows.schema());
    expect(await valuesOf(open(bytes))).toEqual(await valuesOf(rows));
  });

  it('has statistics for each stripe and for the file, with text in the order of its bytes', async () => {
    const rows = [
      [3, '😀', 1],
      [null, '\uffff', Number.NaN],
      [-5, 'a', 2],
    ];
    const stream = DataStream.fromValues({ n: 'int', text: 'string', ratio: 'double' }, rows);
    const { footer, metadata } = tailOf(await orcBytes(stream, 1));
    expect(metadata.stripes.map(({ columns }) => columns[1])).toEqual([
      { numberOfValues: 1, hasNull: false, integers: { minimum: 3, maximum: 3 } },
      { numberOfValues: 1, hasNull: true, integers: { minimum: -5, maximum: -5 } },
    ]);
    expect(footer.statistics.slice(1)).toEqual([
      { numberOfValues: 2, hasNull: true, integers: { minimum: -5, maximum: 3 } },
      { numberOfValues: 3, hasNull: false, strings: { minimum: 'a', maximum: '😀', sum: 8 } },
      { numberOfValues: 3, hasNull: false, doubles: { minimum: 1, maximum: 2, sum: Number.NaN } },
    ]);
  });

  it('counts the times that readers disagree on', async () => {
    const notices = [];
    const times = [['1900-01-01T00:00:00.0005'], ['1900-01-01T00:00:00.001'], ['2000-01-01T00:00:00.0005']];
    await orcBytes(DataStream.fromValues({ at: 'datetime' }, times), undefined, (each) => notices.push(each));
    expect(notices).toEqual([expect.stringMatching(/^1 time\(s\) before 1970/)]);
  });

  it('refuses the one second that the format would move', async () => {
    const stream = DataStream.fromValues({ at: 'datetime' }, [[null], ['1969-12-31T23:59:59.5']]);
    await expect(orcBytes(stream)).rejects.toThrow(/row 2, column "at": .*last second of 1969/);
  });
});

describe('reading ORC', () => {
  it('fetches only the columns that are used', async () => {
    const bytes = await orcBytes(sample(6000));
    const fetched = [];
    const stream = open(bytes, fetched).filter('ok').select('ok');
    expect(await valuesOf(stream)).toEqual(await valuesOf(sample(6000).filter('ok').select('ok')));
    // The first fetch is the file's tail.
    expect(fetched.slice(1).reduce((a, b) => a + b)).toBeLessThan(bytes.length / 20);
  });

  const twenty = [2030, 2000, 2020, 1_000_000, ...Array.from({ length: 16 }, (_, at) => 2040 + 10 * at)];
  // The specification's examples.
  it.each([
    [1, '61ff64', Array.from({ length: 100 }, (_, at) => 100 - at)],
    [1, 'fb020306070b', [2, 3, 6, 7, 11]],
    [2, '0a2710', Array(5).fill(10_000)],
    [2, '5e035ca1ab1edeadbeef', [23_713, 43_806, 57_005, 48_879]],
    [2, '8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8', twenty],
    [2, 'c609020222424246', [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]],
  ])('reads the run-length version %i run %s', (version, hex, values) => {
    const next = integerRuns(new StreamReader([Buffer.from(hex, 'hex')]), version as 1 | 2, false);
    expect(values.map(() => next())).toEqual(values);
    expect(next).toThrow('cut short');
  });

  it('finds the length of an LZ4 block', () => {
    expect(Buffer.from(unlz4(Buffer.from('1f61010003206263', 'hex'), 99)).toString()).toBe(
      `${'a'.repeat(23)}bc`,
    );
  });

  it("gives the clock of the writer's zone, Arrow's negative fractions, and Julian dates as they were meant", () => {
    const text = ([seconds, nanos]) => String(new Temporal('datetime', seconds, nanos));
    expect(text(clockReader('America/New_York')(181 * 86_400, 0x0a))).toBe('2015-07-01T01:00:00.000001');
    expect(text(clockReader('GMT+08:00')(0, 0))).toBe('2015-01-01T00:00:00');
    expect(text(clockReader('GMT')(-1_420_070_400, BigInt.asUintN(64, -8n)))).toBe(
      '1969-12-31T23:59:59.999999999',
    );
    expect(() => clockReader('Nowhere')).toThrow('time zone is unknown');
    expect(
      [-719_164, -141_428, -141_427].map((day) => String(new Temporal('date', fromJulian(day * 86_400)))),
    ).toEqual(['0001-01-01', '1582-10-04', '1582-10-15']);
  });

  /** The same file with no compression, so that damage reaches the decoders and not only zlib. */
  function uncompressed(bytes: Buffer): Buffer {
    const { footer, postScript } = tailOf(bytes);
    const parts: Uint8Array[] = [Buffer.from('ORC')];
    const stripes = footer.stripes.map((stripe) => {
      const offset = Buffer.concat(parts).length;
      let at = stripe.offset;
      const take = (length) => {
        at += length;
        return inflated(bytes.subarray(at - length, at));
      };
      const stored = decodeMessage(
        'StripeFooter',
        inflated(bytes.subarray(at + stripe.dataLength).subarray(0, stripe.footerLength)),
      );
      const data = stored.streams.map(({ length }) => take(length));
      const streams = stored.streams.map((stream, index) => ({ ...stream, length: data[index].length }));
      parts.push(Buffer.concat(data), encodeMessage('StripeFooter', { ...stored, streams }));
      return { ...stripe, offset, dataLength: parts.at(-2).length, footerLength: parts.at(-1).length };
    });
    const footerBytes = encodeMessage('Footer', { ...footer, stripes, statistics: [] });
    const end = encodeMessage('PostScript', {
      ...postScript,
      compression: 'NONE',
      footerLength: footerBytes.length,
    });
    return Buffer.concat([...parts, footerBytes, end, Uint8Array.of(end.length)]);
  }

  it('gives rows or a clear error for any damage, and an error for any cut', async () => {
    const packed = await orcBytes(sample(20), 400);
    const files = [packed, uncompressed(packed)];
    expect(await valuesOf(open(files[1]))).toEqual(await valuesOf(open(packed)));
    const { below, oneOf } = seeded(20);
    const failure = (bytes) =>
      valuesOf(open(bytes)).then(
        () => undefined,
        (error) => error,
      );
    let refused = 0;
    for (let round = 0; round < 1500; round++) {
      const bytes = Buffer.from(oneOf(files));
      for (let left = 1 + below(3); left > 0; left--)
        bytes[below(bytes.length)] = oneOf([0, 0x7f, 0xff, below(256)]);
      const error = await failure(bytes);
      if (error) expect(error, `round ${round}`).toBeInstanceOf(TailraceError);
      refused += Number(Boolean(error));
    }
    expect(refused).toBeGreaterThan(500);
    for (let length = 0; length < packed.length; length += 7) {
      expect(await failure(packed.subarray(0, length)), `${length} bytes`).toBeInstanceOf(TailraceError);
    }
  });
});
