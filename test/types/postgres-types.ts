// From Debezium's PostgresValueConverter, and the tables of source types in the manuals of DMS and GoldenGate.
import {
  arrayOf,
  BYTES,
  binaries,
  bits,
  CONNECT,
  connect,
  counted,
  DURATION,
  debezium,
  decimals,
  duration,
  encoded,
  from,
  GEOMETRY,
  geometry,
  ISO,
  logical,
  NONE,
  number,
  odd,
  POINT,
  point,
  raw,
  STRUCTURED,
  since1970,
  struct,
  text,
  type,
  variableScale,
  WIRE,
  wkb,
} from './spellings.js';

export const POSTGRES_SET_UP = `CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
  CREATE TYPE mood AS ENUM ('sad', 'ok', '😀'); CREATE TYPE pair AS (n int, note text); CREATE DOMAIN code AS varchar(5)`;

/** Those that send a value's own text, unless they have a JSON type for it. */
const OTHERS = ['DMS', 'GoldenGate', 'Striim'] as const;
const asText = from([...OTHERS]);

/** Under `include.unknown.datatypes`. */
function unknown(texts: string[]) {
  const hex = texts.map((each) => `\\x${Buffer.from(each).toString('hex')}`);
  const mode = 'include.unknown.datatypes';
  return [
    debezium('bytes', encoded(hex, 'base64'), { mode, kept: hex }),
    debezium('string', encoded(hex, 'hex'), { mode: `${mode}, in hex`, ...WIRE }),
  ];
}

const unmapped = (name: string, texts: string[]) => type(name, texts, unknown(texts), asText);

const shape = (name: string, texts: string[], declared: object, wire: object[], dms?: string[]) =>
  type(name, texts, debezium(declared, wire, WIRE), unknown(texts), from(['DMS'], dms));

const far = (value: string) => odd(value, 'mysql', 'lake');
const notFinite = ['NaN', 'Infinity', '-Infinity'];
const floats = (name: string, declared: string, texts: string[]) =>
  type(
    name,
    [...texts, ...notFinite.map((each) => odd(each, 'mysql'))],
    debezium(declared, [...raw(...texts), ...notFinite]),
    from(['Striim']),
  );

const INFINITE = [9223372036825200000n, -9223372036832400000n];
const SPECIAL = [{ specialValue: 'POSITIVE_INFINITY' }, { specialValue: 'NEGATIVE_INFINITY' }];
const DATES = ['0001-01-01', '1969-12-31', '9999-12-31', '+020223-08-01', '-000043-03-15'];
const DAYS = [...DATES.map((date) => since1970(date, 'days')), -2147472692, -2147472691];
const TIMES = ['1969-12-31T23:59:59.999999', '9999-12-31T23:59:59.999999', '0001-01-01T00:00:00'];
const NUMERICS = ['-9999999999.99', '0.00', '1.28', 'NaN'];
const LONG_NUMBER = `${'9'.repeat(80)}.${'0'.repeat(40)}1`;
const DOCUMENTS = ['{"a": [1, null, "😀"], "n": 0.10000000000000000000000001}', '"text"', '12', 'null'];
const HSTORES = [{ a: 'say "x"\\', b: null }, {}];

