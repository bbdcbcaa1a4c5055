// From Debezium's SqlServerValueConverters and OracleValueConverters. Each goes to its equal on PostgreSQL.
import {
  BYTES,
  binaries,
  connect,
  counted,
  debezium,
  decimals,
  encoded,
  from,
  logical,
  NONE,
  number,
  odd,
  raw,
  since1970,
  text,
  type,
  variableScale,
  WIRE,
} from './spellings.js';

const decimal = (name: string, precision: number, scale: number, texts: string[]) =>
  type(
    `${name} => numeric(${precision},${scale})`,
    texts,
    decimals(precision, scale, texts),
    from(['GoldenGate'], raw(...texts)),
    from(['Striim']),
  );
const times = (name: string, logicalName: string, unit: 3 | 6 | 9, texts: string[], sent = texts) =>
  type(
    name,
    texts,
    counted(logical('int64', `time.${logicalName}`), unit, sent),
    from(
      ['GoldenGate'],
      sent.map((time) => time.replace(' ', ':')),
    ),
  );

export const SQL_SERVER_TYPES = [
  type('bit => boolean', ['true', 'false'], debezium('boolean', [true, false]), from(['GoldenGate'], [1, 0])),
  number('tinyint => smallint', 'int16', ['255']),
  number('smallint', 'int16', ['-32768']),
  number('int', 'int32', ['2147483647']),
  number('bigint', 'int64', ['-9223372036854775808']),
  number('real', 'float', ['3.4E38']),
  number('float => double precision', 'double', ['-1.79E308']),
  decimal('decimal(38,10)', 38, 10, [`-${'9'.repeat(28)}.${'9'.repeat(10)}`]),
  decimal('money', 19, 4, ['-922337203685477.5808']),
  decimal('smallmoney', 10, 4, ['214748.3647']),
  text('nchar => char(3)', ['é  ']),
  text('nvarchar => text', ['😀', '']),
  text('xml', ['<a/>'], logical('string', 'data.Xml')),
  type(
    'uniqueidentifier => uuid',
    ['6F9619FF-8B86-D011-B42D-00C04FC964FF'],
    debezium('string'),
    from(['DMS']),
  ),
  type('varbinary => bytea', BYTES, binaries(BYTES)),
  type(
    'date',
    ['0001-01-01', '9999-12-31'],
    debezium(logical('int32', 'time.Date'), [-719_162, since1970('9999-12-31', 'days')]),
  ),
  type(
    'time(7) => time',
    ['23:59:59.999999', '12:00:00.000001'],
    counted(logical('int64', 'time.NanoTime'), 9, [86_399_999_999_900, 43_200_000_000_500]),
  ),
  times('smalldatetime => timestamp', 'Timestamp', 3, ['2079-06-06 23:59:00']),
  times('datetime => timestamp', 'Timestamp', 3, ['1753-01-01 00:00:00', '9999-12-31 23:59:59.997']),
  times(
    'datetime2(7) => timestamp',
    'NanoTimestamp',
    9,
    [
      '2024-03-01 09:00:00.123457',
      '0001-01-01 00:00:00',
      '9999-12-31 23:59:59.999999',
      '2999-12-31 00:00:00',
    ],
    [
      '2024-03-01 09:00:00.1234567',
      '0001-01-01 00:00:00',
      '9999-12-31 23:59:59.9999999',
      '2999-12-31 00:00:00',
    ],
  ),
  type(
    'datetimeoffset => timestamptz',
    ['2024-02-29T19:00:00Z', '9999-12-31T23:59:59.999999Z'],
    debezium(logical('string', 'time.ZonedTimestamp'), [
      '2024-03-01T09:00:00+14:00',
      '9999-12-31T23:59:59.9999999Z',
    ]),
    from(['DMS'], ['2024-03-01 09:00:00.0000000 +14:00', '9999-12-31 23:59:59.9999999 +00:00']),
  ),
];

const NUMBERS = [`9${'0'.repeat(125)}`, `-0.${'0'.repeat(129)}1`];

export const ORACLE_TYPES = [
  number('NUMBER(2) => smallint', 'int8', ['-99']),
  number('NUMBER(9) => integer', 'int32', ['999999999']),
  number('NUMBER(18) => bigint', 'int64', ['-999999999999999999']),
  decimal('NUMBER(38,0)', 38, 0, ['9'.repeat(38)]),
  type(
    'NUMBER(30,-2) => numeric',
    ['12300'],
    debezium(
      { ...connect('bytes', 'Decimal'), parameters: { scale: '-2', 'connect.decimal.precision': '30' } },
      ['ew=='],
      { needsSchema: true },
    ),
  ),
  type(
    'NUMBER => numeric',
    NUMBERS,
    variableScale(NUMBERS),
    from(['GoldenGate'], raw('9E+125', '-1E-130')),
    from(['Striim']),
  ),
  type('FLOAT => numeric', ['1.5'], variableScale(['1.5'])),
  number('BINARY_FLOAT => real', 'float', ['1.1']),
  type(
    'BINARY_DOUBLE => double precision',
    ['2.22', odd('Infinity', 'mysql'), odd('NaN', 'mysql')],
    debezium('double', [2.22, 'Infinity', 'NaN']),
    from(['Striim'], ['2.22', 'Inf', 'Nan']),
  ),
  text('CHAR => char(3)', ['a  ']),
  text('VARCHAR2 => text', ['é😀']),
  text('CLOB => text', ['line\nline']),
  text('XMLTYPE => xml', ['<a/>'], logical('string', 'data.Xml')),
  text('JSON => jsonb', ['{"a": 1}'], logical('string', 'data.Json')),
  type('RAW => bytea', BYTES, binaries(BYTES), from(['GoldenGate'], encoded(BYTES, 'base64'))),
  type('BLOB => bytea', ['\\x00ff'], debezium('bytes', ['AP8='])),
  times('DATE => timestamp(0)', 'Timestamp', 3, ['0001-01-01 00:00:00', '9999-12-31 23:59:59']),
  times('TIMESTAMP(6) => timestamp', 'MicroTimestamp', 6, ['9999-12-31 23:59:59.999999']),
  times(
    'TIMESTAMP(9) => timestamp',
    'NanoTimestamp',
    9,
    ['2024-03-01 09:00:00.123457'],
    ['2024-03-01 09:00:00.123456789'],
  ),
  type(
    'TIMESTAMP WITH TIME ZONE => timestamptz',
    ['2024-03-01T20:00:00.007Z'],
    debezium(logical('string', 'time.ZonedTimestamp'), ['2024-03-01T09:00:00.007000-11:00']),
    from(['GoldenGate'], ['2024-03-01:09:00:00.007000000 -11:00']),
  ),
  type(
    'INTERVAL DAY TO SECOND => interval',
    ['-26:03:04.56', '-1 days -02:03:04.56'],
    counted(logical('int64', 'time.MicroDuration'), 6, [-93_784_560_000, NONE], WIRE),
    debezium(logical('string', 'time.Interval'), [NONE, 'P0Y0M-1DT-2H-3M-4.56S'], {
      mode: 'interval.handling.mode=string',
      ...WIRE,
    }),
    from(['GoldenGate', 'Striim'], [NONE, '-001 02:03:04.56']),
  ),
  type(
    'INTERVAL YEAR TO MONTH => interval',
    ['-3 years -6 mons'],
    debezium(logical('string', 'time.Interval'), ['P-3Y-6M0DT0H0M0S'], {
      mode: 'interval.handling.mode=string',
      ...WIRE,
    }),
    from(['GoldenGate', 'Striim'], ['-03-06']),
  ),
];
