import { randomUUID } from 'node:crypto';
import type { Decimal } from '../../../event/decimal.js';
import { SetupError } from '../../../event/errors.js';
import { parseJson, toJson } from '../../../event/json.js';
import type { Value } from '../../../event/value.js';
import { changedByOthers } from './manifests.js';
import type { Field, Shape } from './shape.js';

/** Other writers' ids are too long for a double. */
type SnapshotId = number | Decimal;

export interface Snapshot {
  readonly 'snapshot-id': SnapshotId;
  readonly 'parent-snapshot-id'?: SnapshotId;
  readonly 'sequence-number': number;
  readonly 'timestamp-ms': number;
  readonly 'manifest-list': string;
  readonly 'schema-id': number;
  readonly summary: Readonly<Record<string, string>>;
}

interface TableSchema {
  readonly type: 'struct';
  readonly 'schema-id': number;
  readonly fields: readonly Field[];
}

/** The parts of a table's metadata file that the merger reads. It keeps any others as they are. */
export interface Metadata {
  readonly 'format-version': number;
  readonly 'table-uuid': string;
  readonly location: string;
  readonly 'last-sequence-number': number;
  readonly 'last-updated-ms': number;
  readonly 'last-column-id': number;
  readonly 'current-schema-id': number;
  readonly schemas: readonly TableSchema[];
  readonly 'default-spec-id': number;
  readonly properties: Readonly<Record<string, string>>;
  readonly 'current-snapshot-id': SnapshotId;
  readonly refs: Readonly<Record<string, { readonly 'snapshot-id': SnapshotId; readonly type: string }>>;
  readonly snapshots: readonly Snapshot[];
  readonly 'snapshot-log': readonly Pick<Snapshot, 'snapshot-id' | 'timestamp-ms'>[];
  readonly 'metadata-log': readonly { readonly 'timestamp-ms': number; readonly 'metadata-file': string }[];
  /** What engines have worked out about a snapshot. */
  readonly statistics?: readonly { readonly 'snapshot-id': SnapshotId; readonly 'statistics-path': string }[];
}

/** How long a snapshot can be read after the next has replaced it. */
export const SNAPSHOT_MS = 3_600_000;
const MAX_SNAPSHOTS = 120;

const EMPTY = { snapshots: [], 'snapshot-log': [], 'metadata-log': [], refs: {}, 'current-snapshot-id': -1 };

export function parseMetadata(bytes: Uint8Array, name: string): Metadata {
  try {
    return { ...EMPTY, properties: {}, ...(parseJson(Buffer.from(bytes).toString()) as object) } as never;
  } catch (cause) {
    throw new SetupError(`${name} is damaged`, 'restore it, or drop the table, which is then built again', {
      cause,
    });
  }
}

export const metadataText = (metadata: Metadata) => toJson(metadata as unknown as Value);

/** A table with no snapshot. In the place of an earlier one, it keeps its identity and its properties. */
export function emptyMetadata(location: string, earlier?: Metadata): Metadata {
  const unpartitioned = {
    'default-spec-id': 0,
    'partition-specs': [{ 'spec-id': 0, fields: [] }],
    'last-partition-id': 999,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
  };
  return {
    'format-version': 2,
    'table-uuid': earlier?.['table-uuid'] ?? randomUUID(),
    location,
    'last-sequence-number': earlier?.['last-sequence-number'] ?? 0,
    'last-updated-ms': earlier?.['last-updated-ms'] ?? 0,
    'last-column-id': 0,
    'current-schema-id': earlier?.['current-schema-id'] ?? -1,
    schemas: [],
    ...unpartitioned,
    properties: { ...earlier?.properties, 'write.format.default': 'PARQUET' },
    ...EMPTY,
  };
}

const isSame = (a: { 'snapshot-id': SnapshotId }, id: SnapshotId) => String(a['snapshot-id']) === String(id);

