import { expect } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { parseJson } from '../../lib/event/json.js';
import { Temporal } from '../../lib/event/temporal.js';
import { type Fixture, fixtureNames } from './corpus.js';

export const streamFixtures = fixtureNames().filter((name) => !/^(?:kpl|dynamodb-export)/.test(name));

/** Messages without a schema need their times' units declared. */
const DECLARED = {
  'debezium/seatunnel-oracle-types-no-schema.txt': {
    F27: 'datetime milliseconds',
    F28: 'datetime microseconds',
    F29: 'datetime microseconds',
  },
  'debezium/seatunnel-postgresql-types-no-schema.txt': {
    f44: 'date',
    ...each(['f45', 'f49'], 'time microseconds'),
    ...each(['f46', 'f50'], 'time milliseconds'),
    ...each(['f51', 'f55'], 'datetime microseconds'),
    ...each(['f52', 'f56'], 'datetime milliseconds'),
  },
  'debezium/seatunnel-sqlserver-types-no-schema.txt': {
    f29: 'binary',
    f35: 'date',
    f36: 'time nanoseconds',
    f37: 'time milliseconds',
    f39: 'datetime nanoseconds',
    ...each(['f38', 'f40', 'f43'], 'datetime milliseconds'),
  },
};

function each(names, declaration) {
  return Object.fromEntries(names.map((name) => [name, declaration]));
}

/** One spelling for equal values, as the corpus asks. */
function byValue(value) {
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean') return value ? '1' : '0';
  if (Array.isArray(value)) return value.map(byValue);
  if (typeof value === 'object' && !(value instanceof Decimal)) {
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, byValue(member)]));
  }
  const text = String(value);
  if (/^(?:\{"|\[["\d{]|\[\])/.test(text)) return byValue(parseJson(text));
  if (/^-?\d+(?:\.\d+)?$/.test(text)) return Decimal.from(text).canonical();
  return Temporal.parse(text)?.toString().replace('Z', '') ?? text;
}

/** What a user would write for this fixture, less the sink. */
export function settingsFor({ name, expected: { key = [] } }: Fixture) {
  const columns = Object.entries<string>(DECLARED[name] ?? {}).map(([column, text]) => {
    const [type, epoch] = text.split(' ');
    return [column, { type, epoch }];
  });
  return {
    name: 't',
    source: '*',
    columns: Object.fromEntries(columns),
    otherColumns: 'match',
    keyColumns: key.length ? key : undefined,
  };
}

/** A truncate is quarantined unless the mapping applies it. */
export const quarantinedIn = ({ name, expected }: Fixture) =>
  name.includes('truncate') ? 1 : (expected.unappliable?.length ?? 0);

export function expectTable(table: any[], { expected: { key = [], rows = [] } }: Fixture) {
  const keyOf = (row) => JSON.stringify(key.map((column) => byValue(row[column])));
  expect(table.map(keyOf).sort()).toEqual(rows.map(keyOf).sort());
  for (const row of rows) {
    const found = table.find((each) => keyOf(each) === keyOf(row));
    expect(byValue(Object.fromEntries(Object.keys(row).map((column) => [column, found[column]])))).toEqual(
      byValue(row),
    );
  }
}
