import { toJson } from '../../event/json.js';
import type { Schema } from '../../event/schema.js';
import type { RowSet, RowValues } from '../row-set.js';

export async function* writeJsonLines({ schema, batches }: RowSet): AsyncIterable<string> {
  const spell = objectSpeller(schema);
  for await (const batch of batches) yield batch.map((cells) => `${spell(cells)}\n`).join('');
}

export async function* writeJsonArray({ schema, batches }: RowSet): AsyncIterable<string> {
  const spell = objectSpeller(schema);
  let count = 0;
  yield '[';
  for await (const batch of batches) {
    yield batch.map((cells) => `${count++ ? ',' : ''}\n${spell(cells)}`).join('');
  }
  yield '\n]\n';
}

function objectSpeller({ columns }: Schema): (cells: RowValues) => string {
  const labels = columns.map(({ name }) => `${JSON.stringify(name)}:`);
  // A json column keeps its own layout, and a line break in JSON can only be white space.
  return (cells) =>
    `{${labels.map((label, index) => label + toJson(cells[index] ?? null)).join(',')}}`.replace(
      /[\r\n]/g,
      ' ',
    );
}
