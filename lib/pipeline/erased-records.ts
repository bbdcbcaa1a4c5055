import { ERASED_ROW } from '../decode/canal.js';
import { type Decoded, Marker } from '../decode/decoded.js';
import type { KinesisRecord } from '../decode/kinesis.js';
import { isAggregate, packAggregate, unpackAggregate } from '../decode/kpl.js';
import { arrivalOf, decodeForMappings, type StreamRecord } from '../decode/record.js';
import { distinct } from '../event/collections.js';
import { BadRecord, orError, SetupError, unlessBad } from '../event/errors.js';
import { parseJson, toJson, toText } from '../event/json.js';
import { isList, isStruct, type Struct, type Value } from '../event/value.js';
import { WAEvent } from '../event/wa-event.js';
import { namesIn, withoutPath } from '../mapping/erased-changes.js';
import { type Erasure, type Erasures, secondsOf } from '../mapping/erasures.js';
import { fold } from '../mapping/names.js';

/** Where the formats keep a row, and where DynamoDB keeps an item. */
const ROWS = new Set(['data', 'old', 'before', 'after', 'before-image', 'beforeImage', 'image']);
const ITEMS = new Set(['NewImage', 'OldImage']);

/**
 * Takes what has been erased out of a raw record. An erased row among others leaves a marker in its
 * place, since their places in the record are part of their positions and ids.
 */
export class RecordEraser {
  /** The erasures that took a row of the record, each with the time of that change. */
  readonly taken = new Map<Erasure, number>();
  /** Some part of the record cannot be read well enough to tell, and stays as it is. */
  isInDoubt = false;
  /** The erased keys' own values, which the producer may have made a partition key of. */
  readonly #keyTexts = new Set<string>();

  constructor(
    readonly record: StreamRecord,
    readonly erasures: Erasures,
  ) {}

  /** The same record if it holds nothing erased, and undefined if it holds nothing else. */
  surviving(): StreamRecord | undefined {
    const { record } = this;
    const { kinesis } = (record ?? {}) as Partial<KinesisRecord>;
    if (typeof kinesis?.data !== 'string') {
      const left = this.#message(record as Value, (each) => decode(each as StreamRecord));
      return (left === record ? record : (left ?? undefined)) as StreamRecord | undefined;
    }

    const data = Buffer.from(kinesis.data, 'base64');
    const parts = isAggregate(data) ? unlessBad(() => unpackAggregate(data)) : undefined;
    const left = parts ? this.#aggregate(parts) : this.#bytes(data, kinesis.partitionKey);
    if (!left || left === data) return record;
    const partitionKey = this.#withoutKeys(kinesis.partitionKey);
    const rest = { ...record, kinesis: { ...kinesis, data: left.toString('base64'), partitionKey } };
    return decode(rest).every((each) => each instanceof Marker) ? undefined : rest;
  }

  #aggregate(parts: ReturnType<typeof unpackAggregate>): Buffer | undefined {
    const left = parts.map(({ data, partitionKey }) => {
      const own = this.#bytes(data, partitionKey);
      return { data: own, partitionKey: own === data ? partitionKey : this.#withoutKeys(partitionKey) };
    });
    return left.some(({ data }, at) => data !== parts[at]?.data) ? packAggregate(left) : undefined;
  }

