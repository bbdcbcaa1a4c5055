import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { BadRecord, SetupError } from '../../lib/event/errors.js';
import { compileExpression, compileFilter, compilePredicate } from '../../lib/mapping/expression/index.js';
import { Scope } from '../../lib/mapping/expression/scope.js';
import { insert, PARTIAL, texts, update } from './support.js';

const row = {
  n: 7,
  big: Decimal.from('12345678901234567890.5'),
  s: 'Hello',
  digits: '10',
  nothing: null,
  yes: true,
  at: '2024-03-10T23:30:45.123456Z',
  doc: { lines: [{ sku: 'x' }], 'odd key': 1 },
  json: '{"a":{"b":12345678901234567890}}',
  'a b': 'spaced',
  order: 'o',
  data: { k: 'v' },
};
const run = (text, event = insert(row), reading?) =>
  texts([compileExpression(text).evaluate(Scope.of(event, reading))])[0];

describe('values', () => {
  it.each([
    ['1 + 2 * 3 - -n', '14'],
    ['0.1 + 0.2', '0.3'],
    ['big * 2 + 1e2', '24691357802469135881'],
    ['2 / 3', `0.${'6'.repeat(37)}7`],
    ['(n + 1) % 3', '2'],
    ['ROUND(-2.5) || FLOOR(-1.2) || CEIL(1.2) || ABS(-3) || ROUND(1.255, 2)', '-3-2231.26'],
    ['digits > 9 AND digits < "9"', 'true'],
    ['big > 12345678901234567890.4', 'true'],
    ['n == 7 and not n != 7 or FALSE', 'true'],
    ['n IN (1, 7) AND s NOT IN ("x") AND n BETWEEN 1 AND 7 AND n NOT BETWEEN 8 AND 9', 'true'],
    ['n NOT IN (1, NULL)', null],
    ["s LIKE 'H_l%' AND s NOT LIKE 'h%' AND s || '%' LIKE '%\\%'", 'true'],
    ['nothing IS NULL AND missing IS NULL AND n IS NOT NULL', 'true'],
    ['nothing = 1 OR yes', 'true'],
    ['nothing = 1 AND yes', null],
    ['COALESCE(nothing, missing, NULLIF(n, 7), "z")', 'z'],
    ["CASE n WHEN 1 THEN 'one' WHEN 7 THEN 'seven' END", 'seven'],
    ['CASE WHEN n > 9 THEN 1 / 0 END', null],
    [`'it''s' || "a ""b"""`, `it'sa "b"`],
    ["doc.lines[0].sku || doc['odd key'] || `a b` || order || data.k", 'x1spacedov'],
    ['doc.lines[5].sku', null],
    ['json.a.b + 1', '12345678901234567891'],
    ['doc.constructor', null],
    [
      "UPPER(s) || lower(s) || TRIM(' a ') || SUBSTRING(s, 2, 3) || LEFT(s, 1) || RIGHT(s, 2)",
      'HELLOhelloaellHlo',
    ],
    [
      "CONCAT(REPLACE(s, 'l', '$&'), nothing, SPLIT_PART('a#b', '#', -1), LPAD(n, 3, '0'), STRPOS(s, 'l'))",
      'He$&$&ob0073',
    ],
    ["LENGTH('😀') + LENGTH(doc.lines)", '2'],
    ['CAST(big AS decimal(30, 0))', '12345678901234567891'],
    ['n.toString() || CAST(digits AS int)', '710'],
    ["DATE(at) || ' ' || YEAR(at) || ' ' || SECOND(at)", '2024-03-10 2024 45'],
    ["DATE_TRUNC('month', at)", '2024-03-01T00:00:00Z'],
    ["FROM_EPOCH(TO_EPOCH(at, 'microseconds'), 'microseconds')", row.at],
    ["TO_EPOCH('1969-12-31T23:59:59.5Z', 'seconds')", '-1'],
    ["CAST(at AS timestamp) > '2024-03-11T01:00:00+02:00'", 'true'],
  ])('%s', (text, expected) => expect(run(text)).toBe(expected));

  it("reads times in the mapping's zone", () => {
    const reading = { timeZone: 'Asia/Kolkata' };
    expect(run("DATE(at) || ' ' || DATE_TRUNC('hour', at)", undefined, reading)).toBe(
      '2024-03-11 2024-03-10T23:30:00Z',
    );
  });

  it.each(['n / 0', 's + 1', 'CAST(s AS date)', "LPAD(s, 999999999, 'x')"])(
    'makes a bad record of %s, without the value',
    (text) => {
      expect(() => run(text)).toThrow(BadRecord);
      expect(() => run(text)).not.toThrow(/Hello/);
    },
  );
});

