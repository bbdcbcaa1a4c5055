import { sum } from '../../event/collections.js';
import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import type { Type } from '../../event/schema.js';
import { SECONDS_PER_DAY, type Temporal } from '../../event/temporal.js';
import { field, type Struct, type Value } from '../../event/value.js';
import { textRank } from '../bounds.js';
import {
  KIND_ATTRIBUTE,
  type OrcKind,
  type OrcType,
  PRECISION_ATTRIBUTE,
  type Statistics,
  type StreamKind,
  TIMESTAMP_BASE,
} from './messages.js';
import { BooleanWriter, RawWriter, RunWriter, type StreamWriter } from './run-writers.js';
import { type Bound, boundsAs, doubleSummary, type Summary, Tally, textSummary } from './statistics.js';
import { APACHE_LEAST_FRACTION } from './times.js';

const MAX_DECIMAL_PRECISION = 38;

/** How the values of one type are stored. `add` sees no nulls. */
interface Encoding {
  readonly kind: OrcKind;
  readonly details?: Partial<OrcType>;
  readonly children?: readonly ColumnWriter[];
  readonly streams: Partial<Record<StreamKind, StreamWriter>>;
  readonly summary?: Summary;
  add(value: never, tally: Tally): void;
}

/** Gathers a column's streams and statistics. A list or a struct has a further column for each of its parts. */
export class ColumnWriter {
  readonly encoding: Encoding;
  readonly #present = new BooleanWriter();
  readonly #file = new Tally();
  #stripe = new Tally();

  constructor(type: Type) {
    this.encoding = encodingOf(type);
  }