  #bytes(data: Buffer, partitionKey: string | undefined): Buffer {
    const record = this.record as KinesisRecord;
    const decodeBytes = (bytes: Buffer) =>
      decode({ ...record, kinesis: { ...record.kinesis, partitionKey, data: bytes.toString('base64') } });
    if (!decodeBytes(data).some((each) => this.#mayChange(each))) return data;
    const text = data.toString();
    const rewritten = unlessBad(() => {
      const message = parseJson(text.trim());
      const left = this.#message(message, (each) => decodeBytes(Buffer.from(toJson(each))));
      return left === message ? data : Buffer.from(toJson(left));
    });
    return rewritten ?? (this.#namesErasedRow(text) ? Buffer.from('null') : data);
  }

  #mayChange(decoded: Decoded): boolean {
    if (!(decoded instanceof WAEvent)) return decoded instanceof BadRecord;
    const own = this.erasures.of(decoded.table);
    return Boolean(own?.covering(decoded) || own?.clearedIn(decoded).length);
  }

  /** Null for one that is erased whole, which reads as a tombstone. */
  #message(message: Value, decodeOne: (message: Value) => Decoded[]): Value {
    const decoded = decodeOne(message);
    if (!decoded.some((each) => this.#mayChange(each))) return message;
    const inner = (each: Value) => this.#message(each, decodeOne);
    if (isList(message)) return unlessSame(message, message.map(inner));
    if (typeof message === 'string') {
      const opened = unlessBad(() => parseJson(message)) ?? null;
      const left = opened && inner(opened);
      return left === opened ? message : left && toJson(left);
    }
    if (decoded.length === 1 && decoded[0] instanceof BadRecord)
      return this.#namesErasedRow(unlessBad(() => toJson(message)) ?? '') ? null : message;

    const isErased = decoded.map((each) => this.#takes(each));
    if (isErased.every(Boolean)) return null;
    const rest = isErased.includes(true) ? withoutRows(message as Struct, isErased) : message;
    return this.#cleared(rest, decodeOne);
  }

  #takes(decoded: Decoded): boolean {
    if (decoded instanceof BadRecord) this.isInDoubt = true;
    if (!(decoded instanceof WAEvent)) return false;
    const erasure = this.erasures.of(decoded.table)?.covering(decoded);
    if (!erasure) return false;
    this.#note(erasure, secondsOf(decoded));
    for (const [name, value] of Object.entries(decoded.image))
      if (value !== null && erasure.columns.map(fold).includes(fold(name))) this.#keyTexts.add(toText(value));
    return true;
  }

  #note(erasure: Erasure, seconds: number): void {
    this.taken.set(erasure, Math.max(this.taken.get(erasure) ?? 0, seconds));
  }

  #cleared(message: Value, decodeOne: (message: Value) => Decoded[]): Value {
    const heldIn = (version: Value) =>
      decodeOne(version).flatMap((each) => (each instanceof WAEvent ? this.#stillHeld(each) : []));
    let left = message;
    // A flattened row is the message itself, or its payload.
    for (const kind of [undefined, 'flat'] as const) {
      const next = distinct(heldIn(left)).reduce((each, path) => withoutColumn(each, path, kind), left);
      if (next !== left && toJson(next) !== toJson(left)) left = next;
    }
    if (heldIn(left).length) this.isInDoubt = true;
    return left;
  }

  /** The paths that have been cleared, and at which the event still has a value. */
  #stillHeld(event: WAEvent): string[][] {
    const { image, beforeImage = {}, table, fields } = event;
    const paths = this.erasures.of(table)?.clearedIn(event).map(namesIn) ?? [];
    return paths.flatMap((path) => {
      const isRoot = (name: string) => fold(name) === fold(path[0] ?? '');
      const isHeld =
        [image, beforeImage].some((row) => withoutPath(row, path) !== row) ||
        [...(fields.unreadable?.keys() ?? [])].some(isRoot);
      if (!isHeld || table.key?.some(isRoot)) return [];
      const twins = fields.takenForOld?.filter(([, old]) => isRoot(old)) ?? [];
      return [path, ...twins.map(([name]) => path.with(0, name))];
    });
  }

  /** For text that cannot be decoded: whether it names an erased table, and an erased key and no other. */
  #namesErasedRow(text: string): boolean {
    const seconds = (arrivalOf(this.record)?.getTime() ?? 0) / 1000;
    const read = (column: string) => {
      const pattern = RegExp(
        `"${escaped(column)}"\\s*:\\s*(?:\\{\\s*"[SNB]"\\s*:\\s*)?("(?:[^"\\\\]|\\\\.)*"|[-\\d.]+(?=[\\s,}]))`,
        'gi',
      );
      const [value, other] = new Set(Array.from(text.matchAll(pattern), ([, found = '']) => found));
      return value && !other ? unlessBad(() => parseJson(value)) : undefined;
    };
    for (const table of this.erasures.byTable.keys()) {
      if (!RegExp(`(?<![\\w-])${escaped(table.split('.').at(-1) ?? '')}(?![\\w-])`, 'i').test(text)) continue;
      const erasure = this.erasures.named(table)?.coveringRow(read, seconds);
      if (!erasure) continue;
      this.#note(erasure, Math.floor(seconds));
      for (const column of erasure.columns) this.#keyTexts.add(toText(read(column) ?? ''));
      return true;
    }
    this.isInDoubt = true;
    return false;
  }

