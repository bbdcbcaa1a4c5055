// Picks an update apart by column number.
import { join } from 'node:path';
import { IS_PRESENT, META, readEvents } from 'tailrace';

for await (const x of readEvents(join(import.meta.dirname, 'update.jsonl'))) {
  const updated = (column: number) => (IS_PRESENT(x, 'before', column) ? x.data[column] : 'NOT_UPDATED');

  console.log(META(x, 'TableName'));
  console.log(x.data[2], x.data[0]);
  console.log(updated(0), updated(1));
}
