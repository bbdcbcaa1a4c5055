import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { decodeRecord } from '../../lib/decode/record.js';
import { JsonSplitter } from '../../lib/files/json/splitter.js';
import { readRecords } from '../../lib/sources/event-file.js';
import { dynamoRecord, kinesisRecord, lambdaEvent } from '../../lib/testing/events.js';
import { maxwell } from '../decode/messages.js';

const folder = mkdtempSync(join(tmpdir(), 'events-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(content: string | Buffer, name = 'events.json'): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function decodeFiles(...paths: string[]): Promise<any[]> {
  const decoded = [];
  for await (const record of readRecords(paths)) decoded.push(...decodeRecord(record));
  return decoded;
}

const idsIn = async (...paths: string[]) =>
  (await decodeFiles(...paths)).map(({ image }) => (image ? String(image.id) : 'bad'));
const line = (value: unknown) => JSON.stringify(value);
const pretty = (value: unknown) => JSON.stringify(value, null, 2);
const messages = [1, 2].map((id) => maxwell({ data: { id, text: '}\\"{', Records: [] } }));
const records = [
  dynamoRecord({ table: 't', op: 'insert', keys: { id: 1 }, sequence: 1 }),
  kinesisRecord(messages[1]),
];
const [first, second] = messages.map(line);

describe('event files', () => {
  it.each([
    ['a pretty Lambda event', pretty(lambdaEvent(records))],
    ['one Lambda event a line', records.map((record) => line(lambdaEvent([record]))).join('\n')],
    ['an array of records', pretty(records)],
    ['bare records', records.map(line).join('\n')],
    ['an array of messages', line(messages)],
    ['pretty messages', messages.map(pretty).join('\n')],
    ['messages with nothing between them', first + second],
    ['a byte-order mark, CRLF and blank lines', `\ufeff${first}\r\n\r\n${second}\r\n`],
    ['UTF-16, as PowerShell writes it', Buffer.from(`\ufeff${first}\r\n${second}\r\n`, 'utf16le')],
  ])('may hold %s', async (_, text) => {
    expect(await idsIn(file(text))).toEqual(['1', '2']);
    expect(await idsIn(file(gzipSync(text), 'events.json.gz'))).toEqual(['1', '2']);
  });

  it('keep every digit', async () => {
    expect(await idsIn(file(first.replace('"id":1', '"id":6705362103919221351')))).toEqual([
      '6705362103919221351',
    ]);
  });

  it('order messages across files, the same way each time', async () => {
    const paths = [file(`${first}\n${first}`, 'b.json'), file(first, 'a.json')];
    const positions = (await decodeFiles(...paths)).map(({ position }) => position);
    expect([...new Set(positions)].sort()).toEqual(positions);
    expect((await decodeFiles(...paths)).map(({ position }) => position)).toEqual(positions);
  });

  it('lose only the line that is cut short, wherever it is cut', async () => {
    for (const broken of [
      '[INFO] started',
      ...Array.from(first.slice(1), (_, at) => first.slice(0, at + 1)),
    ]) {
      expect(await idsIn(file([first, broken, second, first].join('\n')))).toEqual(['1', 'bad', '2', '1']);
      expect(await idsIn(file([broken, second].join('\n')))).toEqual(['bad', '2']);
    }
  });

  it.each([
    ['id,name\n1,a\n', /events.json: line 1: expected JSON/],
    [`\n${pretty(lambdaEvent(records)).slice(0, -9)}`, /events.json: line 2: .* cut short/],
    [`[\n${first},\n`, /cut short/],
  ])('that are not events are refused by file and line: %#', async (text, reason) => {
    await expect(idsIn(file(text))).rejects.toThrow(reason);
  });

  it('split the same wherever a read ends', () => {
    const text = `${first}\njunk\n${first.slice(0, 30)}\n[${pretty(messages[1])}]`;
    const split = (...parts: string[]) => {
      const splitter = new JsonSplitter(true);
      return [
        ...parts.flatMap((part) => splitter.push(part)),
        ...(splitter.unfinished ? [splitter.unfinished] : []),
      ];
    };
    const property = fc.property(fc.nat(text.length), (at) => {
      expect(split(text.slice(0, at), text.slice(at))).toEqual(split(text));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
    expect(split(...text).map((piece) => piece.line)).toEqual([1, 2, 3, 4]);
  });
});

describe('the output of aws kinesis get-records', () => {
  it.each(['2024-01-01T11:00:00.123000+01:00', 1704103200.123])(
    'is read, arriving at %s',
    async (arrival) => {
      const message = { database: 'd', table: 't', type: 'insert', data: { id: 7 } };
      const record = {
        SequenceNumber: '49',
        ApproximateArrivalTimestamp: arrival,
        Data: btoa(line(message)),
      };
      const [event] = await decodeFiles(file(pretty({ Records: [record], MillisBehindLatest: 0 })));
      expect(String(event.image.id)).toBe('7');
      expect(String(event.time)).toBe('2024-01-01T10:00:00.123Z');
    },
  );
});
