// From Debezium's BinlogValueConverters, Maxwell's column definitions, Canal's RowsLogBuffer and TiCDC's encoder.
import {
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
  logical,
  NONE,
  POINT,
  point,
  raw,
  type Spelling,
  STRUCTURED,
  since1970,
  type,
  WIRE,
  wkb,
} from './spellings.js';

/** Both send text. Canal declares the whole type, and TiCDC leaves out what is in brackets. */
function canal(column: string, wire?: unknown[], more: Partial<Spelling> = {}, ticdc = more): Spelling[] {
  return [
    { producer: 'Canal', declared: column, wire, ...more },
    { producer: 'TiCDC', declared: column.replace(/\(.*\)/, ''), wire, ...ticdc },
  ];
}

const number = (name: string, declared: string, texts: string[]) =>
  type(
    name,
    texts,
    debezium(declared, raw(...texts)),
    canal(name),
    from(['Maxwell', 'DMS', 'GoldenGate'], raw(...texts)),
    from(['Striim']),
  );

const text = (name: string, texts: string[]) =>
  type(name, texts, debezium('string'), canal(name), from(['Maxwell', 'DMS', 'GoldenGate', 'Striim']));

const decimal = (precision: number, scale: number, texts: string[]) =>
  type(
    `decimal(${precision},${scale})`,
    texts,
    decimals(precision, scale, texts),
    canal(`decimal(${precision},${scale})`),
    from(['Maxwell', 'GoldenGate'], raw(...texts)),
    from(['DMS', 'Striim']),
  );

const bytes = (name: string, texts: string[], spellings = binaries(texts)) =>
  type(
    name,
    texts.map((each) => ({ text: each, sql: `x'${each.slice(2)}'` })),
    spellings,
    canal(name, encoded(texts, 'latin1')),
    from(['Maxwell', 'GoldenGate'], encoded(texts, 'base64')),
    from(['DMS'], encoded(texts, 'hex'), { needs: { encoding: 'hex' } }),
  );

function bit(length: number, texts: string[], maxwell?: unknown[]) {
  const numbers = texts.map((each) => String(BigInt(`0b${each}`)));
  return type(
    `bit(${length})`,
    texts.map((each) => ({ text: each, sql: `b'${each}'` })),
    length === 1
      ? debezium(
          'boolean',
          numbers.map((each) => each === '1'),
        )
      : bits(length, texts),
    canal(`bit(${length})`, numbers, {}, { kept: texts.map((each) => each.padStart(64, '0')) }),
    from(['Maxwell'], maxwell ?? raw(...numbers)),
  );
}

/** Canal sends what MySQL stores, and Maxwell its text without the SRID. */
function spatial(name: string, shapes: [wkt: string, wkb: Buffer, srid?: number][], spelling?: Spelling) {
  const stored = shapes.map(
    ([, shape, srid = 0]) =>
      `\\x${Buffer.concat([Buffer.from(Uint32Array.of(srid).buffer), shape]).toString('hex')}`,
  );
  return type(
    name,
    shapes.map(([wkt, , srid = 0], place) => ({
      text: stored[place],
      sql: `ST_GeomFromText('${wkt}', ${srid})`,
    })),
    spelling ??
      debezium(
        GEOMETRY,
        shapes.map(([, shape, srid]) => geometry(shape, null, srid)),
        WIRE,
      ),
    { producer: 'Canal', declared: name, wire: encoded(stored, 'latin1') },
    from(
      ['Maxwell'],
      shapes.map(([wkt, , srid]) => (srid ? NONE : wkt)),
    ),
    from(['DMS'], encoded(stored, 'hex'), { needs: { encoding: 'hex' } }),
  );
}

const UNSIGNED = ['18446744073709551615', '9223372036854775808', '1'];
const WRAPPED = [-1, -(2n ** 63n), 1];
const ENUM = "enum('2','1','it''s','😀')";
const SET = "set('a','b','😀')";
const DATE_TIMES = ['1000-01-01 00:00:00', '9999-12-31 23:59:59.999999'];
const DOCUMENTS = ['{"a":[1,null,"😀"],"n":18446744073709551615}', '"text"', '1.5'];
const RING = [0, 0, 4, 0, 4, 4, 0, 0];