export const POSTGRES_TYPES = [
  type('boolean', ['true', 'false'], debezium('boolean', [true, false]), asText),
  number('smallint', 'int16', ['-32768', '32767']),
  number('integer', 'int32', ['-2147483648', '2147483647']),
  number('bigint', 'int64', ['-9223372036854775808', '9223372036854775807']),
  number('oid', 'int64', ['4294967295']),
  floats('real', 'float', ['0.1', '3.4028235E38', '1.17549435E-38']),
  floats('double precision', 'double', ['0.1', '-1.7976931348623157E308', '4.9E-324', '-0.0']),
  type(
    'numeric(12,2)',
    NUMERICS,
    decimals(12, 2, NUMERICS),
    debezium('double', [-9999999999.99, 0, 1.28, NONE], { mode: 'decimal.handling.mode=double' }),
    asText,
  ),
  type(
    'numeric',
    ['-0.5', LONG_NUMBER, ...notFinite],
    variableScale(['-0.5', LONG_NUMBER, NONE, NONE, NONE]),
    debezium('string', ['-0.5', LONG_NUMBER, 'NAN', 'POSITIVE_INFINITY', 'NEGATIVE_INFINITY'], {
      mode: 'decimal.handling.mode=string',
      ...WIRE,
    }),
    asText,
  ),
  type(
    'money',
    ['-92233720368547758.08', '12.34'],
    debezium({ ...connect('bytes', 'Decimal'), parameters: { scale: '2' } }, ['gAAAAAAAAAA=', 'BNI='], {
      bareNeeds: { encoding: 'base64', type: 'decimal(19,2)' },
    }),
    from(['DMS'], raw('-92233720368547758.0800', '12.3400')),
  ),
  text('text', ['', ' it\'s "😀" \\ \n', 'NULL', '{"a": 1}', 'Y2FmZQ==']),
  text('varchar(5)', ['😀😀😀😀😀', '007']),
  text('char(3)', ['a  ']),
  type('citext', ['MiXed'], debezium('string'), { ...unknown(['MiXed'])[0], needsSchema: true }, asText),
  text('enum => mood', ['ok', '😀'], logical('string', 'data.Enum')),
  text('domain => code', ['abc']),
  text('xml', ['<a b="1">c</a>'], logical('string', 'data.Xml')),
  text('ltree', ['a.b', 'abcd'], logical('string', 'data.Ltree')),
  text('inet', ['192.0.2.1', '2001:db8::1/64']),
  text('cidr', ['192.0.2.0/24']),
  text('macaddr', ['08:00:2b:01:02:03']),
  text('macaddr8', ['08:00:2b:01:02:03:04:05']),
  text('int4range', ['[1,5)', 'empty']),
  text('numrange', ['(,1.50]']),
  text('daterange', ['[2019-03-31,infinity)']),
  text('tstzrange', ['["2017-06-05 11:29:12.549426+00",)']),
  text('uuid', ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'], logical('string', 'data.Uuid')),
  text('json', DOCUMENTS, logical('string', 'data.Json')),
  text('jsonb', DOCUMENTS, logical('string', 'data.Json')),
  type(
    'bytea',
    BYTES,
    binaries(BYTES),
    from(['GoldenGate'], encoded(BYTES, 'base64')),
    from(['DMS', 'Striim'], encoded(BYTES, 'hex'), { needs: { encoding: 'hex' } }),
  ),
  type('bit(1)', ['1', '0'], debezium('boolean', [true, false]), from(['DMS'])),
  type('bit(10)', ['0000000110', '1000000001'], bits(10, ['0000000110', '1000000001']), from(['DMS'])),
  type(
    'varbit(10)',
    ['101', '1111111111'],
    bits(10, ['101', '1111111111'], { kept: ['0000000101', '1111111111'] }),
    from(['DMS']),
  ),
  type('varbit', ['1', '1'.repeat(70)], bits(2 ** 31 - 1, ['1', '1'.repeat(70)]), from(['DMS'])),
  type(
    'date',
    [
      '0001-01-01',
      '1969-12-31',
      '9999-12-31',
      ...['20223-08-01', '0044-03-15 BC', 'infinity', '-infinity'].map(far),
    ],
    debezium(logical('int32', 'time.Date'), DAYS),
    debezium(connect('int32', 'Date'), [...DAYS.slice(0, 5), 2 ** 31 - 1, -(2 ** 31)], CONNECT),
    debezium(
      logical('string', 'time.IsoDate'),
      [
        '0001-01-01',
        '1969-12-31',
        '9999-12-31',
        '+20223-08-01',
        '-0043-03-15',
        '-5877611-06-21',
        '-5877611-06-22',
      ].map((date) => `${date}Z`),
      ISO,
    ),
    debezium(
      logical('struct', 'time.StructuredDate'),
      [
        ...[
          [1, 1, 1],
          [1969, 12, 31],
          [9999, 12, 31],
          [20223, 8, 1],
          [-43, 3, 15],
        ].map(([year, month, day]) => ({ year, month, day })),
        ...SPECIAL,
      ],
      STRUCTURED,
    ),
    asText,
  ),
  type(
    'time',
    ['00:00:00', '23:59:59.999999', '24:00:00'],
    counted(logical('int64', 'time.MicroTime'), 6, [0, 86_399_999_999, 86_400_000_000]),
    debezium(logical('string', 'time.IsoTime'), ['00:00:00Z', '23:59:59.999999Z', NONE], ISO),
    debezium(
      logical('struct', 'time.StructuredTime'),
      [
        NONE,
        { hour: 23, minute: 59, second: 59, nanos: 999_999_000 },
        { hour: 24, minute: 0, second: 0, nanos: 0 },
      ],
      STRUCTURED,
    ),
    asText,
  ),
  type(
    'time(3)',
    ['13:51:30.123'],
    counted(logical('int32', 'time.Time'), 3, [49_890_123]),
    counted(connect('int32', 'Time'), 3, [49_890_123], CONNECT),
  ),
  type(
    'timetz',
    ['11:51:30.123789+00', '13:51:30-03:30'],
    // It moves any other offset to UTC.
    debezium(logical('string', 'time.ZonedTime'), ['11:51:30.123789Z', NONE], WIRE),
    debezium(
      struct('time.StructuredZonedTime', {
        hour: 'int8',
        minute: 'int8',
        second: 'int8',
        nanos: 'int32',
        offsetSeconds: 'int32',
      }),
      [NONE, { hour: 13, minute: 51, second: 30, nanos: 0, offsetSeconds: -12_600 }],
      { ...STRUCTURED, ...WIRE },
    ),
    from(['Striim']),
  ),
  type(
    'timestamp',
    [...TIMES, ...['infinity', '-infinity', '0044-03-15 12:00:00 BC'].map(far)],
    counted(logical('int64', 'time.MicroTimestamp'), 6, [...TIMES, ...INFINITE, NONE]),
    // Without a schema, so far a time is taken for a sign of the wrong epoch.
    counted(logical('int64', 'time.MicroTimestamp'), 6, [...Array(5).fill(NONE), '-000043-03-15T12:00:00'], {
      needsSchema: true,
    }),
    counted(
      logical('int64', 'time.NanoTimestamp'),
      9,
      [TIMES[0], NONE, NONE, 2n ** 63n - 1n, -(2n ** 63n), NONE],
      { mode: 'time.precision.mode=nanoseconds' },
    ),
    debezium(
      logical('string', 'time.IsoTimestamp'),
      [...TIMES, '+294247-01-10T03:00:25.2', '-290308-12-21T20:59:27.6', '-0043-03-15T12:00:00'].map(
        (time) => `${time}Z`,
      ),
      ISO,
    ),
    debezium(
      logical('struct', 'time.StructuredTimestamp'),
      [
        { year: 1969, month: 12, day: 31, hour: 23, minute: 59, second: 59, nanos: 999_999_000 },
        NONE,
        NONE,
        ...SPECIAL,
        NONE,
      ],
      STRUCTURED,
    ),
    from(['DMS'], [...TIMES.map((time) => `${time}Z`), NONE, NONE, NONE]),
    from(['GoldenGate'], [...TIMES.map((time) => time.replace('T', ':')), NONE, NONE, NONE]),
    from(['Striim']),
  ),
  type(
    'timestamp(3)',
    ['1969-12-31T23:59:59.999', far('infinity'), far('-infinity')],
    counted(logical('int64', 'time.Timestamp'), 3, [-1, ...INFINITE.map((micros) => micros / 1000n)]),
    counted(connect('int64', 'Timestamp'), 3, [-1, ...INFINITE], CONNECT),
  ),
  type(
    'timestamptz',
    [
      '2024-02-29T23:30:00.000001Z',
      '1800-01-01T00:00:00Z',
      ...['infinity', '-infinity', '10000-01-01T04:59:59Z'].map(far),
    ],
    debezium(logical('string', 'time.ZonedTimestamp'), [
      '2024-02-29T23:30:00.000001Z',
      '1800-01-01T00:00:00Z',
      'infinity',
      '-infinity',
      '+10000-01-01T04:59:59Z',
    ]),
    debezium(
      logical('struct', 'time.StructuredZonedTimestamp'),
      [
        { year: 2024, month: 3, day: 1, hour: 1, minute: 30, second: 0, nanos: 1000, offsetSeconds: 7200 },
        NONE,
        ...SPECIAL,
        NONE,
      ],
      STRUCTURED,
    ),
    from(
      ['Striim'],
      [
        '2024-03-01 01:30:00.000001+02',
        '1800-01-01 05:53:28+05:53:28',
        'infinity',
        '-infinity',
        '9999-12-31 23:59:59-05',
      ],
    ),
  ),
  type(
    'interval',
    ['01:30:00.25', '-00:00:00.000001', '2562047:47:16.854775', '1 year 2 mons 3 days 04:05:06'],
    // Microseconds cannot say how many of them were months.
    counted(
      logical('int64', 'time.MicroDuration'),
      6,
      [5_400_250_000, -1, 9_223_372_036_854_775n, NONE],
      WIRE,
    ),
    debezium(
      logical('string', 'time.Interval'),
      ['P0Y0M0DT1H30M0.25S', 'P0Y0M0DT0H0M-0.000001S', 'P0Y0M0DT2562047H47M16.854775S', 'P1Y2M3DT4H5M6S'],
      { mode: 'interval.handling.mode=string', ...WIRE },
    ),
    debezium(
      DURATION,
      [
        duration({ hours: 1, minutes: 30, nanos: 250_000_000 }),
        duration({ nanos: -1000 }),
        NONE,
        duration({ years: 1, months: 2, days: 3, hours: 4, minutes: 5, seconds: 6 }),
      ],
      { ...STRUCTURED, ...WIRE },
    ),
    from(['DMS'], [NONE, NONE, NONE, '1 YEAR, 2 MONTHS, 3 DAYS, 4 HOURS, 5 MINUTES, 6 SECONDS']),
    asText,
  ),
  type(
    'hstore',
    ['"a"=>"say \\"x\\"\\\\", "b"=>NULL', ''],
    debezium(
      logical('string', 'data.Json'),
      HSTORES.map((each) => JSON.stringify(each)),
      WIRE,
    ),
    debezium('map', HSTORES, { mode: 'hstore.handling.mode=map', ...WIRE }),
    asText,
  ),
  type(
    'tsvector',
    ["'blue':1 'sky':2"],
    debezium(logical('string', 'data.Tsvector')),
    unknown(["'blue':1 'sky':2"]),
    asText,
  ),
  unmapped('tsquery', ["'fat' & !'rat'"]),
  unmapped('int4multirange', ['{[1,3),[5,7)}']),
  unmapped('composite => pair', ['(1,"a b")']),
  type(
    'point',
    ['(10.5,-3)', '(1e+300,0)'],
    debezium(POINT, [point(10.5, -3), point(1e300, 0)], WIRE),
    asText,
  ),
  shape(
    'lseg',
    ['[(0,1),(2.5,3)]'],
    GEOMETRY,
    [geometry(wkb(2, 2, [0, 1, 2.5, 3]), { type: 'lseg' })],
    ['((0,1),(2.5,3))'],
  ),
  shape(
    'box',
    ['(2,3),(0,1)'],
    GEOMETRY,
    [geometry(wkb(3, 1, 5, [2, 3, 2, 1, 0, 1, 0, 3, 2, 3]), { type: 'box' })],
    ['((2,3),(0,1))'],
  ),
  shape(
    'path',
    ['[(0,0),(1,1),(2,0)]', '((0,0),(1,1),(2,0))'],
    GEOMETRY,
    ['false', 'true'].map((closed) => geometry(wkb(2, 3, [0, 0, 1, 1, 2, 0]), { type: 'path', closed })),
  ),
  shape('polygon', ['((0,0),(1,1),(2,0))'], GEOMETRY, [
    geometry(wkb(3, 1, 4, [0, 0, 1, 1, 2, 0, 0, 0]), { type: 'polygon' }),
  ]),
  shape(
    'circle',
    ['<(1,2),3.5>'],
    struct('data.geometry.Circle', { center: POINT, radius: 'double' }),
    [{ center: point(1, 2), radius: 3.5 }],
    ['(1,2),3.5'],
  ),
  shape(
    'line',
    ['{1,-1,0.5}'],
    struct('data.geometry.Line', { a: 'double', b: 'double', c: 'double' }),
    [{ a: 1, b: -1, c: 0.5 }],
    ['(1,-1,0.5)'],
  ),
  type(
    'text[]',
    ['{red,"dark blue",NULL,"NULL","","a\\"\\\\,{}"}', '{}'],
    debezium(arrayOf({ type: 'string' }), [['red', 'dark blue', null, 'NULL', '', 'a"\\,{}'], []], WIRE),
    asText,
  ),
  type(
    'integer[]',
    ['{1,NULL,-3}', '{{1,2},{3,4}}'],
    debezium(arrayOf({ type: 'int32' }), [[1, null, -3], NONE], WIRE),
    asText,
  ),
  type(
    'numeric(4,2)[]',
    ['{-12.34,NULL}'],
    debezium(arrayOf(decimals(4, 2, [])[0].declared as object), [['+y4=', null]], {
      kept: [[-12.34, null]],
      bareNeeds: { encoding: 'base64' },
    }),
    asText,
  ),
  type('boolean[]', ['{t,f}'], debezium(arrayOf({ type: 'boolean' }), [[true, false]], WIRE), asText),
  type(
    'date[]',
    ['{1970-01-02}', odd('{infinity}', 'lake')],
    debezium(arrayOf(logical('int32', 'time.Date')), [[1], [-2147472692]], {
      kept: [['1970-01-02'], ['infinity']],
    }),
    asText,
  ),
  type(
    'bytea[]',
    ['{"\\\\x00ff",NULL}'],
    debezium(arrayOf({ type: 'bytes' }), [['AP8=', null]], { kept: [['\\x00ff', null]] }),
    asText,
  ),
  type(
    'jsonb[]',
    ['{"{\\"a\\": 1}","[2]"}'],
    debezium(arrayOf(logical('string', 'data.Json')), [['{"a": 1}', '[2]']], WIRE),
    asText,
  ),
  type(
    'mood[]',
    ['{ok,sad}'],
    debezium(arrayOf(logical('string', 'data.Enum')), [['ok', 'sad']], WIRE),
    asText,
  ),
];
