import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { StreamRecord } from '../../lib/decode/record.js';
import { kinesisRecord } from '../../lib/testing/events.js';

// Other projects' change records, and inputs from public fault reports. They are kept beside the
// project and not in it, so suites that use them skip where they are absent.
const SHARED = resolve(import.meta.dirname, '../../../shared');
const CORPUS = join(SHARED, 'corpus');
const EXPECTED = '.expected.json';

export const hasCorpus = existsSync(CORPUS);

type Row = Record<string, any>;

export interface Expected {
  key?: string[];
  rows?: Row[];
  afterRecord?: Record<string, Row[]>;
  partialColumns?: boolean;
  sourceTypes?: Record<string, string>;
  /** Record numbers, from 1. */
  unappliable?: number[];
  userRecords?: { partitionKey: string; data: string }[];
}

export interface Fixture {
  /** Such as `maxwell/flink-products.txt`. */
  name: string;
  path: string;
  /** None for an export, which is read from `path`. */
  records: StreamRecord[];
  expected: Expected;
}

export function fixtureNames(): string[] {
  if (!hasCorpus) return [];
  const files = readdirSync(CORPUS, { recursive: true, encoding: 'utf8' });
  return files.flatMap((file) => (file.endsWith(EXPECTED) ? file.slice(0, -EXPECTED.length) : [])).sort();
}

export function loadFixture(name: string): Fixture {
  const path = join(CORPUS, name);
  const files = statSync(path).isDirectory()
    ? readdirSync(path)
        .sort()
        .map((part) => join(path, part))
    : [path];
  const texts = files
    .filter((file) => statSync(file).isFile())
    .flatMap((file) => messagesIn(readFileSync(file, 'utf8')));
  return {
    name,
    path,
    records: toRecords(texts),
    expected: JSON.parse(readFileSync(path + EXPECTED, 'utf8')),
  };
}

/** The input of a known fault, by its number. */
export function knownFault(number: number): StreamRecord[] {
  const sections = readFileSync(join(SHARED, 'known-faults.md'), 'utf8').split(/^## /m);
  const section = sections.find((each) => each.startsWith(`${number}. `));
  const input = /```json\n(.*?)```/s.exec(section ?? '')?.[1];
  if (!input) throw new Error(`known fault ${number} has no input`);
  return toRecords(messagesIn(input));
}

/** Each starts a line with a brace. Whatever precedes the first is a licence header. */
function messagesIn(text: string): string[] {
  return text.split(/^(?=\{)/m).flatMap((part) => (part.startsWith('{') ? part.trim() : []));
}

function toRecords(messages: string[]): StreamRecord[] {
  return messages.flatMap(
    (text, index) =>
      JSON.parse(text).Records ?? kinesisRecord(text, { sequence: 49n * 10n ** 54n + BigInt(index) }),
  );
}