  /** Debezium's partition key also names the key's columns, so it keeps its shape. */
  #withoutKeys(partitionKey: string | undefined): string | undefined {
    const texts = [...this.#keyTexts].filter(Boolean);
    return texts.reduce(
      (key, text) => key?.replace(RegExp(`(?<![a-z\\d])${escaped(text)}(?![a-z\\d])`, 'gi'), '0'),
      partitionKey,
    );
  }
}

/** The entries, less what has been erased from their records. */
export function survivors<T extends { readonly record: StreamRecord }>(
  entries: readonly T[],
  erasures: Erasures,
): T[] {
  return entries.flatMap((entry) => {
    const record = new RecordEraser(entry.record, erasures).surviving();
    return record === undefined ? [] : { ...entry, record };
  });
}

function decode(record: StreamRecord): Decoded[] {
  const decoded = orError(SetupError, () => decodeForMappings(record));
  return decoded instanceof SetupError ? [new BadRecord(decoded)] : [decoded].flat();
}

const escaped = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

const unlessSame = (list: readonly Value[], mapped: Value[]) =>
  mapped.every((each, at) => each === list[at]) ? list : mapped;

/** Only Canal has several rows in one message. Its statement may quote any of them. */
function withoutRows(message: Struct, isErased: readonly boolean[]): Struct {
  return Object.fromEntries(
    Object.entries(message).map(([name, value]) => {
      if (name === 'sql') return [name, ''];
      if (name === 'payload' && isStruct(value)) return [name, withoutRows(value, isErased)];
      const isRows = (name === 'data' || name === 'old') && isList(value);
      return [name, isRows ? value.map((row, at) => (isErased[at] ? ERASED_ROW : row)) : value];
    }),
  );
}

/** A column of a row becomes null, since a missing one may mean that it is unchanged. */
function withoutColumn(value: Value, path: readonly string[], kind?: 'row' | 'flat'): Value {
  if (isList(value)) return value.map((each) => withoutColumn(each, path, kind));
  if (!isStruct(value)) return value;
  const edit = (name: string, member: Value): Value => {
    if (kind && fold(name) === fold(path[0] ?? '')) return withoutPath(member, path.slice(1));
    if (kind) return kind === 'flat' && name === 'payload' ? withoutColumn(member, path, 'row') : member;
    if (ITEMS.has(name)) return (withoutAttribute({ M: member }, path) as Struct).M ?? null;
    return withoutColumn(member, path, ROWS.has(name) ? 'row' : undefined);
  };
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, edit(name, member)]));
}

/** As `withoutPath`, for a value in DynamoDB's JSON. */
function withoutAttribute(attribute: Value, path: readonly string[]): Value {
  const [first, ...deeper] = path;
  if (first === undefined) return { NULL: true };
  const { M, L, S } = isStruct(attribute) ? attribute : ({} as Struct);
  if (isList(L)) return { L: L.map((each) => withoutAttribute(each, path)) };
  if (!isStruct(M)) return S ? { S: withoutPath(S, path) } : attribute;
  const members = Object.entries(M).map(([name, member]) => [
    name,
    fold(name) === fold(first) ? withoutAttribute(member, deeper) : member,
  ]);
  return { M: Object.fromEntries(members) };
}
