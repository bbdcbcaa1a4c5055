import type avro from 'avsc';
import { mapValues } from '../../event/collections.js';
import { BadRecord } from '../../event/errors.js';
import type { Type } from '../../event/schema.js';
import type { EpochUnit, TemporalKind } from '../../event/temporal.js';
import { checkDepth, Json } from '../../event/value.js';
import {
  decimalDecoder,
  decoder,
  jsonDecoder,
  listDecoder,
  memberDecoder,
  structDecoder,
  timeDecoder,
  type ValueDecoder,
} from '../value-decoder.js';
import { SOURCE_NAME } from './container.js';

/** A schema as the file's header declares it. avsc's types forget the attributes that we need. */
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
export function avroDecoder(schema: Declared, rootCodec: avro.Type): ValueDecoder {
  const named = new Map<avro.Type, ValueDecoder | undefined>();

  function visit(declared: Declared, codec: avro.Type, depth: number): ValueDecoder {
    checkDepth(depth);
    if (!codec.name) return build(declared, codec, depth + 1);
    if (!named.has(codec)) named.set(codec, undefined).set(codec, build(declared, codec, depth + 1));
    const known = named.get(codec);
    if (!known) throw new BadRecord('the Avro schema holds itself, so it is not a table', 'flatten it');
    return known;
  }

  function build(declared: Declared, codec: avro.Type, depth: number): ValueDecoder {
    if (Array.isArray(declared)) {
      const branches = (codec as avro.types.WrappedUnionType).types
        .map((each, index) => [each.branchName, visit(declared[index], each, depth)] as const)
        .filter(([name]) => name !== 'null');
      return union(new Map(branches));
    }
    if (declared.items) {
      return listDecoder(visit(declared.items, (codec as avro.types.ArrayType).itemsType, depth));
    }
    if (declared.values) {
      const { decode } = visit(declared.values, (codec as avro.types.MapType).valuesType as avro.Type, depth);
      return jsonDecoder((map: Record<string, unknown>) => mapValues(map, decode));
    }
    if (!declared.fields) return scalar(declared, codec.typeName);
    const codecs = (codec as avro.types.RecordType).fields;
    const fields = declared.fields.map((each, index) => ({
      name: each[SOURCE_NAME] ?? each.name,
      ...memberDecoder(each.name, visit(each.type, codecs[index]?.type as avro.Type, depth)),
    }));
    return structDecoder(fields);
  }

  return visit(schema, rootCodec, 0);
}

function union(branches: ReadonlyMap<string | undefined, ValueDecoder>): ValueDecoder {
  const decode = (wrapped: object) => {
    const [name, value] = Object.entries(wrapped)[0] as [string, unknown];
    return (branches.get(name) as ValueDecoder).decode(value);
  };
  const [only, ...others] = branches.values();
  return only && others.length === 0 ? decoder(only.type, decode) : jsonDecoder(decode);
}

function scalar(declared: Declared, typeName: string): ValueDecoder {
  const { logicalType } = declared;
  const type = PLAIN_KINDS.get(typeName) ?? { kind: 'string' };
  const time = TIMES.get(logicalType);
  if (time && (type.kind === 'int' || type.kind === 'long')) return timeDecoder(...time);
  if (logicalType === 'decimal' && type.kind === 'binary') return decimalDecoder(declared);
  if (typeName !== 'string') return decoder(type);
  if (logicalType === 'json') return decoder({ kind: 'json' }, (text: string) => new Json(text));
  return decoder(logicalType === 'uuid' ? { kind: 'uuid' } : type);
}
