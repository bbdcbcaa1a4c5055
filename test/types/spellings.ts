// How producers write values. Nothing here comes from Tailrace's decoders.
import { Json } from '../../lib/event/value.js';

export type Producer = 'Debezium' | 'DMS' | 'Maxwell' | 'Canal' | 'TiCDC' | 'GoldenGate' | 'Striim';

/** The producer cannot send this value in this mode. */
export const NONE = Symbol('none');

/** A column's settings in a mapping. */
type Settings = Record<string, string>;

/** One way in which a producer sends a type. */
export interface Spelling {
  readonly producer: Producer;
  /** The setting that chooses it, unless it is the default. */
  readonly mode?: string;
  /** A field of a Kafka Connect schema, or Canal's `mysqlType`. */
  readonly declared?: object | string;
  /** One for each of the type's values; by default, their text. */
  readonly wire?: readonly unknown[];
  /** Without these, some values are refused. */
  readonly needs?: Settings;
  /** The same, for Debezium without its schema. */
  readonly bareNeeds?: Settings;
  /** No setting can stand in for the schema. */
  readonly needsSchema?: boolean;
  /** What `create` and the lake hold, where that is not the value's own text. */
  readonly kept?: readonly unknown[] | 'wire';
  /** The wire does not say that it is this type, so only a column of the type can read it. */
  readonly isRefusedByCreate?: boolean;
}

export interface Sample {
  /** As the source prints it. */
  readonly text: string;
  /** Its literal, where that is not the text in quotes. */
  readonly sql?: string;
  /** The targets whose created column cannot hold it, and which must say so. */
  readonly oddFor?: readonly string[];
}

export interface SourceType {
  /** As docs/types.md names it. */
  readonly name: string;
  /** The column that is the type's own, or for SQL Server and Oracle its equal on PostgreSQL. */
  readonly column: string;
  readonly samples: readonly Sample[];
  readonly spellings: readonly Spelling[];
}

/** `name` is the column too, unless it is written `name => column`. */
export function type(
  name: string,
  samples: (string | Sample)[],
  ...spellings: (Spelling | Spelling[])[]
): SourceType {
  const [shown, column = shown] = name.split(' => ');
  return {
    name: shown,
    column,
    samples: samples.map((each) => (typeof each === 'string' ? { text: each } : each)),
    spellings: spellings.flat(),
  };
}

export const odd = (text: string, ...oddFor: string[]): Sample => ({ text, oddFor });

export function debezium(
  declared: object | string,
  wire?: unknown[],
  more: Partial<Spelling> = {},
): Spelling {
  return {
    producer: 'Debezium',
    declared: typeof declared === 'string' ? { type: declared } : declared,
    wire,
    ...more,
  };
}

export const from = (producers: Producer[], wire?: unknown[], more: Partial<Spelling> = {}): Spelling[] =>
  producers.map((producer) => ({ producer, wire, ...more }));

/** JSON's own text, for numbers that JavaScript would write in another way. */
export const raw = (...texts: string[]) => texts.map((text) => new Json(text));

export const WIRE = { kept: 'wire' } as const;

export const number = (name: string, declared: string, texts: string[]) =>
  type(
    name,
    texts,
    debezium(declared, raw(...texts)),
    from(['DMS', 'GoldenGate'], raw(...texts)),
    from(['Striim']),
  );

export const text = (name: string, texts: string[], declared: object | string = 'string') =>
  type(name, texts, debezium(declared), from(['DMS', 'GoldenGate', 'Striim']));

export const logical = (type: string, name: string, more = {}) => ({
  type,
  name: `io.debezium.${name}`,
  ...more,
});
export const connect = (type: string, name: string) => ({
  type,
  name: `org.apache.kafka.connect.data.${name}`,
});
export const arrayOf = (items: object) => ({ type: 'array', items });

export function struct(name: string, fields: Record<string, string | object>) {
  const declared = Object.entries(fields).map(([field, type]) => ({
    field,
    ...(typeof type === 'string' ? { type } : type),
  }));
  return logical('struct', name, { fields: declared });
}

/** Java's `BigDecimal.unscaledValue().toByteArray()`, in base64. */
export function unscaled(text: string): string {
  const number = BigInt(text.replace('.', ''));
  let bits = 8;
  while (BigInt.asIntN(bits, number) !== number) bits += 8;
  return Buffer.from(
    BigInt.asUintN(bits, number)
      .toString(16)
      .padStart(bits / 4, '0'),
    'hex',
  ).toString('base64');
}

/** A decimal in each `decimal.handling.mode` that is exact. Each text has all its places. */
export function decimals(precision: number, scale: number, texts: string[]): Spelling[] {
  const parameters = { scale: `${scale}`, 'connect.decimal.precision': `${precision}` };
  const declared = { ...connect('bytes', 'Decimal'), parameters };
  const numbers = (spell: (text: string) => unknown) =>
    texts.map((text) => (text === 'NaN' ? NONE : spell(text)));
  return [
    debezium(declared, numbers(unscaled), { bareNeeds: { encoding: 'base64' } }),
    debezium(
      declared,
      numbers((text) => new Json(text)),
      { mode: 'decimal.format=numeric' },
    ),
    debezium(
      'string',
      texts.map((text) => text.replace('NaN', 'NAN')),
      { mode: 'decimal.handling.mode=string', kept: 'wire' },
    ),
  ];
}

