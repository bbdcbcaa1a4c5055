import type { Temporal } from '../../event/temporal.js';
import { openParquet } from '../../files/parquet/reader.js';
import type { Store } from '../../files/store.js';
import { placeOf } from './columns.js';
import { isDataFile, partitionsOf } from './layout.js';
import type { LakeTable } from './table.js';
import { withTruncate } from './table.js';

/** Finds in a prefix's files the truncates that an earlier release wrote without noting them in its table. */
export async function withTruncatesInFiles(store: Store, table: LakeTable): Promise<LakeTable> {
  let known: LakeTable = { ...table, truncates: [] };
  for await (const { key, size } of store.list(partitionsOf(table.prefix))) {
    if (!isDataFile(table.prefix, key)) continue;
    const reader = await openParquet(store, key, size);
    const { schema } = reader;
    const opAt = placeOf(schema, '_op');
    for await (const rows of reader.batches()) {
      for (const row of rows.filter((each) => each[opAt] === 'truncate')) {
        const position = row[placeOf(schema, '_position')] as string;
        const source = row[placeOf(schema, '_source_table')] as string;
        const time = row[placeOf(schema, '_event_time')] as Temporal | null;
        const isLatest = !known.truncates?.some(
          (each) => each.source === source && each.position >= position,
        );
        if (isLatest) known = withTruncate(known, source, { position, seconds: time?.seconds ?? 0 });
      }
    }
  }
  return known;
}
