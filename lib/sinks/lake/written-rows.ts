import { Outage } from '../../event/errors.js';
import { type Mark, withoutImprint } from '../../event/order.js';
import type { Temporal } from '../../event/temporal.js';
import type { Operation } from '../../event/wa-event.js';
import { openParquet, readParquet } from '../../files/parquet/reader.js';
import type { Store, StoredObject } from '../../files/store.js';
import type { RowRole } from './columns.js';
import { inEra, restartsIn } from './eras.js';
import { isDataFile, partitionsOf } from './layout.js';
import { rowDigest } from './row-digest.js';
import { keyFields, type LakeTable } from './table.js';

/** What a file says of one change, short of its values. */
export interface WrittenRow extends Mark {
  readonly id: string;
  readonly key: string;
  readonly op: Operation;
  readonly role: RowRole | null;
  readonly isPartial: boolean;
  /** It is a delete that holds no other value. */
  readonly isKeyAlone: boolean;
}

const OWN = [
  '_source_table',
  '_op',
  '_position',
  '_event_time',
  '_row_role',
  '_unchanged',
  'tailrace_owner',
  '_event_id',
  'tailrace_values',
];
const WHOLE_READ_BYTES = 1 << 20;

export async function dataFilesOf(store: Store, prefix: string): Promise<StoredObject[]> {
  const files: StoredObject[] = [];
  for await (const file of store.list(partitionsOf(prefix)))
    if (isDataFile(prefix, file.key)) files.push(file);
  return files;
}

/** One source's rows in a file. Throws if compaction has taken the file. */
export async function* writtenRows(
  store: Store,
  table: LakeTable,
  source: string,
  { key, size }: StoredObject,
): AsyncGenerator<WrittenRow[]> {
  const bytes = size <= WHOLE_READ_BYTES ? await store.get(key) : undefined;
  if (!bytes && size <= WHOLE_READ_BYTES)
    throw new Outage(`${key} was compacted while it was needed`, 'the batch can be tried again');
  const reader = await (bytes ? readParquet(bytes, key) : openParquet(store, key, size));
  const wanted = [...OWN, ...(keyFields(table) ?? [])];
  const places = wanted.map((name) => reader.schema.columns.findIndex((column) => column.name === name));
  const keyPlaces = places.slice(OWN.length);
  const restarts = restartsIn(table, source);
  for await (const rows of reader.batches(wanted)) {
    yield rows.flatMap((row) => {
      const [own, op, position, time, role, unchanged, owner, id, values] = places.map(
        (place) => row[place] ?? null,
      );
      if (own !== source) return [];
      const seconds = (time as Temporal | null)?.seconds ?? 0;
      const written = {
        key: rowDigest(row, keyPlaces, owner as string | null),
        id,
        op,
        position: withoutImprint(position as string),
        seconds,
        role,
        isPartial: unchanged !== null,
        isKeyAlone: op === 'delete' && values === keyPlaces.length,
      };
      return inEra(written as WrittenRow, restarts);
    });
  }
}
