import Big from 'big.js';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { coerce } from '../../lib/event/coerce.js';
import { Decimal } from '../../lib/event/decimal.js';
import { BadRecord } from '../../lib/event/errors.js';
import { parseJson, toJson, toText } from '../../lib/event/json.js';
import { sortable } from '../../lib/event/position.js';
import { Temporal } from '../../lib/event/temporal.js';
import { parseType } from '../../lib/event/type-name.js';

const fit = (value, type, conventions?) => toText(coerce(value, parseType(type), conventions) as any);
const NEW_YORK = { timeZone: 'America/New_York' };
const SEEDED = { seed: 1, numRuns: 500 };

it.each([
  ['-0.000005', 'decimal(10,5)', '-0.00001'],
  ['4.5e+5', 'int', '450000'],
  ['7.000', 'long', '7'],
  ['-9223372036854775808', 'long', '-9223372036854775808'],
  ['2024-02-29 23:59:59.9999995', 'datetime', '2024-03-01T00:00:00'],
  ['2024-03-01T01:30:00.120+0530', 'timestamp', '2024-02-29T20:00:00.12Z'],
  ['2024-03-01T01:30+02', 'timestamp', '2024-02-29T23:30:00Z'],
  ['0001-01-01T00:00:00Z', 'date', '0001-01-01'],
  ['2024-03-10 02:30:00', 'timestamp', '2024-03-10T07:30:00Z', NEW_YORK],
  ['2024-11-03 01:30:00', 'timestamp', '2024-11-03T06:30:00Z', NEW_YORK],
  [-86_400_000_001, 'timestamp', '1969-12-30T23:59:59.999999Z', { epoch: 'microseconds' }],
  ['{"a": 1}', 'json', '"{\\"a\\": 1}"'],
  ['{"a": 1}', 'json', '{"a": 1}', { jsonText: true }],
  [{ px: 1 }, 'struct<px:string,tags:list<int>>', '{"px":"1","tags":null}'],
])('fits %j to %s as %s', (value, type, expected, conventions = undefined) => {
  expect(fit(value, type, conventions)).toBe(expected);
});

it.each([
  [1.5, 'int'],
  ['9223372036854775808', 'long'],
  ['99.995', 'decimal(4,2)'],
  ['1e-400', 'double'],
  ['1e999999999', 'decimal'],
  ['', 'int'],
  [2, 'boolean'],
  [1_700_000_000, 'timestamp'],
  ['2023-02-29', 'date'],
  ['2024-01-01T10:00:00Z', 'date'],
  ['AP8Q', 'binary'],
  ['\ud800', 'string'],
  [{ other: 1 }, 'struct<px:int>'],
])('refuses %j as %s', (value, type) => {
  expect(() => fit(value, type)).toThrow(BadRecord);
});

it('reads and writes any time as Date does', () => {
  const dates = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
  fc.assert(
    fc.property(dates, (date) => {
      expect(Temporal.parse(date.toISOString())?.toEpoch('milliseconds')).toBe(BigInt(date.getTime()));
      expect(new Date(String(Temporal.fromEpoch('timestamp', date.getTime(), 'milliseconds')))).toEqual(date);
    }),
    SEEDED,
  );
});

it('keeps every digit of a JSON number, and leaves its likeness in text alone', () => {
  const digits = fc.bigInt({ min: -(10n ** 40n), max: 10n ** 40n });
  fc.assert(
    fc.property(digits, fc.nat(30), fc.string(), (unscaled, scale, noise) => {
      const { text } = Decimal.fromUnscaled(unscaled, scale);
      const likeness = `${noise}\\":${text},`;
      const [first, number] = parseJson(`[${JSON.stringify(likeness)}, ${text}]`) as any[];
      expect(first).toBe(likeness);
      expect(new Big(toJson(number)).eq(text)).toBe(true);
    }),
    SEEDED,
  );
});

it('spells numbers so that text order is numeric order', () => {
  const natural = fc
    .bigInt({ min: 0n, max: 10n ** 60n })
    .chain((limit) => fc.nat(60).map((cut) => limit / 10n ** BigInt(cut)));
  fc.assert(
    fc.property(natural, natural, (a, b) => sortable(a) < sortable(b) === a < b),
    SEEDED,
  );
});