describe('event functions', () => {
  const change = update(
    { NAME: 'old' },
    { NAME: 'new', POS: 0 },
    { table: PARTIAL, details: () => ({ SCN: '9' }) },
  );
  const updated = (n) =>
    `CASE WHEN IS_PRESENT(OracleCDCStream,before,${n})==true THEN data[${n}].toString()\n ELSE "NOT_UPDATED"\n END`;

  it.each([
    [updated(0), 'new'],
    [updated(1), 'NOT_UPDATED'],
    ['DATA [1]', '0'],
    ['before[0] || COALESCE(before[1], "-")', 'old-'],
    ['META(x, "TableName").toString()', 'shop.orders'],
    ['META(OracleStream, TableName)', 'shop.orders'],
    ['META(x, "scn") || META(x, OperationName)', '9UPDATE'],
    ['DATA(x)', '{"NAME":"new","POS":0}'],
    ['BEFORE(x).NAME', 'old'],
    ['IS_PRESENT(x, data, "POS") AND NOT IS_PRESENT(x, data, 2)', 'true'],
  ])('%s', (text, expected) => expect(run(text, change)).toBe(expected));

  it('orders DATAORDERED as the source table is', () => {
    expect(run('DATAORDERED(x)', change, { sourceColumns: ['POS', 'NAME'] })).toBe('{"POS":0,"NAME":"new"}');
  });

  it.each([
    ['UPPER(gone)', undefined],
    ['COALESCE(gone, 1)', undefined],
    ['gone IS NULL', undefined],
    ['gone = 1 AND pos = 1', 'false'],
    ['gone = 1 OR pos = 0', 'true'],
    ['gone = 1 OR pos = 1', undefined],
  ])('treats an unchanged column as absent in %s', (text, expected) =>
    expect(run(text, change)).toBe(expected),
  );
});

describe('mistakes', () => {
  it.each([
    ['a = ', /character 5: expected a value\n/],
    ['a = (1 + ) * 2', /character 10: expected a value\n/],
    ['a b', /character 3: expected an operator\n/],
    ["a = 'open", /character 5: this quote is never closed/],
    ['UPER(a)', /character 1: unknown function UPER; did you mean "UPPER"/],
    ['a AND "status" = \'x\'', /character 7: .*backticks/],
    ['"status" IN (1, -2)', /backticks/],
    ['a = NULL', /IS NULL/],
    ['LEFT(a)', /takes 2 arguments/],
    ['CAST(a AS number)', /unknown type/],
    ["FROM_EPOCH(a, 'ms')", /character 15: the unit/],
    ['META(x)', /META\(x, "TableName"\)/],
    ['CASE WHEN a THEN 1', /character 19: expected .*END/],
    [`${'('.repeat(40)}a${')'.repeat(40)}`, /32 levels/],
    ['a'.repeat(5000), /4096 characters/],
  ])('explains %#', (text, message) => expect(() => compileExpression(text)).toThrow(message));

  it('refuses a filter that is no condition', () => {
    expect(() => compileFilter('"active"')).toThrow(/true or false/);
  });

  it('takes the longest chains that fit the limit', () => {
    expect(run(`n${'+n'.repeat(255)}`)).toBe(String(7 * 256));
    expect(() => run(`n${'+n'.repeat(2047)}`)).toThrow(/256 operations/);
    expect(run(`${'-'.repeat(4000)}n`)).toBe('7');
    expect(run(`n${'.a'.repeat(2000)}`)).toBe(null);
  });

  it('fails on any text only in the two ways that it promises', () => {
    const operand = fc.constantFrom(
      ...Object.keys(row),
      '1',
      '-0.5',
      "'x'",
      'NULL',
      'data[0]',
      'before[1]',
      'DATA(x)',
      "'day'",
    );
    const operator = fc.constantFrom(...'+ - * / % || = < AND OR LIKE'.split(' '));
    const name = fc.constantFrom(
      ...'ROUND SUBSTR LPAD DATE DATE_TRUNC YEAR COALESCE LENGTH SPLIT_PART NULLIF REPLACE'.split(' '),
    );
    const { wellFormed } = fc.letrec((tie) => ({
      wellFormed: fc.oneof(
        { maxDepth: 4 },
        operand,
        fc.tuple(tie('wellFormed'), operator, tie('wellFormed')).map((parts) => `(${parts.join(' ')})`),
        fc
          .tuple(name, fc.array(tie('wellFormed'), { minLength: 1, maxLength: 3 }))
          .map(([fn, args]) => `${fn}(${args})`),
      ),
    }));
    const noise = fc.constantFrom(...'( ) [ ] , . ` " CASE WHEN THEN END CAST AS NOT IN IS 1e99'.split(' '));
    const soup = fc.array(fc.oneof(operand, operator, name, noise)).map((tokens) => tokens.join(' '));
    const failsCleanly = (text) => {
      try {
        run(text);
        return true;
      } catch (error) {
        return error instanceof SetupError || error instanceof BadRecord;
      }
    };
    fc.assert(fc.property(fc.oneof(wellFormed, soup, fc.string({ unit: 'binary' })), failsCleanly), {
      seed: 1,
      numRuns: 4000,
    });
  });
});

describe('predicates over plain rows', () => {
  it('takes null for false, and has no event', () => {
    const holds = compilePredicate('trade_qty > 1');
    expect([{ tradeQty: 2 }, { tradeQty: 1 }, {}].map(holds)).toEqual([true, false, false]);
    expect(() => compilePredicate('META(x, a) = b')).toThrow(/plain rows/);
  });
});
