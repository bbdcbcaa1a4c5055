import { mapValues } from '../event/collections.js';
import { Decimal } from '../event/decimal.js';
import { Temporal, type TemporalKind } from '../event/temporal.js';
import { asBuffer, isList, Json, type Struct, type Value } from '../event/value.js';

const [NUMBER, BIGINT, DECIMAL, DOCUMENT, BINARY, TEMPORAL, LIST, STRUCT] = [0, 1, 2, 3, 4, 5, 6, 7] as const;
const KINDS: readonly TemporalKind[] = ['timestamp', 'datetime', 'date', 'time'];

/** A value that JSON cannot hold as it is becomes a list, which begins with what it was. */
type Tagged =
  | readonly [typeof NUMBER | typeof BIGINT | typeof DECIMAL | typeof DOCUMENT | typeof BINARY, string]
  | readonly [typeof TEMPORAL, kind: number, seconds: number, nanos: number]
  | readonly [typeof LIST, readonly Packed[]]
  | readonly [typeof STRUCT, Readonly<Record<string, Packed>>];

type Packed = null | boolean | string | number | Tagged;

/** Rows as bytes for a temporary file. Node reads and writes JSON twice as fast as V8's own format. */
export function packRows(rows: readonly (readonly Value[])[]): Buffer {
  return Buffer.from(JSON.stringify(rows.map((row) => row.map(packed))));
}

export function unpackRows(bytes: Buffer): Value[][] {
  const rows: unknown[][] = JSON.parse(bytes.toString());
  for (const row of rows) {
    for (let at = 0; at < row.length; at++) {
      if (typeof row[at] === 'object' && row[at] !== null) row[at] = unpacked(row[at] as Tagged);
    }
  }
  return rows as Value[][];
}

function packed(value: Value): Packed {
  if (typeof value === 'bigint') return [BIGINT, String(value)];
  if (typeof value === 'number') {
    if (Object.is(value, -0)) return [NUMBER, '-0'];
    return Number.isFinite(value) ? value : [NUMBER, String(value)];
  }
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Decimal) return [DECIMAL, value.text];
  if (value instanceof Temporal) return [TEMPORAL, KINDS.indexOf(value.kind), value.seconds, value.nanos];
  if (value instanceof Json) return [DOCUMENT, value.text];
  if (value instanceof Uint8Array) return [BINARY, asBuffer(value).toString('base64')];
  return isList(value) ? [LIST, value.map(packed)] : [STRUCT, mapValues(value, packed)];
}

function unpacked(stored: Packed): Value {
  if (typeof stored !== 'object' || stored === null) return stored;
  switch (stored[0]) {
    case DECIMAL:
      return new Decimal(stored[1]);
    case DOCUMENT:
      return new Json(stored[1]);
    case BIGINT:
      return BigInt(stored[1]);
    case NUMBER:
      return Number(stored[1]);
    case BINARY:
      return Buffer.from(stored[1], 'base64');
    case LIST:
      return stored[1].map(unpacked);
    case STRUCT:
      return mapValues(stored[1], unpacked) as Struct;
    case TEMPORAL:
      return new Temporal(KINDS[stored[1]] as TemporalKind, stored[2], stored[3]);
  }
}
