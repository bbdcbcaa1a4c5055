import { BadRecord, locate, located } from '../../event/errors.js';
import { parseJson } from '../../event/json.js';
import { writtenNames } from '../../event/key-order.js';
import { field, type Struct } from '../../event/value.js';
import { type InferenceOptions, isTemporal, rewriterOfDates, type TypeGuess } from '../infer.js';
import { MAX_COLUMNS, mapBatches, type RowSet, rowFitter } from '../row-set.js';
import { advised, MAX_RECORD_LENGTH, recordTooLong, type TextSource } from '../text.js';
import { JsonSplitter, type Piece } from './splitter.js';

/**
 * The first pass, so that a field or a type that only the last object has is in the schema. Its
 * result gives the rows, under the types that `guess` has come to by then.
 */
export async function scanJson(
  open: TextSource,
  options: InferenceOptions,
  guess: TypeGuess,
): Promise<() => RowSet> {
  const names = new Set<string>();
  let rowCount = 0;
  for await (const objects of readObjects(open())) {
    for (const { line, fields, text } of objects) {
      const before = guess.fieldCount;
      locate(`line ${line}`, () => guess.seeFields(fields));
      if (guess.fieldCount === before) continue;
      for (const name of writtenNames(fields, text)) names.add(name);
    }
    if (guess.fieldCount > MAX_COLUMNS) {
      throw new BadRecord(
        `the objects have more than ${MAX_COLUMNS} different fields`,
        'nest them under one',
      );
    }
    rowCount += objects.length;
    options.onScan?.(rowCount);
  }
  const rewriteDate = await rewriterOfDates(options);

  return () => {
    // Other files may have added fields.
    for (const { name } of guess.fields) names.add(name);
    const columns = Array.from(names, (name) => ({
      name,
      type: options.types?.get(name) ?? guess.field(name).type,
    }));
    const fit = rowFitter(columns, { binaryText: 'base64' });
    const toCells = ({ line, fields }: JsonObject) => {
      const values = columns.map(({ name, type }) => {
        const value = field(fields, name);
        return rewriteDate && typeof value === 'string' && isTemporal(type) ? rewriteDate(value) : value;
      });
      return fit(values, () => `line ${line}`);
    };
    const batches = mapBatches(readObjects(open()), (objects) => objects.map(toCells));
    return { schema: { columns }, rowCount, batches };
  };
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
  if (text[0] !== '{') {
    const remedy = 'the file must be an array of objects, or one object a line';
    throw new BadRecord(`line ${line}: expected a JSON object`, remedy);
  }
  try {
    return { line, text, fields: parseJson(text) as Struct };
  } catch (error) {
    throw located(`line ${line}`, advised(error, remedyFor(text)));
  }
}

function remedyFor(json: string): string | undefined {
  const bare = json.replace(/"(?:[^"\\]|\\.){0,10000}"/g, 'x');
  if (/\b(?:NaN|Infinity)\b/.test(bare))
    return 'JSON has no NaN or Infinity, so write null or put them in quotes';
  return /,\s*[}\]]/.test(bare) ? 'remove the comma before its closing bracket' : undefined;
}
