import type { SchemaElement, SchemaTree } from 'hyparquet';
import { parseFloat16 } from 'hyparquet/src/convert.js';
import { coercerFor } from '../../event/coerce.js';
import { Decimal } from '../../event/decimal.js';
import { SetupError } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import { asBuffer, Json, type Struct } from '../../event/value.js';
import { checkDistinct } from '../row-set.js';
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

const UNITS = { MILLIS: 'milliseconds', MICROS: 'microseconds', NANOS: 'nanoseconds' } as const;
const PRIMITIVES = {
  BOOLEAN: 'boolean',
  INT32: 'int',
  INT64: 'long',
  FLOAT: 'float',
  DOUBLE: 'double',
} as const;

const annotationOf = (element: SchemaElement) => element.logical_type?.type ?? element.converted_type;

/** The library assembles plain objects, which cannot take this one name. */
export const safeName = (name: string) => (name === '__proto__' ? '__proto__\0' : name);

/** The element with no annotation that would make the library round through a number or a date. */
export function physicalElement(element: SchemaElement): SchemaElement {
  const isText = ['STRING', 'UTF8', 'ENUM', 'JSON'].includes(annotationOf(element) ?? '');
  const { converted_type: _converted, logical_type: _logical, ...physical } = element;
  return { ...physical, name: safeName(element.name), ...(isText && { converted_type: 'UTF8' }) };
}

export function parquetDecoder(node: SchemaTree): ValueDecoder {
  const single = singleOf(node);
  return node.element.repetition_type === 'REPEATED' ? listDecoder(single) : single;
}

function memberOf(node: SchemaTree, inner = parquetDecoder(node)): ValueDecoder {
  return memberDecoder(safeName(node.element.name), inner);
}

function singleOf(node: SchemaTree): ValueDecoder {
  const [repeated] = node.children;
  if (!repeated) return leafOf(node.element);
  const annotation = annotationOf(node.element);
  if (annotation === 'VARIANT') {
    throw new SetupError(`column "${node.path.join('.')}" is a Parquet VARIANT`, 'write it as JSON instead');
  }
  if (annotation === 'LIST') {
    // Older writers repeat the element itself, with no wrapper around it.
    const [item, ...others] = repeated.children;
    const isWrapper = item && others.length === 0 && !/^array$|_tuple$/.test(repeated.element.name);
    return isWrapper ? memberOf(repeated, listDecoder(memberOf(item))) : memberOf(repeated);
  }
  if (annotation === 'MAP') {
    const entries = memberOf(repeated);
    return jsonDecoder((map) => {
      const pairs = (entries.decode(map) as Struct[]).map((entry) => Object.values(entry));
      return Object.fromEntries(pairs.map(([key, value]) => [toText(key ?? ''), value ?? null]));
    });
  }
  return structDecoder(
    distinctChildren(node).map((child) => ({ name: child.element.name, ...memberOf(child) })),
  );
}

/** The library finds a column by its name, and so would give the first of two twice. */
export function distinctChildren({ children }: SchemaTree): SchemaTree[] {
  checkDistinct(children.map((child) => child.element.name));
  return children;
}

function leafOf(element: SchemaElement): ValueDecoder {
  const { type: physical = 'BYTE_ARRAY', logical_type: logical } = element;
  if (logical?.type === 'TIME') return timeDecoder('time', UNITS[logical.unit]);
  if (logical?.type === 'TIMESTAMP') {
    return timeDecoder(logical.isAdjustedToUTC ? 'timestamp' : 'datetime', UNITS[logical.unit]);
  }
  const unsigned = logical?.type === 'INTEGER' && !logical.isSigned && `UINT_${logical.bitWidth}`;
  const unit = element.converted_type?.endsWith('MILLIS') ? 'milliseconds' : 'microseconds';
  switch (unsigned || annotationOf(element)) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
      return decoder({ kind: 'string' });
    case 'JSON':
      return decoder({ kind: 'json' }, (text: string) => new Json(text));
    case 'UUID':
      return decoder({ kind: 'uuid' }, coercerFor({ kind: 'uuid' }));
    case 'DECIMAL':
      return decimalDecoder(logical?.type === 'DECIMAL' ? logical : element);
    case 'DATE':
      return timeDecoder('date', 'days');
    case 'TIME_MILLIS':
    case 'TIME_MICROS':
      return timeDecoder('time', unit);
    case 'TIMESTAMP_MILLIS':
    case 'TIMESTAMP_MICROS':
      return timeDecoder('timestamp', unit);
    case 'UINT_32':
      return decoder({ kind: 'long' }, (signed: number) => BigInt(signed >>> 0));
    case 'UINT_64':
      return decoder({ kind: 'decimal', precision: 20, scale: 0 }, (signed: bigint) =>
        Decimal.from(BigInt.asUintN(64, signed)),
      );
    case 'FLOAT16':
      return decoder({ kind: 'float' }, (bytes: Uint8Array) => parseFloat16(bytes) ?? null);
    case 'INTERVAL':
      return decoder({ kind: 'string' }, intervalText);
  }
  if (physical === 'INT96') return timeDecoder('timestamp', 'nanoseconds');
  if (physical === 'BYTE_ARRAY' || physical === 'FIXED_LEN_BYTE_ARRAY') return decoder({ kind: 'binary' });
  return decoder({ kind: PRIMITIVES[physical] });
}

/** As an ISO 8601 duration. */
function intervalText(bytes: Uint8Array): string {
  const part = (index: number) => asBuffer(bytes).readUInt32LE(index * 4);
  return `P${part(0)}M${part(1)}DT${part(2) / 1000}S`;
}
