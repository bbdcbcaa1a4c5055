import { BadRecord, locate } from '../../event/errors.js';
import { field } from '../../event/value.js';
import { type InferenceOptions, TypeGuess, withTypes } from '../infer.js';
import { mapBatches, type RowSet, rowFitter } from '../row-set.js';
import type { TextSource } from '../text.js';
import { type JsonObject, readObjects } from './objects.js';

const MAX_COLUMNS = 10_000;

/** Reads the file twice, so that a field or a type that only the last object has is in the schema. */
export async function readJson(open: TextSource, options: InferenceOptions = {}): Promise<RowSet> {
  const guess = new TypeGuess();
  let rowCount = 0;
  for await (const objects of readObjects(open())) {
    for (const { line, fields } of objects) locate(`line ${line}`, () => guess.seeFields(fields));
    if (guess.fieldCount > MAX_COLUMNS) {
      throw new BadRecord(
        `the objects have more than ${MAX_COLUMNS} different fields`,
        'nest them under one',
      );
    }
    rowCount += objects.length;
    options.onScan?.(rowCount);
  }
  const columns = withTypes(guess.fields, options.types);
  const fit = rowFitter(columns, { binaryText: 'base64' });
  const toCells = ({ line, fields }: JsonObject) =>
    fit(
      columns.map(({ name }) => field(fields, name)),
      () => `line ${line}`,
    );
  const batches = mapBatches(readObjects(open()), (objects) => objects.map(toCells));
  return { schema: { columns }, rowCount, batches };
}
