import { groupBy, sum } from '../../../event/collections.js';
import { SetupError } from '../../../event/errors.js';
import { asBuffer, type Struct } from '../../../event/value.js';
import { readAvro } from '../../../files/avro/read.js';
import { recordsWriter } from '../../../files/avro/write.js';
import type { FileBounds } from './sorted-file.js';

// The fields and their ids are those of the Iceberg specification, for format version 2.

export const DATA = 0;
export const POSITION_DELETES = 1;
const [EXISTING, ADDED, DELETED] = [0, 1, 2];

/** A data file or a delete file, as a manifest lists it. */
export interface ListedFile {
  readonly content: number;
  readonly path: string;
  readonly size: number;
  readonly rows: number;
  readonly bounds: FileBounds;
  /** Undefined until it has been committed. */
  readonly added?: { readonly snapshotId: bigint; readonly sequence: bigint; readonly fileSequence: bigint };
}

export interface Commit {
  readonly snapshotId: bigint;
  readonly sequence: bigint;
}

const required = (id: number, name: string, type: unknown) => ({ name, type, 'field-id': id });
const optional = (id: number, name: string, type: unknown) => ({
  ...required(id, name, ['null', type]),
  default: null,
});
const record = (name: string, ...fields: object[]) => ({ type: 'record', name, fields });
const list = (id: number, items: unknown) => ({ type: 'array', items, 'element-id': id });
const map = (id: number, values: string) => ({
  type: 'array',
  logicalType: 'map',
  items: record(`k${id}_v${id + 1}`, required(id, 'key', 'int'), required(id + 1, 'value', values)),
});

const DATA_FILE = record(
  'r2',
  required(134, 'content', 'int'),
  required(100, 'file_path', 'string'),
  required(101, 'file_format', 'string'),
  required(102, 'partition', record('r102')),
  required(103, 'record_count', 'long'),
  required(104, 'file_size_in_bytes', 'long'),
  optional(108, 'column_sizes', map(117, 'long')),
  optional(109, 'value_counts', map(119, 'long')),
  optional(110, 'null_value_counts', map(121, 'long')),
  optional(137, 'nan_value_counts', map(138, 'long')),
  optional(125, 'lower_bounds', map(126, 'bytes')),
  optional(128, 'upper_bounds', map(129, 'bytes')),
  optional(131, 'key_metadata', 'bytes'),
  optional(132, 'split_offsets', list(133, 'long')),
  optional(135, 'equality_ids', list(136, 'int')),
  optional(140, 'sort_order_id', 'int'),
);

