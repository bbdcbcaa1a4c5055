import { toJson } from '../../event/json.js';
import type { Schema } from '../../event/schema.js';
import type { RowSet, RowValues } from '../row-set.js';

export async function* writeJsonLines({ schema, batches }: RowSet): AsyncIterable<string> {
  const encode = objectEncoder(schema);
  for await (const batch of batches) yield batch.map((cells) => `${encode(cells)}\n`).join('');
}

export async function* writeJsonArray({ schema, batches }: RowSet): AsyncIterable<string> {
  const encode = objectEncoder(schema);
  let count = 0;
  yield '[';
  for await (const batch of batches) {
    yield batch.map((cells) => `${count++ ? ',' : ''}\n${encode(cells)}`).join('');
  }
  yield '\n]\n';
}

function objectEncoder({ columns }: Schema): (cells: RowValues) => string {
  const labels = columns.map(({ name }) => `${JSON.stringify(name)}:`);
  return (cells) => {
    const members = labels.map((label, index) => label + toJson(cells[index] ?? null));
    // A json column keeps its own layout, and a line break in JSON can only be white space.
    return `{${members.join(',')}}`.replace(/[\r\n]/g, ' ');
  };
}
