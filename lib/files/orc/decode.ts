import { coercerFor } from '../../event/coerce.js';
import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { toJson, toText } from '../../event/json.js';
import type { Type } from '../../event/schema.js';
import { SECONDS_PER_DAY, Temporal } from '../../event/temporal.js';
import { checkDepth, Json, type Value } from '../../event/value.js';
import { checkDistinct } from '../row-set.js';
import { FILE_CONVENTIONS } from '../text.js';
import {
  damaged,
  KIND_ATTRIBUTE,
  type Messages,
  type OrcType,
  PRECISION_ATTRIBUTE,
  type StreamKind,
} from './messages.js';
import { booleanRuns, byteRuns, integerRuns, type Next, signedByte } from './run-readers.js';
import { type Integer, StreamReader, unzigzag } from './stream-reader.js';
import { APACHE_LEAST_FRACTION, clockReader, fromJulian } from './times.js';

/** One stripe's footer, and the streams that were fetched from it. */
export interface OpenStripe {
  readonly footer: Messages['StripeFooter'];
  chunks(column: number, kind: StreamKind): Iterable<Uint8Array> | undefined;
}

/** How a column of an ORC file is read. Maps and unions become json. */
export interface ColumnDecoder {
  readonly type: Type;
  /** Its own id and those of the columns under it. */
  readonly ids: readonly number[];
  open(stripe: OpenStripe): Next<Value>;
}

/** Bounds what a few damaged bytes can make us allocate. */
const MAX_LIST_LENGTH = 1 << 24;
const MAX_BYTES = 1 << 28;
/** As a footer numbers its writer. */
const PRESTO_AND_TRINO = [2, 4];
/** Types of ours that are stored as text. */
const TEXT_KINDS = ['uuid', 'json', 'decimal', 'time'] as const;

/** A column's streams in one stripe. */
class Streams {
  readonly encoding: Messages['StripeFooter']['columns'][number];

  constructor(
    readonly stripe: OpenStripe,
    readonly id: number,
  ) {
    const encoding = stripe.footer.columns[id];
    if (!encoding || typeof encoding.kind === 'number') throw damaged();
    this.encoding = encoding;
  }

  /** A writer may leave out a stream that would be empty. */
  raw(kind: StreamKind): StreamReader {
    return new StreamReader(this.stripe.chunks(this.id, kind) ?? []);
  }

  integers(kind: StreamKind, isSigned = true): Next<Integer> {
    return integerRuns(this.raw(kind), this.encoding.kind?.endsWith('V2') ? 2 : 1, isSigned);
  }

  /** Lengths or indexes, from 0 up to `limit`, which is left out. */
  counts(kind: StreamKind, limit: number): Next<number> {
    const next = this.integers(kind, false);
    return () => {
      const count = Number(next());
      if (count < 0 || count >= limit) throw damaged();
      return count;
    };
  }
}

/** A decoder's type, and how it reads the values that are not null. */
type Values = [Type, (streams: Streams) => Next<Value>];

/** The decoders of a file's top-level columns. A file of anything but structs has one, named `value`. */
export function orcColumns(footer: Messages['Footer']): (ColumnDecoder & { name: string })[] {
  const { types } = footer;
  let nextId = 0;

  function childrenOf(id: number, depth: number): [OrcType, ColumnDecoder[]] {
    checkDepth(depth);
    const stored = types[id];
    // Ids are in pre-order, so no type can hold itself.
    if (!stored || id !== nextId++) throw damaged();
    return [stored, stored.subtypes.map((child) => decoderOf(child, depth + 1))];
  }

  function decoderOf(id: number, depth: number): ColumnDecoder {
    const [stored, children] = childrenOf(id, depth);
    const [type, read] = compoundOf(stored, children) ?? scalarOf(stored, footer);
    return {
      type,
      ids: [id, ...children.flatMap((child) => child.ids)],
      open(stripe) {
        const next = read(new Streams(stripe, id));
        const present = stripe.chunks(id, 'PRESENT');
        if (!present) return next;
        const isPresent = booleanRuns(new StreamReader(present));
        return () => (isPresent() ? next() : null);
      },
    };
  }

  return types[0]?.kind === 'STRUCT' ? named(...childrenOf(0, 0)) : [{ name: 'value', ...decoderOf(0, 0) }];
}

