import type avro from 'avsc';
import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { toJson } from '../../event/json.js';
import type { Type } from '../../event/schema.js';
import { type EpochUnit, Temporal, type TemporalKind } from '../../event/temporal.js';
import { checkDepth, Json, type Value } from '../../event/value.js';
import { SOURCE_NAME } from './container.js';

/** A schema as the file's header spells it. avsc's types forget the attributes that we need. */
interface Declared {
  readonly type?: unknown;
  readonly logicalType?: string;
  readonly precision?: number;
  readonly scale?: number;
  readonly items?: Declared;
  readonly values?: Declared;
  readonly fields?: readonly {
    readonly name: string;
    readonly type: Declared;
    readonly [SOURCE_NAME]?: string;
  }[];
}

export interface Decoding {
  readonly type: Type;
  decode(value: unknown): Value;
}

const TIMES = new Map<string | undefined, [TemporalKind, EpochUnit]>([
  ['date', ['date', 'days']],
  ['time-millis', ['time', 'milliseconds']],
  ['time-micros', ['time', 'microseconds']],
  ['timestamp-millis', ['timestamp', 'milliseconds']],
  ['timestamp-micros', ['timestamp', 'microseconds']],
  ['timestamp-nanos', ['timestamp', 'nanoseconds']],
  ['local-timestamp-millis', ['datetime', 'milliseconds']],
  ['local-timestamp-micros', ['datetime', 'microseconds']],
  ['local-timestamp-nanos', ['datetime', 'nanoseconds']],
]);

const PLAIN_KINDS = new Map<string, Type>([
  ...(['boolean', 'int', 'float', 'double'] as const).map((kind) => [kind, { kind }] as const),
  ['abstract:long', { kind: 'long' }],
  ['bytes', { kind: 'binary' }],
  ['fixed', { kind: 'binary' }],
]);

/** How a file's values become ours. Maps, and unions of several types, become json. */
export function decodingOf(schema: Declared, rootCodec: avro.Type): Decoding {
  const named = new Map<avro.Type, Decoding | undefined>();

  function visit(declared: Declared, codec: avro.Type, depth: number): Decoding {
    checkDepth(depth);
    if (!codec.name) return build(declared, codec, depth + 1);
    if (!named.has(codec)) named.set(codec, undefined).set(codec, build(declared, codec, depth + 1));
    const decoding = named.get(codec);
    if (!decoding) throw new BadRecord('the Avro schema holds itself, so it is not a table', 'flatten it');
    return decoding;
  }

  function build(declared: Declared, codec: avro.Type, depth: number): Decoding {
    if (Array.isArray(declared)) {
      const branches = (codec as avro.types.WrappedUnionType).types
        .map((each, index) => [each.branchName, visit(declared[index], each, depth)] as const)
        .filter(([name]) => name !== 'null');
      return union(new Map(branches));
    }
    if (declared.items) {
      const { type, decode } = visit(declared.items, (codec as avro.types.ArrayType).itemsType, depth);
      return { type: { kind: 'list', of: type }, decode: (list) => (list as unknown[]).map(decode) };
    }
    if (declared.values) {
      const { decode } = visit(declared.values, (codec as avro.types.MapType).valuesType as avro.Type, depth);
      return asJson((map) =>
        Object.fromEntries(Object.entries(map as object).map(([name, value]) => [name, decode(value)])),
      );
    }
    if (!declared.fields) return scalar(declared, codec.typeName);
    const codecs = (codec as avro.types.RecordType).fields;
    const fields = declared.fields.map((each, index) => ({
      stored: each.name,
      name: each[SOURCE_NAME] ?? each.name,
      ...visit(each.type, codecs[index]?.type as avro.Type, depth),
    }));
    return {
      type: { kind: 'struct', fields: fields.map(({ name, type }) => ({ name, type })) },
      decode: (record) =>
        Object.fromEntries(
          fields.map(({ name, stored, decode }) => [
            name,
            decode((record as Record<string, unknown>)[stored]),
          ]),
        ),
    };
  }

  return visit(schema, rootCodec, 0);
}

function union(branches: ReadonlyMap<string | undefined, Decoding>): Decoding {
  const decode = (wrapped: unknown) => {
    if (wrapped === null) return null;
    const [name, value] = Object.entries(wrapped as object)[0] as [string, unknown];
    return (branches.get(name) as Decoding).decode(value);
  };
  const [only, ...others] = branches.values();
  return only && others.length === 0 ? { type: only.type, decode } : asJson(decode);
}

function asJson(decode: Decoding['decode']): Decoding {
  return {
    type: { kind: 'json' },
    decode: (value) => (value === null ? null : new Json(toJson(decode(value)))),
  };
}

function scalar({ logicalType, precision, scale = 0 }: Declared, typeName: string): Decoding {
  const type = PLAIN_KINDS.get(typeName) ?? { kind: 'string' };
  const time = TIMES.get(logicalType);
  if (time && (type.kind === 'int' || type.kind === 'long')) {
    const [kind, unit] = time;
    return {
      type: unit === 'nanoseconds' ? { kind, precision: 9 } : { kind },
      decode: (count) => Temporal.fromEpoch(kind, count as number | bigint, unit),
    };
  }
  if (logicalType === 'decimal' && type.kind === 'binary') {
    return {
      type: { kind: 'decimal', precision, scale },
      decode: (bytes) => Decimal.fromUnscaled(signedInteger(bytes as Buffer), scale),
    };
  }
  if (logicalType === 'json' && typeName === 'string') {
    return { type: { kind: 'json' }, decode: (text) => new Json(text as string) };
  }
  const isUuid = logicalType === 'uuid' && typeName === 'string';
  return { type: isUuid ? { kind: 'uuid' } : type, decode: (value) => value as Value };
}

function signedInteger(bytes: Buffer): bigint {
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`));
}