export const MYSQL_TYPES = [
  number('tinyint', 'int16', ['-128', '127']),
  number('tinyint(1)', 'int16', ['0', '2']),
  number('tinyint unsigned', 'int16', ['255']),
  number('smallint', 'int16', ['-32768', '32767']),
  number('smallint unsigned', 'int32', ['65535']),
  number('mediumint', 'int32', ['-8388608', '8388607']),
  number('mediumint unsigned', 'int32', ['16777215']),
  number('int', 'int32', ['-2147483648', '2147483647']),
  number('int unsigned', 'int64', ['4294967295']),
  number('bigint', 'int64', ['-9223372036854775808', '9223372036854775807']),
  type(
    'bigint unsigned',
    UNSIGNED,
    debezium('int64', WRAPPED, WIRE),
    debezium({ type: 'int64', parameters: { '__debezium.source.column.type': 'BIGINT UNSIGNED' } }, WRAPPED, {
      mode: 'column.propagate.source.type',
    }),
    {
      ...decimals(20, 0, UNSIGNED)[0],
      mode: 'bigint.unsigned.handling.mode=precise',
      bareNeeds: { encoding: 'base64', type: 'decimal(20,0)' },
    },
    canal('bigint unsigned'),
    from(['Maxwell', 'DMS'], raw(...UNSIGNED)),
  ),
  number('float', 'float', ['0.1', '-3.402823E38', '1.17549435E-38']),
  number('double', 'double', ['0.1', '1.7976931348623157E308', '2.2250738585072014E-308']),
  decimal(10, 2, ['-99999999.99', '0.00', '1.28']),
  decimal(65, 30, [`-${'9'.repeat(35)}.${'9'.repeat(30)}`, `0.${'0'.repeat(29)}1`]),
  bit(1, ['1', '0']),
  bit(8, ['00000110', '11111111']),
  // Maxwell adds the bytes up in an int, so it cannot send more than 32 bits.
  bit(32, ['1'.repeat(32)], [-1]),
  bit(64, ['1'.repeat(64), '110'.padStart(64, '0')], [NONE, 6]),
  text('char(3)', ['a', '']),
  text('varchar(5)', ['😀😀😀😀😀', '007 ']),
  text('text', ['', ' it\'s "😀" \\ \n', 'NULL', '{"a": 1}']),
  text('longtext', ['é'.repeat(70_000)]),
  bytes('binary(3)', ['\\x00ff00'], [debezium('bytes', ['AP8A'])]),
  bytes('varbinary(8)', BYTES),
  bytes('blob', BYTES),
  type(
    `enum => ${ENUM}`,
    ['2', '1', "it's", '😀'],
    debezium(logical('string', 'data.Enum')),
    canal(ENUM, ['1', '2', '3', '4'], {}, { isRefusedByCreate: true, wire: ['1', '2', '3', NONE] }),
    from(['Maxwell', 'DMS', 'GoldenGate']),
  ),
  type(
    `set => ${SET}`,
    ['', 'a,b', 'a,😀'],
    debezium(logical('string', 'data.EnumSet')),
    canal(SET, ['0', '3', '5'], {}, { isRefusedByCreate: true, wire: ['0', '3', NONE] }),
    from(['Maxwell'], [[], ['a', 'b'], ['a', '😀']]),
    from(['DMS']),
  ),
  type(
    'json',
    DOCUMENTS,
    debezium(logical('string', 'data.Json')),
    canal('json'),
    from(['Maxwell'], raw(...DOCUMENTS)),
    from(['DMS']),
  ),
  type(
    'year',
    ['1901', '2155', '0000'],
    debezium(logical('int32', 'time.Year'), [1901, 2155, NONE]),
    canal('year', undefined, { kept: [1901, 2155, 0] }),
    from(['Maxwell', 'DMS'], [1901, 2155, NONE]),
  ),
  type(
    'date',
    ['1000-01-01', '9999-12-31'],
    debezium(logical('int32', 'time.Date'), [
      since1970('1000-01-01', 'days'),
      since1970('9999-12-31', 'days'),
    ]),
    canal('date'),
    from(['Maxwell', 'DMS', 'GoldenGate', 'Striim']),
  ),
  type(
    'time(6)',
    ['-838:59:59', '838:59:59', '36:00:00.000001', '-00:00:00.5'],
    counted(
      logical('int64', 'time.MicroTime'),
      6,
      [-3_020_399_000_000, 3_020_399_000_000, 129_600_000_001, -500_000],
    ),
    debezium(
      DURATION,
      [
        duration({ hours: -838, minutes: -59, seconds: -59 }),
        NONE,
        duration({ hours: 36, nanos: 1000 }),
        NONE,
      ],
      { ...STRUCTURED, ...WIRE },
    ),
    canal('time(6)'),
    from(['Maxwell', 'DMS']),
  ),
  type(
    'datetime(6)',
    DATE_TIMES,
    counted(logical('int64', 'time.MicroTimestamp'), 6, DATE_TIMES),
    counted(connect('int64', 'Timestamp'), 3, [DATE_TIMES[0], NONE], CONNECT),
    canal('datetime(6)'),
    from(['Maxwell', 'Striim']),
    from(
      ['DMS'],
      DATE_TIMES.map((time) => `${time.replace(' ', 'T')}Z`),
    ),
    from(
      ['GoldenGate'],
      DATE_TIMES.map((time) => time.replace(' ', ':')),
    ),
  ),
  type(
    'timestamp(6) => timestamp(6) null',
    ['1970-01-01 00:00:01', '2038-01-19 03:14:07.999999'],
    debezium(logical('string', 'time.ZonedTimestamp'), [
      '1970-01-01T00:00:01Z',
      '2038-01-19T03:14:07.999999Z',
    ]),
    canal('timestamp(6)'),
    from(['Maxwell']),
  ),
  spatial(
    'point',
    [
      ['POINT (10.5 -3)', wkb(1, [10.5, -3])],
      ['POINT (1 2)', wkb(1, [1, 2]), 3857],
    ],
    debezium(POINT, [point(10.5, -3), point(1, 2, 3857)], WIRE),
  ),
  spatial('linestring', [['LINESTRING (0 1, 2.5 3)', wkb(2, 2, [0, 1, 2.5, 3])]]),
  spatial('polygon', [['POLYGON ((0 0, 4 0, 4 4, 0 0))', wkb(3, 1, 4, RING)]]),
  spatial('geometry', [
    ['MULTIPOINT (1 1, 2 2)', wkb(4, 2, wkb(1, [1, 1]), wkb(1, [2, 2]))],
    ['MULTILINESTRING ((0 0, 1 1))', wkb(5, 1, wkb(2, 2, [0, 0, 1, 1]))],
    ['MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0)))', wkb(6, 1, wkb(3, 1, 4, RING))],
    [
      'GEOMETRYCOLLECTION (POINT (1 1), LINESTRING (0 0, 1 1))',
      wkb(7, 2, wkb(1, [1, 1]), wkb(2, 2, [0, 0, 1, 1])),
    ],
  ]),
];
