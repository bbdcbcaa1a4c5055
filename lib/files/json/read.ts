import { BadRecord, locate } from '../../event/errors.js';
import { parseJson } from '../../event/json.js';
import { field, type Struct } from '../../event/value.js';
import { type InferenceOptions, TypeGuess, withTypes } from '../infer.js';
import { mapBatches, type RowSet, rowFitter } from '../row-set.js';
import { MAX_RECORD_LENGTH, recordTooLong, type TextSource } from '../text.js';
import { JsonSplitter, type Piece } from './splitter.js';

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
  const toCells = ({ line, fields }: JsonObject) => {
    const values = columns.map(({ name }) => field(fields, name));
    return fit(values, () => `line ${line}`);
  };
  const batches = mapBatches(readObjects(open()), (objects) => objects.map(toCells));
  return { schema: { columns }, rowCount, batches };
}

/** The objects of a JSON array, of JSON Lines, or of any run of objects, without holding the file. */
export async function* readObjects(texts: AsyncIterable<string>): AsyncIterable<JsonObject[]> {
  const splitter = new JsonSplitter(false);
  for await (const text of texts) {
    const objects = splitter.push(text).map(objectOf);
    const { unfinished } = splitter;
    if (unfinished && unfinished.text.length > MAX_RECORD_LENGTH) throw recordTooLong(unfinished.line);
    yield objects;
  }
  const line = splitter.unfinished?.line ?? splitter.lineInOpenArray;
  if (line === undefined) return;
  const what = splitter.unfinished ? 'object' : 'array';
  throw new BadRecord(`line ${line}: the JSON ${what} is never closed`, 'the file may have been cut short');
}

type JsonObject = ReturnType<typeof objectOf>;

function objectOf({ text, line }: Piece) {
  if (text[0] === '{') return { line, fields: locate(`line ${line}`, () => parseJson(text) as Struct) };
  const remedy = 'the file must be an array of objects, or one object a line';
  throw new BadRecord(`line ${line}: expected a JSON object`, remedy);
}
