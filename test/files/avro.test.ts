import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import avro from 'avsc';
import { expect, it } from 'vitest';
import { blockType, headerType, MAGIC } from '../../lib/files/avro/container.js';
import { DataStream } from '../../lib/library/data-stream.js';
import { AvroSink, AvroSource } from '../../lib/library/files.js';
import { scratchFile, textRows, typeNames } from '../support/files.js';

const read = (bytes) => AvroSource(scratchFile('in.avro', bytes)).toDataStream();

function encode(fields, records) {
  const encoder = new avro.streams.BlockEncoder({ type: 'record', name: 'R', namespace: 'n', fields });
  for (const record of records) encoder.write(record);
  return buffer(encoder.end());
}

it("reads another writer's logical types, enums, maps, unions and named types", async () => {
  const point = { type: 'record', name: 'P', fields: [{ name: 'x', type: 'long' }] };
  const stream = read(
    await encode(
      [
        { name: 'at', type: { type: 'long', logicalType: 'timestamp-millis' } },
        {
          name: 'px',
          type: { type: 'fixed', name: 'D', size: 2, logicalType: 'decimal', precision: 4, scale: 2 },
        },
        { name: 'side', type: { type: 'enum', name: 'S', symbols: ['BUY'] } },
        { name: 'map', type: { type: 'map', values: 'long' } },
        { name: 'either', type: ['null', 'string', 'int'] },
        { name: 'from', type: point },
        { name: 'to', type: ['null', 'P'] },
      ],
      [
        {
          at: -1,
          px: Buffer.from('fb2e', 'hex'),
          side: 'BUY',
          map: { k: 1 },
          either: 5,
          from: { x: 1 },
          to: { x: 2 },
        },
      ],
    ),
  );
  expect(Object.values(await typeNames(stream)).join(' ')).toBe(
    'timestamp decimal(4,2) string json json struct<x:long> struct<x:long>',
  );
  expect(await textRows(stream)).toEqual([
    ['1969-12-31T23:59:59.999Z', '-12.34', 'BUY', '{"k":1}', '5', '{"x":1}', '{"x":2}'],
  ]);
});

it('writes legal names for other readers, and gives the real ones back', async () => {
  const path = scratchFile('out.avro');
  const schema = { 'unit price': 'decimal(5,2)', unit_price: 'int', '1st': 'date' };
  await DataStream.fromValues(schema, [['1.28', 2, '1970-01-03']]).to(AvroSink(path));
  const [record] = await once(avro.createFileDecoder(path), 'data');
  expect({ ...record }).toEqual({ unit_price: Buffer.from('0080', 'hex'), unit_price_2: 2, _1st: 2 });
  expect(await typeNames(read(readFileSync(path)))).toEqual(schema);
});

it('refuses a file that is cut short, is not Avro, or holds itself', async () => {
  const whole = await encode([{ name: 'a', type: 'int' }], [{ a: 1 }]);
  await expect(read(whole.subarray(0, -3)).count()).rejects.toThrow(/cut short/);
  await expect(read('a,b\n1,2\n').count()).rejects.toThrow(/not an Avro/);
  const linked = await encode([{ name: 'next', type: ['null', 'R'] }], [{ next: null }]);
  await expect(read(linked).count()).rejects.toThrow(/holds itself/);
});

it('reads snappy blocks, as fastavro writes them', async () => {
  const file =
    'T2JqAQQUYXZyby5jb2RlYwxzbmFwcHkWYXZyby5zY2hlbWGYAXsidHlwZSI6ICJyZWNvcmQiLCAibmFtZSI6ICJSIiwgImZpZWxkcyI6IFt7Im5hbWUiOiAiYSIsICJ0eXBlIjogInN0cmluZyJ9XX0AhTNFpVMDLoy6aE4RWE+cCQIqygEIkAN4/gEA/gEA/gEADQGQ7nVEhTNFpVMDLoy6aE4RWE+cCQ==';
  expect(await textRows(read(Buffer.from(file, 'base64')))).toEqual([['x'.repeat(200)]]);
});

it('reads zstandard blocks, a record with no name, and a field whose name Avro forbids', async () => {
  const schema = { type: 'record', name: '', fields: [{ name: 'unit price', type: 'int' }] };
  const meta = { 'avro.schema': Buffer.from(JSON.stringify(schema)), 'avro.codec': Buffer.from('zstandard') };
  const sync = Buffer.alloc(16);
  // A frame of one block, which repeats the byte 0x0e three times.
  const data = Buffer.from('28b52ffd20031b00000e', 'hex');
  const file = [
    headerType.toBuffer({ magic: MAGIC, meta, sync }),
    blockType.toBuffer({ count: 3, data, sync }),
  ];
  const rows = await read(Buffer.concat(file)).collect();
  expect(rows.map((row) => row.get('unit price'))).toEqual([7, 7, 7]);
});