export const variableScale = (texts: (string | typeof NONE)[]) =>
  debezium(
    struct('data.VariableScaleDecimal', { scale: 'int32', value: 'bytes' }),
    texts.map((text) =>
      text === NONE ? text : { scale: text.split('.')[1]?.length ?? 0, value: unscaled(text) },
    ),
  );

/** Whole units from 1970 to an ISO 8601 time in UTC, which has up to nine places. */
export function since1970(iso: string, unit: 'days' | 3 | 6 | 9): bigint {
  const [, date, clock = '00:00:00', fraction = ''] =
    /^(.{5,8}\d\d-\d\d)(?:[T ]([\d:]+))?(?:\.(\d+))?/.exec(iso) ?? [];
  const seconds = BigInt(Date.parse(`${date}T${clock}Z`) / 1000);
  return unit === 'days'
    ? seconds / 86_400n
    : seconds * 10n ** BigInt(unit) + BigInt(fraction.padEnd(9, '0').slice(0, unit));
}

const EPOCHS = { 3: 'milliseconds', 6: 'microseconds', 9: 'nanoseconds' };

/** A time that Debezium sends as a count. Java's `long` wraps. */
export function counted(declared: object, unit: 3 | 6 | 9, times: unknown[], more: Partial<Spelling> = {}) {
  const wire = times.map((time) =>
    typeof time === 'string' ? BigInt.asIntN(64, since1970(time, unit)) : time,
  );
  return debezium(declared, wire, { bareNeeds: { epoch: EPOCHS[unit] }, ...more });
}

const bytesOf = (text: string) => Buffer.from(text.slice(2), 'hex');

/** Bytes, given as `\x00ff`, in an encoding. */
export const encoded = (texts: string[], encoding: BufferEncoding) =>
  texts.map((text) => bytesOf(text).toString(encoding));

/** Bytes in each `binary.handling.mode`. */
export function binaries(texts: string[]): Spelling[] {
  const base64 = encoded(texts, 'base64');
  const urlSafe = base64.map((text) => text.replaceAll('+', '-').replaceAll('/', '_'));
  const asText = (mode: string, wire: string[], encoding: string) =>
    debezium('string', wire, { mode: `binary.handling.mode=${mode}`, needs: { encoding }, kept: 'wire' });
  return [
    debezium('bytes', base64, { bareNeeds: { encoding: 'base64' } }),
    asText('base64', base64, 'base64'),
    asText('base64-url-safe', urlSafe, 'base64'),
    asText('hex', encoded(texts, 'hex'), 'hex'),
  ];
}

/** In base64 the last two are `AAAA` and `abcd`, which look like hex. */
export const BYTES = ['\\x', '\\x00fffe5c27', '\\xcafe0123', '\\xfbffbf', '\\x000000', '\\x69b71d'];

/** Digits as Debezium's `Bits`, whose bytes are little-endian. */
export function bits(length: number, texts: string[], more: Partial<Spelling> = {}): Spelling {
  const wire = texts.map((text) => {
    const hex = BigInt(`0b${text}`)
      .toString(16)
      .padStart(Math.ceil(text.length / 8) * 2, '0');
    return Buffer.from(hex, 'hex').reverse().toString('base64');
  });
  return debezium(logical('bytes', 'data.Bits', { parameters: { length: `${length}` } }), wire, more);
}

/** Little-endian WKB: a shape's code, and then counts, points as `[x, y]`, and whole shapes. */
export function wkb(code: number, ...parts: (number | number[] | Buffer)[]): Buffer {
  const bytes = [code, ...parts].map((part) => {
    if (Buffer.isBuffer(part)) return part;
    return Buffer.from((Array.isArray(part) ? Float64Array.from(part) : Uint32Array.of(part)).buffer);
  });
  return Buffer.concat([Buffer.of(1), ...bytes]);
}

export const POINT = struct('data.geometry.Point', { x: 'double', y: 'double', wkb: 'bytes', srid: 'int32' });
export const GEOMETRY = struct('data.geometry.Geometry', { wkb: 'bytes', srid: 'int32', extensions: 'map' });

export const point = (x: number, y: number, srid: number | null = null) => ({
  x,
  y,
  wkb: wkb(1, [x, y]).toString('base64'),
  srid,
});

export const geometry = (bytes: Buffer, extensions: object | null = null, srid: number | null = null) => ({
  wkb: bytes.toString('base64'),
  srid,
  extensions,
});

export const DURATION = struct('time.StructuredDuration', {
  ...{ years: 'int32', months: 'int32', days: 'int32', hours: 'int32', minutes: 'int32' },
  ...{ seconds: 'int64', nanos: 'int32' },
});

export const duration = (parts: object) => ({
  years: 0,
  months: 0,
  days: 0,
  hours: 0,
  minutes: 0,
  seconds: 0,
  nanos: 0,
  ...parts,
});

export const STRUCTURED = { mode: 'time.precision.mode=structured' };
export const ISO = { mode: 'time.precision.mode=isostring' };
export const CONNECT = { mode: 'time.precision.mode=connect' };