function named({ fieldNames }: OrcType, children: readonly ColumnDecoder[]) {
  if (fieldNames.length !== children.length) throw damaged();
  checkDistinct(fieldNames);
  return children.map((child, index) => ({ name: fieldNames[index] as string, ...child }));
}

function compoundOf(stored: OrcType, children: readonly ColumnDecoder[]): Values | undefined {
  const child = (index: number) => {
    if (!children[index]) throw damaged();
    return children[index];
  };
  const repeated = <T>(streams: Streams, next: Next<T>): Next<T[]> => {
    const length = streams.counts('LENGTH', MAX_LIST_LENGTH);
    return () => Array.from({ length: length() }, next);
  };
  switch (stored.kind) {
    case 'STRUCT': {
      const fields = named(stored, children);
      const read = ({ stripe }: Streams) => {
        const members = fields.map(({ name, open }) => ({ name, next: open(stripe) }));
        return () => Object.fromEntries(members.map(({ name, next }) => [name, next()]));
      };
      return [{ kind: 'struct', fields: fields.map(({ name, type }) => ({ name, type })) }, read];
    }
    case 'LIST':
      return [
        { kind: 'list', of: child(0).type },
        (streams) => repeated(streams, child(0).open(streams.stripe)),
      ];
    case 'MAP':
      return asJson((streams) => {
        const [key, value] = [child(0).open(streams.stripe), child(1).open(streams.stripe)];
        const entries = repeated(streams, () => [toText(key() ?? ''), value()]);
        return () => Object.fromEntries(entries());
      });
    case 'UNION':
      return asJson((streams) => {
        const [tag, variants] = [
          byteRuns(streams.raw('DATA')),
          children.map((each) => each.open(streams.stripe)),
        ];
        return () => {
          const variant = variants[tag()];
          if (!variant) throw damaged();
          return variant();
        };
      });
    default:
      return undefined;
  }
}

function asJson(read: Values[1]): Values {
  return [{ kind: 'json' }, (streams) => then(read(streams), (value) => new Json(toJson(value)))];
}

function then<T>(next: Next<T>, change: (stored: T) => Value): Next<Value> {
  return () => change(next());
}

