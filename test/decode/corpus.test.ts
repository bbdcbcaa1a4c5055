import { describe, expect, it } from 'vitest';
import { unpackAggregate } from '../../lib/decode/kpl.js';
import { decodeRecord } from '../../lib/decode/record.js';
import { coerce } from '../../lib/event/coerce.js';
import { Decimal } from '../../lib/event/decimal.js';
import { keyText } from '../../lib/event/digest.js';
import { BadRecord, SetupError } from '../../lib/event/errors.js';
import { toText } from '../../lib/event/json.js';
import { Temporal } from '../../lib/event/temporal.js';
import { isList, isStruct, Json } from '../../lib/event/value.js';
import { WAEvent } from '../../lib/event/wa-event.js';
import { readExportFile } from '../../lib/sources/dynamodb/export-file.js';
import { findExports } from '../../lib/sources/dynamodb/export-manifest.js';
import { type Fixture, fixtureNames, hasCorpus, knownFault, loadFixture } from '../support/corpus.js';

function comparable(value: any): any {
  if (value === null || value === undefined) return null;
  if (value instanceof Json) return value.text;
  if (isList(value)) return value.map(comparable);
  if (isStruct(value))
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, comparable(each)]));
  const text = toText(value);
  if (/^-?\d+(?:\.\d+)?$/.test(text)) return Decimal.from(text).canonical();
  return Temporal.parse(text)?.toString() ?? text;
}

async function decodeAll({ name, path, records }: Fixture) {
  if (!name.startsWith('dynamodb-export')) return records.map(decodeRecord);
  const batches = [];
  for (const file of (await findExports(path))[0].files)
    for await (const batch of readExportFile(file)) batches.push(batch);
  return batches;
}

/** The last change of each key, by position. */
function finalRows(events: WAEvent[], key: string[]) {
  const latest = new Map<string, WAEvent>();
  for (const event of events) {
    const id = keyText(key.map((name) => event.image[name]));
    if (event.position >= (latest.get(id)?.position ?? '')) latest.set(id, event);
  }
  return [...latest.values()]
    .filter(({ op }) => op !== 'delete' && op !== 'truncate')
    .map(({ image }) => image);
}

describe.skipIf(!hasCorpus)('public captures (skipped where ../shared/corpus is absent)', () => {
  const names = fixtureNames();

  it.each(names.filter((name) => !/^kpl|keys-only/.test(name)))('%s gives its table', async (name) => {
    const fixture = loadFixture(name);
    const { key, rows, unappliable = [], sourceTypes = {} } = fixture.expected;
    const decoded = await decodeAll(fixture);
    const refused = decoded.flatMap((each, index) =>
      each.some((one) => one instanceof BadRecord) ? index + 1 : [],
    );
    expect(refused).toEqual(unappliable);

    // Without a schema, a time is a bare number until a mapping gives its unit.
    const columns = [...new Set(rows.flatMap(Object.keys))].filter(
      (column) => !/date|time/i.test(sourceTypes[column] ?? ''),
    );
    const table = (all: any[]) =>
      all.map((row) => JSON.stringify(columns.map((column) => comparable(row[column])))).sort();
    const events = decoded.flat().filter((each) => each instanceof WAEvent);
    expect(table(finalRows(events, key))).toEqual(table(rows));
    for (const { table, image } of events) {
      for (const [column, type] of table.types ?? [])
        coerce(image[column] ?? null, type, table.format.conventions);
    }
  });

  it.each(names.filter((name) => name.startsWith('kpl')))('%s unpacks', (name) => {
    const { records, expected } = loadFixture(name);
    const unpacked = records.flatMap((record: any) =>
      unpackAggregate(Buffer.from(record.kinesis.data, 'base64')),
    );
    expect(unpacked.map(({ data, partitionKey }) => [String(data), partitionKey])).toEqual(
      expected.userRecords.map(({ data, partitionKey }) => [data, partitionKey]),
    );
  });

  it('refuses the KEYS_ONLY stream', () => {
    const [record] = loadFixture('dynamodb-streams/ankcorn-keys-only.ndjson').records;
    expect(() => decodeRecord(record)).toThrow(SetupError);
  });

  it.each([
    [2, 'v', ['b']],
    [3, 'qty', [null]],
    [5, 'v', ['b']],
    [7, 'amt', ['-12.34', '1.28']],
    [8, 'at', ['2024-03-01T01:30:00Z', '2024-02-29T23:30:00Z']],
    [11, 'y', [`45${'0'.repeat(44)}`]],
    [12, 'b', ['AP8Q']],
    [13, 'v', ['later']],
    [19, 'at', ['1969-12-30T23:59:59.999999']],
  ])('does not have known fault %i', (number, column, values) => {
    const events = knownFault(number).flatMap(decodeRecord).reverse() as WAEvent[];
    expect(
      finalRows(events, ['id'])
        .map((row) => comparable(row[column]))
        .sort(),
    ).toEqual(values.sort());
  });
});