const writeEntries = recordsWriter(
  record(
    'manifest_entry',
    required(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    optional(4, 'file_sequence_number', 'long'),
    required(2, 'data_file', DATA_FILE),
  ),
);

const FIELD_SUMMARY = record(
  'r508',
  required(509, 'contains_null', 'boolean'),
  optional(518, 'contains_nan', 'boolean'),
  optional(510, 'lower_bound', 'bytes'),
  optional(511, 'upper_bound', 'bytes'),
);

const writeManifests = recordsWriter(
  record(
    'manifest_file',
    required(500, 'manifest_path', 'string'),
    required(501, 'manifest_length', 'long'),
    required(502, 'partition_spec_id', 'int'),
    required(517, 'content', 'int'),
    required(515, 'sequence_number', 'long'),
    required(516, 'min_sequence_number', 'long'),
    required(503, 'added_snapshot_id', 'long'),
    required(504, 'added_files_count', 'int'),
    required(505, 'existing_files_count', 'int'),
    required(506, 'deleted_files_count', 'int'),
    required(512, 'added_rows_count', 'long'),
    required(513, 'existing_rows_count', 'long'),
    required(514, 'deleted_rows_count', 'long'),
    optional(507, 'partitions', list(508, FIELD_SUMMARY)),
  ),
);

export interface Listing {
  readonly live: readonly ListedFile[];
  /** Those of the last snapshot that this one drops. */
  readonly dropped: readonly ListedFile[];
}

/**
 * Writes a snapshot's manifests, one for its data files and one for its deletes, and gives the bytes of
 * their list. Every snapshot has new ones, so they never pile up. `save` gives a manifest's path.
 */
export async function manifestList(
  { live, dropped }: Listing,
  { snapshotId, sequence }: Commit,
  schema: { 'schema-id': number },
  save: (bytes: Uint8Array) => Promise<string>,
): Promise<Uint8Array> {
  const all = [
    ...live.map((file) => ({ file, status: file.added ? EXISTING : ADDED })),
    // Bounds are values of rows, which may have been erased.
    ...dropped.map((file) => ({
      file: { ...file, bounds: { lower: new Map(), upper: new Map() } },
      status: DELETED,
    })),
  ];
  const manifests = Array.from(
    groupBy(all, ({ file }) => file.content),
    async ([content, entries]) => {
      const records = entries.map(({ file, status }) => ({
        status,
        snapshot_id: status === EXISTING ? file.added?.snapshotId : snapshotId,
        sequence_number: file.added?.sequence ?? null,
        file_sequence_number: file.added?.fileSequence ?? null,
        data_file: dataFileOf(file),
      }));
      const bytes = writeEntries(records, {
        schema: JSON.stringify(schema),
        'schema-id': String(schema['schema-id']),
        'partition-spec': '[]',
        'partition-spec-id': '0',
        'format-version': '2',
        content: content === DATA ? 'data' : 'deletes',
      });
      const filesWith = (status: number) =>
        entries.flatMap((each) => (each.status === status ? each.file : []));
      const counts = Object.entries({ added: ADDED, existing: EXISTING, deleted: DELETED }).flatMap(
        ([name, status]) => [
          [`${name}_files_count`, filesWith(status).length],
          [`${name}_rows_count`, BigInt(sum(filesWith(status), ({ rows }) => rows))],
        ],
      );
      return {
        manifest_path: await save(bytes),
        manifest_length: BigInt(bytes.length),
        partition_spec_id: 0,
        content,
        sequence_number: sequence,
        min_sequence_number: filesWith(EXISTING).reduce(
          (least, { added }) => (added && added.sequence < least ? added.sequence : least),
          sequence,
        ),
        added_snapshot_id: snapshotId,
        ...Object.fromEntries(counts),
        partitions: [],
      };
    },
  );
  const notes = {
    'snapshot-id': String(snapshotId),
    'sequence-number': String(sequence),
    'format-version': '2',
  };
  return writeManifests(await Promise.all(manifests), notes);
}

function dataFileOf({ content, path, rows, size, bounds }: ListedFile) {
  const pairs = (ends: FileBounds['lower']) => Array.from(ends, ([key, value]) => ({ key, value }));
  return {
    content,
    file_path: path,
    file_format: 'PARQUET',
    partition: {},
    record_count: BigInt(rows),
    file_size_in_bytes: BigInt(size),
    lower_bounds: pairs(bounds.lower),
    upper_bounds: pairs(bounds.upper),
  };
}

export interface Manifest extends Commit {
  readonly path: string;
}

export async function readManifestList(bytes: Uint8Array): Promise<Manifest[]> {
  return (await recordsIn(bytes)).map((manifest) => ({
    path: manifest.manifest_path as string,
    snapshotId: manifest.added_snapshot_id as bigint,
    sequence: manifest.sequence_number as bigint,
  }));
}

/** The files that a manifest lists as live. */
export async function readManifest(bytes: Uint8Array, manifest: Manifest): Promise<ListedFile[]> {
  const endsOf = (pairs: unknown) =>
    new Map(
      ((pairs ?? []) as { key: number; value: Uint8Array }[]).map(({ key, value }) => [key, asBuffer(value)]),
    );
  return (await recordsIn(bytes)).flatMap((entry) => {
    const file = entry.data_file as Struct;
    if (entry.status === DELETED) return [];
    if ((file.content as number) > POSITION_DELETES || String(file.file_format).toUpperCase() !== 'PARQUET')
      throw changedByOthers('added equality deletes, or files that are not Parquet');
    return {
      content: file.content as number,
      path: file.file_path as string,
      size: Number(file.file_size_in_bytes),
      rows: Number(file.record_count),
      bounds: { lower: endsOf(file.lower_bounds), upper: endsOf(file.upper_bounds) },
      added: {
        snapshotId: (entry.snapshot_id ?? manifest.snapshotId) as bigint,
        sequence: (entry.sequence_number ?? manifest.sequence) as bigint,
        fileSequence: (entry.file_sequence_number ?? manifest.sequence) as bigint,
      },
    };
  });
}

export const changedByOthers = (what: string) =>
  new SetupError(`another writer has ${what}`, 'run tailrace merge --rebuild');

async function recordsIn(bytes: Uint8Array): Promise<Struct[]> {
  const { schema, batches } = await readAvro(async function* () {
    yield bytes;
  });
  const records: Struct[] = [];
  for await (const rows of batches)
    for (const row of rows)
      records.push(Object.fromEntries(schema.columns.map(({ name }, at) => [name, row[at] ?? null])));
  return records;
}