function scalarOf(stored: OrcType, { calendar, writer = 0 }: Messages['Footer']): Values {
  const rebase = calendar === 'JULIAN_GREGORIAN' ? fromJulian : (seconds: number) => seconds;
  const attribute = (name: string) => stored.attributes.find(({ key }) => key === name)?.value;
  const ourKind = attribute(KIND_ATTRIBUTE);
  const digits = ourKind ? /^\d$/.exec(attribute(PRECISION_ATTRIBUTE) ?? '')?.[0] : '9';
  const precision = digits === undefined ? {} : { precision: Number(digits) };
  switch (stored.kind) {
    case 'BOOLEAN':
      return [{ kind: 'boolean' }, (streams) => booleanRuns(streams.raw('DATA'))];
    case 'BYTE':
      return [{ kind: 'int' }, (streams) => then(byteRuns(streams.raw('DATA')), signedByte)];
    case 'SHORT':
    case 'INT':
      return [{ kind: 'int' }, (streams) => then(streams.integers('DATA'), toInt)];
    case 'LONG':
      return [{ kind: 'long' }, (streams) => then(streams.integers('DATA'), toLong)];
    case 'FLOAT':
      return [{ kind: 'float' }, (streams) => floats(streams.raw('DATA'), 4)];
    case 'DOUBLE':
      return [{ kind: 'double' }, (streams) => floats(streams.raw('DATA'), 8)];
    case 'DECIMAL':
      return decimals(stored);
    case 'BINARY':
      return [
        { kind: 'binary' },
        (streams) => pieces(streams, (data, length) => new Uint8Array(data.bytes(length))),
      ];
    case 'STRING':
    case 'VARCHAR':
    case 'CHAR': {
      const kind = TEXT_KINDS.find((each) => each === ourKind);
      const type = kind
        ? ({ kind, ...(kind === 'time' && precision) } as Type)
        : ({ kind: 'string' } as const);
      const fit = kind
        ? coercerFor({ ...type, unbounded: true } as Type, FILE_CONVENTIONS)
        : (text: string) => text;
      return [type, (streams) => pieces(streams, (data, length) => fit(data.text(length)))];
    }
    case 'DATE': {
      const toDate = (days: Integer) => new Temporal('date', rebase(Number(days) * SECONDS_PER_DAY));
      return [{ kind: 'date' }, (streams) => then(streams.integers('DATA'), toDate)];
    }
    case 'TIMESTAMP':
    case 'TIMESTAMP_INSTANT': {
      const isInstant = stored.kind === 'TIMESTAMP_INSTANT';
      const kind = isInstant || ourKind === 'timestamp' ? 'timestamp' : 'datetime';
      const leastFraction = ourKind || PRESTO_AND_TRINO.includes(writer) ? 1 : APACHE_LEAST_FRACTION;
      const read = (streams: Streams) => {
        const [storedSeconds, storedNanos] = [streams.integers('DATA'), streams.integers('SECONDARY', false)];
        const clock = clockReader(
          (!isInstant && streams.stripe.footer.writerTimezone) || 'UTC',
          leastFraction,
        );
        return () => {
          const [seconds, nanos] = clock(storedSeconds(), storedNanos());
          return new Temporal(kind, rebase(seconds), nanos);
        };
      };
      return [{ kind, ...precision }, read];
    }
    default:
      throw new BadRecord(
        `the file has a column of ORC type ${stored.kind}, which is unknown`,
        'store it as binary',
      );
  }
}

function toInt(stored: Integer): number {
  const int = Number(stored);
  if (int !== (int | 0)) throw damaged();
  return int;
}

const toLong = (stored: Integer) => BigInt.asIntN(64, BigInt(stored));

function floats(data: StreamReader, width: 4 | 8): Next<number> {
  const view = new DataView(new ArrayBuffer(width));
  return () => {
    for (let at = 0; at < width; at++) view.setUint8(at, data.byte());
    return width === 4 ? view.getFloat32(0, true) : view.getFloat64(0, true);
  };
}

/** Each value has its own scale. Hive 0.11 declared no precision. */
function decimals({ precision, scale = 0 }: OrcType): Values {
  if (precision && (precision > 38 || scale > precision)) throw damaged();
  const type: Type = precision ? { kind: 'decimal', precision, scale } : { kind: 'decimal' };
  const fit = coercerFor(type);
  const read = (streams: Streams) => {
    const [data, scales] = [streams.raw('DATA'), streams.integers('SECONDARY')];
    return () => fit(Decimal.fromUnscaled(unzigzag(data.varint()), Number(scales())));
  };
  return [type, read];
}

/** Values of varying length, stored in turn or as places in a dictionary. */
function pieces(streams: Streams, read: (data: StreamReader, length: number) => Value): Next<Value> {
  const { kind, dictionarySize = 0 } = streams.encoding;
  const isDictionary = kind?.startsWith('DICTIONARY');
  const data = streams.raw(isDictionary ? 'DICTIONARY_DATA' : 'DATA');
  const next = then(streams.counts('LENGTH', MAX_BYTES), (length) => read(data, length));
  if (!isDictionary) return next;
  const entries: Value[] = [];
  while (entries.length < dictionarySize) entries.push(next());
  return then(streams.counts('DATA', dictionarySize), (index) => entries[index] as Value);
}
