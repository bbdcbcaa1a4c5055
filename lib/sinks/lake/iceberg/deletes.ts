import { RowGroups } from '../../../files/parquet/row-groups.js';
import { ParquetFile } from '../../../files/parquet/writer.js';
import type { Ranges } from '../../../files/store.js';
import type { ListedFile } from './manifests.js';
import type { FileBounds } from './sorted-file.js';

// Position deletes: each row of such a file names a data file, and the place of a row in it.

const [PATH_ID, PLACE_ID] = [2_147_483_546, 2_147_483_545];
const SCHEMA = {
  columns: [
    { name: 'file_path', type: { kind: 'string' } },
    { name: 'pos', type: { kind: 'long' } },
  ],
} as const;

/** 1 for each row of a data file that has been deleted. */
export type Dead = Uint8Array;

export function deleteFileOf(
  path: string,
  dead: Dead,
): { bytes: Uint8Array; rows: number; bounds: FileBounds } {
  const file = new ParquetFile(SCHEMA, { fieldIds: [PATH_ID, PLACE_ID], isRequired: true });
  let rows = 0;
  for (let place = dead.indexOf(1); place >= 0; place = dead.indexOf(1, place + 1), rows++)
    file.add([path, BigInt(place)]);
  // With the whole path for both bounds, an engine opens it for that data file alone.
  const ends = new Map([[PATH_ID, Buffer.from(path)]]);
  return { bytes: file.finish(), rows, bounds: { lower: ends, upper: ends } };
}

/** Marks the rows of the data file `path` that a delete file names. */
export async function markDeleted(deletes: Ranges, name: string, path: string, dead: Dead): Promise<void> {
  const file = await RowGroups.open(deletes, name);
  const columns = SCHEMA.columns.flatMap(({ name }) => file.columns.find((each) => each.name === name) ?? []);
  for await (const slab of file.read(columns)) {
    const [pathAt, placeAt] = await Promise.all(columns.map(slab.column));
    for (let row = 0; row < slab.length; row++) if (pathAt?.(row) === path) dead[Number(placeAt?.(row))] = 1;
  }
}

/** The one data file that a delete file is about, where its bounds show that. */
export function soleTargetOf({ bounds: { lower, upper } }: ListedFile): string | undefined {
  const [least, greatest] = [lower.get(PATH_ID), upper.get(PATH_ID)];
  return least && greatest?.equals(least) ? least.toString() : undefined;
}

/** For a delete file that may be about several data files. */
export function mayDeleteFrom(deletes: ListedFile, data: ListedFile): boolean {
  const path = Buffer.from(data.path);
  const [least = path, greatest = path] = [
    deletes.bounds.lower.get(PATH_ID),
    deletes.bounds.upper.get(PATH_ID),
  ];
  const isLater = deletes.added && data.added && deletes.added.sequence >= data.added.sequence;
  return Boolean(isLater) && least.compare(path) <= 0 && greatest.compare(path) >= 0;
}
