import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseArray } from '../../lib/event/array-literal.js';
import { coerce } from '../../lib/event/coerce.js';
import { orBadRecord } from '../../lib/event/errors.js';
import type { Type } from '../../lib/event/schema.js';
import { typeOf } from '../../lib/sinks/sql/postgres/types.js';
import { debezium, eventOf } from '../decode/messages.js';
import { FEEDS } from './feeds.js';
import { point, wkb } from './spellings.js';

const postgres = (name: string) => typeOf(name, -1, null);

// SRID=4326;POINT(1 2), as PostGIS prints it.
const EWKB = '0101000020E6100000000000000000F03F0000000000000040';
const STORED = Buffer.concat([Buffer.from('e6100000', 'hex'), wkb(1, [1, 2])]);

it.each([
  ['geometry', { wkb: Buffer.from(EWKB, 'hex'), srid: 4326 }, EWKB],
  ['geography', point(1, 2, 4326), EWKB],
  ['geometry', STORED, EWKB],
  ['geometry', EWKB, EWKB],
  ['geometry', 'POINT Z (1 2 3)', 'POINT Z (1 2 3)'],
  ['vector', [1, 2.5], '[1,2.5]'],
  [
    'sparsevec',
    {
      dimensions: 5,
      vector: [
        [1, 0.5],
        [4, 2],
      ],
    },
    '{1:0.5,4:2}/5',
  ],
])("gives an extension's %s its own text: %#", (name, value, text) => {
  expect(coerce(value, postgres(name))).toBe(text);
});

it("gives MySQL PostGIS's geometry, and refuses another SRID than the column's", () => {
  const column = (srid?: number): Type => ({ kind: 'binary', spatial: { srid } });
  for (const value of [EWKB, { wkb: Buffer.from(EWKB, 'hex'), srid: null }, 'SRID=4326;POINT(1 2)'])
    expect(coerce(value, column())).toEqual(STORED);
  expect(() => coerce(EWKB, column(3857))).toThrow(/SRID/);
});

it.each(['{', '{a', '{a,}', '{,a}', '{a}b', '{"a"b}', '{"a":1}', '{a}{b}'])(
  'does not take %s for an array',
  (text) => {
    expect(parseArray(text)).toBeUndefined();
  },
);

it("fits any producer's value to any type, or refuses it, even when it is cut short", () => {
  const names =
    'date timestamp timestamptz time numeric int8 bytea bit varbit interval timetz hstore sparsevec geometry point path box circle line tsvector money';
  const types: Type[] = names.split(' ').map(postgres);
  types.push({ kind: 'binary', spatial: {} }, { kind: 'list', of: postgres('date'), nests: true });
  const { conventions } = eventOf(debezium({ connector: 'sqlserver' })).table.format;
  const values = FEEDS.flatMap(({ cells }) => cells.map(({ wire }) => wire)).filter(
    (wire) => String(wire).length < 999,
  );
  const property = fc.property(
    fc.constantFrom<any>(...values),
    fc.constantFrom(...types),
    fc.constantFrom<any>({}, { epoch: 'nanoseconds' }, { binaryText: 'hex' }),
    fc.option(fc.nat(40)),
    (value, type, settings, length) => {
      const sent = typeof value === 'string' && length ? value.slice(0, length) : value;
      expect(orBadRecord(() => coerce(sent, type, { ...conventions, ...settings }))).toBeDefined();
    },
  );
  fc.assert(property, { seed: 1, numRuns: 10_000 });
});