export function currentSnapshot(metadata: Metadata): Snapshot | undefined {
  return metadata.snapshots.find((each) => isSame(each, metadata['current-snapshot-id']));
}

export function currentSchema(metadata: Metadata): TableSchema | undefined {
  return metadata.schemas.find((each) => each['schema-id'] === metadata['current-schema-id']);
}

/** Adds the prefix's new columns. Throws if the table is no longer as the merger made it. */
export function withSchemaOf(shape: Shape, metadata: Metadata): Metadata {
  if (metadata['format-version'] !== 2 || metadata['default-spec-id'] !== 0)
    throw changedByOthers("changed the table's format version or partitioning");
  const fields = shape.data.columns.map(({ field }) => field);
  const known = currentSchema(metadata)?.fields ?? [];
  const names = new Map(fields.map(({ id, name }) => [id, name]));
  if (known.some(({ id, name }) => names.get(id) !== name))
    throw changedByOthers("changed the table's columns");
  if (known.length === fields.length) return metadata;
  const id =
    Math.max(metadata['current-schema-id'], ...metadata.schemas.map((each) => each['schema-id'])) + 1;
  return {
    ...metadata,
    'last-column-id': Math.max(shape.lastColumnId, metadata['last-column-id']),
    'current-schema-id': id,
    schemas: [...metadata.schemas, { type: 'struct', 'schema-id': id, fields }],
  };
}

export function withSnapshot(metadata: Metadata, snapshot: Snapshot): Metadata {
  const { 'snapshot-id': id, 'timestamp-ms': time } = snapshot;
  const parent = currentSnapshot(metadata);
  return {
    ...metadata,
    'last-sequence-number': snapshot['sequence-number'],
    'current-snapshot-id': id,
    refs: { ...metadata.refs, main: { ...metadata.refs.main, 'snapshot-id': id, type: 'branch' } },
    snapshots: [
      ...metadata.snapshots,
      { ...snapshot, ...(parent && { 'parent-snapshot-id': parent['snapshot-id'] }) },
    ],
    'snapshot-log': [...metadata['snapshot-log'], { 'snapshot-id': id, 'timestamp-ms': time }],
  };
}

/** Drops the snapshots that have long been replaced, unless they are tagged, and all but the current from `since` on. */
export function withoutOldSnapshots(metadata: Metadata, since = Number.POSITIVE_INFINITY): Metadata {
  const inOrder = metadata.snapshots.toSorted((a, b) => a['sequence-number'] - b['sequence-number']);
  const earlier = inOrder.filter((snapshot) => snapshot['timestamp-ms'] < since);
  const refs = Object.entries(metadata.refs).filter(
    ([name, ref]) => name === 'main' || earlier.some((snapshot) => isSame(snapshot, ref['snapshot-id'])),
  );
  const isRecent = (at: number) =>
    at < earlier.length &&
    at >= inOrder.length - MAX_SNAPSHOTS &&
    (inOrder[at + 1]?.['timestamp-ms'] ?? 0) > Date.now() - SNAPSHOT_MS;
  const snapshots = inOrder.filter(
    (snapshot, at) => isRecent(at) || refs.some(([, ref]) => isSame(snapshot, ref['snapshot-id'])),
  );
  const kept = new Set(snapshots.map((each) => String(each['snapshot-id'])));
  const isKept = (each: { 'snapshot-id': SnapshotId }) => kept.has(String(each['snapshot-id']));
  const log = metadata['snapshot-log'];
  const schemaIds = new Set([metadata['current-schema-id'], ...snapshots.map((each) => each['schema-id'])]);
  return {
    ...metadata,
    refs: Object.fromEntries(refs),
    snapshots,
    // A gap would have a time read as the wrong snapshot.
    'snapshot-log': log.slice(log.findLastIndex((each) => !isKept(each)) + 1),
    schemas: metadata.schemas.filter((each) => schemaIds.has(each['schema-id'])),
    statistics: metadata.statistics?.filter(isKept) ?? [],
  };
}
