import { asLambdaRecord } from '../decode/kinesis.js';
import type { StreamRecord } from '../decode/record.js';
import { digest } from '../event/digest.js';
import { BadRecord, SetupError, within } from '../event/errors.js';
import { readBytes } from '../files/file.js';
import { damaged, JsonSplitter, linesOf, type Piece } from '../files/json/splitter.js';
import { decodeText } from '../files/text.js';

/** A file that has shown no JSON object by now is not an event file. */
const MAX_LEADING_LINES = 100;
const MAX_EVENT_LENGTH = 64 * 2 ** 20;

/**
 * The records in files of Lambda events, bare records or producers' messages; `-` is standard input.
 * A message becomes a Kinesis record whose sequence number is its place in the run, and whose
 * `eventID` is its file and line.
 */
export async function* readRecords(paths: string | readonly string[]): AsyncIterable<StreamRecord> {
  for await (const records of readRecordBatches(paths)) yield* records;
}

/** {@link readRecords}, as many at a time as each read gives. */
export async function* readRecordBatches(paths: string | readonly string[]): AsyncIterable<StreamRecord[]> {
  let count = 0;
  let shardId: string | undefined;
  for (const path of [paths].flat()) {
    const name = path === '-' ? 'standard input' : path;
    const wrap = ({ text, line }: Piece): StreamRecord => {
      // Each run counts from 1, so runs that begin differently must not be taken for one shard.
      shardId ??= digest(text);
      const kinesis = {
        data: Buffer.from(text).toString('base64'),
        sequenceNumber: String(++count),
        shardId,
      };
      return { eventID: `${name}:${line}`, eventSource: 'aws:kinesis', kinesis };
    };
    try {
      for await (const pieces of piecesOf(path))
        yield pieces.flatMap((piece) => recordsIn(piece, name) ?? wrap(piece));
    } catch (error) {
      const isOurs = error instanceof BadRecord || error instanceof SetupError;
      throw isOurs && !error.message.includes(name) ? new SetupError(within(name, error)) : error;
    }
  }
}

async function* piecesOf(path: string): AsyncIterable<Piece[]> {
  const splitter = new JsonSplitter(true);
  let held: Piece[] = [];
  let isJson = false;
  for await (const text of decodeText(path === '-' ? process.stdin : readBytes(path))) {
    held = held.concat(splitter.push(text));
    const { unfinished } = splitter;
    if (unfinished && unfinished.text.length > MAX_EVENT_LENGTH) {
      const problem = `line ${unfinished.line}: the event is longer than 64 MiB`;
      throw new BadRecord(problem, 'write one record a line');
    }
    isJson ||= held.slice(0, MAX_LEADING_LINES).some(isObject);
    if (isJson) yield held.splice(0);
    else if (held.length >= MAX_LEADING_LINES) throw notEvents(held);
  }
  if (splitter.lineInOpenArray) throw damaged(splitter.lineInOpenArray);
  if (splitter.unfinished) held = held.concat(linesOf(splitter.unfinished));
  if (!isJson && held.length > 0 && !held.some(isObject)) throw notEvents(held);
  yield held;
}

const isObject = ({ text }: Piece) => text.startsWith('{');

function notEvents([first]: Piece[]): BadRecord {
  return new BadRecord(
    `line ${first?.line}: expected JSON`,
    'give Lambda events, or one change message a line',
  );
}

const RECORD_FIELD = /"(?:Records|kinesis|eventSourceARN)"/;

/** Undefined for a producer's message, which is left unparsed so that its numbers keep their digits. */
function recordsIn({ text, line }: Piece, file: string): StreamRecord[] | undefined {
  if (!RECORD_FIELD.test(text)) return undefined;
  let parsed: { Records?: unknown; kinesis?: { data?: unknown }; dynamodb?: unknown; tableName?: unknown };
  try {
    parsed = JSON.parse(text);
  } catch {
    if (text.includes('\n')) throw damaged(line);
    return undefined;
  }
  if (Array.isArray(parsed.Records)) {
    return parsed.Records.map((each) => (typeof each?.Data === 'string' ? asLambdaRecord(each, file) : each));
  }
  const isRecord = parsed.kinesis?.data !== undefined || (parsed.dynamodb && !parsed.tableName);
  return isRecord ? [parsed as StreamRecord] : undefined;
}
