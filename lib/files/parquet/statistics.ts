import { parquetMetadataAsync } from 'hyparquet';
import { groupBy } from '../../event/collections.js';
import type { Value } from '../../event/value.js';
import type { Ranges } from '../store.js';

/** Enough for the footer of most files. A longer one takes a second read. */
const FOOTER_BYTES = 8192;

/** What a file's footer shows of one row group. */
export interface GroupStatistics {
  /** False only if the column surely holds nothing but nulls. */
  hasValues(column: string): boolean;
  /** False only if the column surely lacks this value. Only text and whole numbers are judged. */
  mayHold(column: string, value: Value): boolean;
}

export async function readStatistics(file: Ranges): Promise<GroupStatistics[]> {
  const { row_groups } = await parquetMetadataAsync(file, { initialFetchSize: FOOTER_BYTES });
  return row_groups.map(({ columns, num_rows }) => {
    const leaves = groupBy(
      columns.flatMap(({ meta_data: leaf }) => leaf ?? []),
      (leaf) => leaf.path_in_schema[0],
    );
    const leavesOf = (column: string) => leaves.get(column) ?? [];
    const hasValues = (column: string) =>
      leavesOf(column).some(
        (leaf) => leaf.path_in_schema.length > 1 || leaf.statistics?.null_count !== num_rows,
      );
    return {
      hasValues,
      mayHold(column, value) {
        const { min_value: least, max_value: greatest } = leavesOf(column)[0]?.statistics ?? {};
        return hasValues(column) && !(order(value, least) < 0 || order(value, greatest) > 0);
      },
    };
  });
}

/** Zero where the two cannot be compared. */
function order(value: Value, bound: unknown): number {
  if (typeof value === 'string' && typeof bound === 'string') {
    // A long bound is cut short, perhaps inside a character, and decoding drops a byte order mark.
    const isSound = !bound.includes('\ufffd') && !/^[\ue000-\uffff]/.test(value) && !value.startsWith(bound);
    return isSound ? Buffer.compare(Buffer.from(value), Buffer.from(bound)) : 0;
  }
  const isWhole = (each: unknown): each is number | bigint =>
    typeof each === 'bigint' || Number.isSafeInteger(each);
  return isWhole(value) && isWhole(bound) ? Number(value > bound) - Number(value < bound) : 0;
}
