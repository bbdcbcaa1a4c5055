import avro from 'avsc';

export const MAGIC = Buffer.from('Obj\x01', 'latin1');

const sync = { name: 'sync', type: { type: 'fixed', name: 'Sync', size: 16 } };

export interface Header {
  readonly magic: Buffer;
  readonly meta: Record<string, Buffer>;
  readonly sync: Buffer;
}

export interface Block {
  readonly count: number;
  readonly data: Buffer;
  readonly sync: Buffer;
}

// The container, as the specification declares it. avsc's own decoder takes a cut file for a whole one.
export const headerType = avro.Type.forSchema({
  type: 'record',
  name: 'Header',
  fields: [
    { name: 'magic', type: { type: 'fixed', name: 'Magic', size: MAGIC.length } },
    { name: 'meta', type: { type: 'map', values: 'bytes' } },
    sync,
  ],
} as avro.Schema);

export const blockType = avro.Type.forSchema({
  type: 'record',
  name: 'Block',
  fields: [{ name: 'count', type: 'long' }, { name: 'data', type: 'bytes' }, sync],
} as avro.Schema);

const bigLong = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer(long: bigint) {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64LE(long);
    return bytes;
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
});

/** A codec whose longs are `bigint`, so that all 64 bits survive. */
export function exactType(schema: unknown, wrapUnions: boolean): avro.Type {
  const typeHook = (each: unknown) =>
    each === 'long' || (each as { type?: unknown } | null)?.type === 'long' ? bigLong : undefined;
  return avro.Type.forSchema(schema as avro.Schema, { wrapUnions, typeHook });
}

/** Avro has narrow rules for names. A field that had to be renamed keeps its own in this attribute. */
export const SOURCE_NAME = 'sourceName';

const LEGAL_NAME = /^[a-z_]\w*$/i;

/** Some writers, such as polars, leave a record's name empty, or put spaces in a field's. avsc refuses both. */
export function withLegalNames<T>(schema: T): T {
  let count = 0;
  const legal = (part: unknown): unknown => {
    if (Array.isArray(part)) return part.map(legal);
    if (typeof part !== 'object' || part === null) return part;
    const copy: Record<string, unknown> = { ...part };
    for (const inner of ['type', 'items', 'values']) if (inner in copy) copy[inner] = legal(copy[inner]);
    if (copy.name === '') copy.name = `Unnamed${++count}`;
    if (!Array.isArray(copy.fields)) return copy;
    copy.fields = copy.fields.map(({ name, type, [SOURCE_NAME]: source = name }) => ({
      name: LEGAL_NAME.test(name) && name !== '__proto__' ? name : `_renamed${++count}`,
      type: legal(type),
      [SOURCE_NAME]: source,
    }));
    return copy;
  };
  return legal(schema) as T;
}