  add(value: Value): void {
    this.#present.add(value !== null);
    if (value === null) this.#stripe.hasNull = true;
    else {
      this.#stripe.count++;
      this.encoding.add(value as never, this.#stripe);
    }
  }

  get size(): number {
    return this.#present.size + sum(Object.values(this.encoding.streams), (stream) => stream.size);
  }

  /** This column and those under it, in the order of their ids. */
  flatten(): ColumnWriter[] {
    return [this, ...(this.encoding.children ?? []).flatMap((child) => child.flatten())];
  }

  endStripe(): { streams: [StreamKind, Uint8Array][]; statistics: Statistics } {
    const tally = this.#stripe;
    this.#file.absorb(tally, rankOf);
    this.#stripe = new Tally();
    const streams = Object.entries({ PRESENT: this.#present, ...this.encoding.streams })
      .map(([kind, stream]): [StreamKind, Uint8Array] => [kind as StreamKind, stream.take()])
      .filter(([kind]) => kind !== 'PRESENT' || tally.hasNull);
    return { streams, statistics: this.#describe(tally) };
  }

  get disputed(): number {
    return this.#file.disputed;
  }

  get fileStatistics(): Statistics {
    return this.#describe(this.#file);
  }

  #describe(tally: Tally): Statistics {
    return { numberOfValues: tally.count, hasNull: tally.hasNull, ...this.encoding.summary?.(tally) };
  }
}

const rankOf = (bound: Bound) =>
  typeof bound === 'string' ? textRank(bound, Buffer.byteLength(bound)) : bound;

function encodingOf(type: Type): Encoding {
  switch (type.kind) {
    case 'boolean':
      return booleans();
    case 'int':
      return integers('INT', 'integers', (value: number) => value);
    case 'long':
      return integers('LONG', 'integers', (value: bigint) => value);
    case 'date':
      return integers('DATE', 'dates', (value: Temporal) => value.seconds / SECONDS_PER_DAY);
    case 'float':
    case 'double':
      return floats(type.kind);
    case 'decimal':
      return type.precision && type.precision <= MAX_DECIMAL_PRECISION
        ? decimals(type.precision, type.scale ?? 0)
        : texts(type);
    case 'datetime':
    case 'timestamp':
      return timestamps(type);
    case 'binary':
      return binaries();
    case 'list':
      return lists(new ColumnWriter(type.of));
    case 'struct':
      return structs(type);
    default:
      return texts(type);
  }
}

/** What ORC's own type does not say, so that Tailrace reads the same type back. */
function attributesOf(type: Type): Partial<OrcType> {
  const kind = { key: KIND_ATTRIBUTE, value: type.kind };
  const digits = type.kind !== 'decimal' && 'precision' in type ? type.precision : undefined;
  return {
    attributes: digits === undefined ? [kind] : [kind, { key: PRECISION_ATTRIBUTE, value: `${digits}` }],
  };
}

function booleans(): Encoding {
  const DATA = new BooleanWriter();
  return {
    kind: 'BOOLEAN',
    streams: { DATA },
    summary: ({ sum }) => ({ booleans: { count: [sum] } }),
    add(value: boolean, tally) {
      DATA.add(value);
      tally.sum += Number(value);
    },
  };
}

function integers<T>(kind: OrcKind, member: string, toInteger: (value: T) => number | bigint): Encoding {
  const DATA = new RunWriter('signed');
  return {
    kind,
    streams: { DATA },
    summary: boundsAs(member),
    add(value: T, tally) {
      const integer = toInteger(value);
      DATA.add(integer);
      tally.see(integer);
    },
  };
}

function floats(kind: 'float' | 'double'): Encoding {
  const DATA = new RawWriter();
  return {
    kind: kind === 'float' ? 'FLOAT' : 'DOUBLE',
    streams: { DATA },
    summary: doubleSummary,
    add(value: number, tally) {
      if (kind === 'float') DATA.appendFloat32(value);
      else DATA.appendFloat64(value);
      tally.see(value);
      tally.sum += value;
    },
  };
}

function decimals(precision: number, scale: number): Encoding {
  const [DATA, SECONDARY] = [new RawWriter(), new RunWriter('signed')];
  return {
    kind: 'DECIMAL',
    details: { precision, scale },
    streams: { DATA, SECONDARY },
    summary: boundsAs('decimals', (digits: bigint) => Decimal.fromUnscaled(digits, scale).text),
    add(value: Decimal, tally) {
      const digits = value.unscaled(scale);
      DATA.appendSigned(digits);
      SECONDARY.add(scale);
      tally.see(digits);
    },
  };
}

function timestamps(type: Type): Encoding {
  const [DATA, SECONDARY] = [new RunWriter('signed'), new RunWriter('unsigned')];
  return {
    // An instant is stored as a clock in UTC, since Hive tables in Trino and Athena refuse TIMESTAMP_INSTANT.
    kind: 'TIMESTAMP',
    details: attributesOf(type),
    streams: { DATA, SECONDARY },
    summary: boundsAs('timestamps'),
    add({ seconds, nanos }: Temporal, tally) {
      // ORC rounds seconds toward 1970, so it cannot tell the second before from the second after.
      const roundsUp = seconds < 0 && nanos > 0;
      if (roundsUp && nanos < APACHE_LEAST_FRACTION) tally.disputed++;
      if (roundsUp && seconds === -1) {
        throw new BadRecord('ORC cannot hold a time within the last second of 1969', 'use a string column');
      }
      DATA.add(seconds + Number(roundsUp) - TIMESTAMP_BASE);
      SECONDARY.add(withoutZeros(nanos));
      tally.see(seconds * 1000 + Math.floor(nanos / 1e6));
    },
  };
}

/** The lowest three bits are one less than the number of zeros that were dropped. */
function withoutZeros(nanos: number): number {
  if (nanos === 0 || nanos % 100 !== 0) return 8 * nanos;
  let [digits, code] = [nanos / 100, 1];
  for (; digits % 10 === 0; code++) digits /= 10;
  return 8 * digits + code;
}

/** Text, and every type that ORC lacks. */
function texts(type: Type): Encoding {
  const [DATA, LENGTH] = [new RawWriter(), new RunWriter('unsigned')];
  return {
    kind: 'STRING',
    details: type.kind === 'string' ? {} : attributesOf(type),
    streams: { DATA, LENGTH },
    summary: textSummary,
    add(value: Exclude<Value, null>, tally) {
      const text = toText(value);
      const length = DATA.appendText(text);
      LENGTH.add(length);
      tally.see(text, textRank(text, length));
      tally.sum += length;
    },
  };
}

function binaries(): Encoding {
  const [DATA, LENGTH] = [new RawWriter(), new RunWriter('unsigned')];
  return {
    kind: 'BINARY',
    streams: { DATA, LENGTH },
    summary: ({ sum }) => ({ binaries: { sum } }),
    add(value: Uint8Array, tally) {
      DATA.appendBytes(value);
      LENGTH.add(value.length);
      tally.sum += value.length;
    },
  };
}

function lists(items: ColumnWriter): Encoding {
  const LENGTH = new RunWriter('unsigned');
  return {
    kind: 'LIST',
    children: [items],
    streams: { LENGTH },
    add(list: readonly Value[]) {
      LENGTH.add(list.length);
      for (const item of list) items.add(item);
    },
  };
}

function structs({ fields }: Extract<Type, { kind: 'struct' }>): Encoding {
  const members = fields.map(({ name, type }) => ({ name, column: new ColumnWriter(type) }));
  return {
    kind: 'STRUCT',
    details: { fieldNames: fields.map(({ name }) => name) },
    children: members.map(({ column }) => column),
    streams: {},
    add(struct: Struct) {
      for (const { name, column } of members) column.add(field(struct, name) ?? null);
    },
  };
}
