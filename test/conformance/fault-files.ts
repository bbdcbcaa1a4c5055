import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, it } from 'vitest';
import { parseJson, toJson } from '../../lib/event/json.js';
import { kinesisRecord } from '../../lib/testing/index.js';
import type { Target } from './deployment.js';
import { type FaultCase, faultCasesHold } from './fault-cases.js';

// Reports of faults, each with its input and the right rows. They are kept beside the project.
const FOLDER = resolve(import.meta.dirname, '../../../shared/faults');

/** Row 1 moves to the next day and row 2 goes, unless the record that says so is in quarantine. */
const rowsOfDays = (first: string, next: string) => (kept: any[]) => {
  const isKept = (op: string) => kept.some((message) => message.op === op);
  return [['1', isKept('u') ? first : next], ...(isKept('d') ? [['2', first]] : [])];
};

/** The files that are run, and by case number what their prose leaves to the reader. */
const FILES: Record<string, Record<number, Partial<FaultCase>>> = {
  order: {
    5: { restartedAt: '2026-09-22T00:00:00Z' },
    6: { restartedAt: '2026-09-22T00:00:00Z' },
    7: { restartedAt: '2026-09-21T14:13:40Z' },
    // The lake keeps text as text, and two source tables' rows apart.
    12: { lake: { rows: [['2']], kept: 0 } },
    13: { lake: { rows: [['2']], kept: 0 } },
    14: {
      rowsMeanwhile: rowsOfDays('2024-10-04', '2024-10-05'),
      // Nothing tells the lake that the number is a date.
      lake: { rows: [['1', '20001']], rowsMeanwhile: rowsOfDays('20000', '20001') },
    },
    // The lake has no cascades.
    15: { lake: { query: 'select * from t', rows: [['2', 'a']] } },
  },
  stalls: { 3: { lake: false, needsServer: true } },
  filters: {
    1: { keptOut: ['US', 'long text', '5'] },
    2: { keptOut: ['US'], rowsMeanwhile: () => [] },
    3: { keptOut: ['US', 'long text'] },
    4: { keptOut: ['US', 'long text'] },
    5: { keptOut: ['x@example.com'] },
    6: { keptOut: ['4111111111111111'] },
    7: { keptOut: ['x'] },
  },
  values: {
    // These are about a column's own type. The type matrix covers what the other targets make of it.
    ...Object.fromEntries([4, 16, 22].map((number) => [number, { lake: false }])),
    ...Object.fromEntries(
      [1, 3, 7, 8, 9, 14, 15, 17, 18, 19, 20, 21].map((number) => [
        number,
        { lake: false, engine: 'postgres' },
      ]),
    ),
    ...Object.fromEntries([5, 6, 12, 23, 25].map((number) => [number, { engine: 'postgres' }])),
    10: { lake: { ddl: 'create table t(id int primary key, line_1 text, line1 text)' } },
    11: { engine: 'postgres', lake: { ddl: 'create table t(ID int primary key, BI_CODE text)' } },
    13: { lake: false, needsServer: true },
    26: { engine: 'postgres', lake: { ddl: 'create table t(ID int primary key, V text)' } },
  },
};

function recordOf(line: string) {
  const { eventSourceARN, partitionKey } = JSON.parse(line);
  if (eventSourceARN) return JSON.parse(line);
  if (partitionKey === undefined) return kinesisRecord(line);
  return kinesisRecord(toJson((parseJson(line) as any).message), { partitionKey });
}

function caseOf(section: string): FaultCase {
  const title = section.slice(0, section.indexOf('\n'));
  function find(pattern: RegExp) {
    const match = pattern.exec(section);
    if (!match) throw new Error(`"${title}" has nothing like ${pattern}`);
    return match.slice(1);
  }
  const [engine, ddl = ''] = find(/^(PostgreSQL|MySQL)(?:: `(.*)`|, no table yet)/m);
  const [query, rows, remarks] = find(/^`(.*?)` gives `(.*?)`\.(.*)/m);
  return {
    title,
    // MySQL 8 refuses a zero date as a default, unless it is told otherwise.
    ddl: ddl.includes('0000-00-00') ? `set sql_mode = ''; ${ddl}` : ddl,
    ...(engine === 'MySQL' && { engine: 'mysql' }),
    ...(!ddl && { lake: false }),
    mappings: JSON.parse(find(/^Mappings: `(.*)`/m)[0]),
    batches: find(/```json\n(.*?)\n```/s)[0]
      .split('\n\n')
      .map((batch) => batch.split('\n').map(recordOf)),
    query,
    rows: JSON.parse(rows),
    kept: Number(/(\d+) records? (?:is|are) in quarantine/.exec(remarks)?.[1] ?? 0),
    mayQuarantine: remarks.includes('quarantine with the remedy is right too'),
    mayRefuse: /Refusing .* is right too/.test(remarks),
  };
}

export function faultFilesHold(targets: Target[], options?: { quick: boolean }) {
  for (const [name, notes] of Object.entries(FILES)) {
    describe(`${name}.md`, () => {
      const path = join(FOLDER, `${name}.md`);
      if (!existsSync(path)) return it.skip('is skipped without ../shared');
      const sections = readFileSync(path, 'utf8').split(/^## /m).slice(1);
      const cases = sections.map((section) => ({
        ...caseOf(section),
        ...notes[Number.parseInt(section, 10)],
      }));
      faultCasesHold(targets, cases, options);
    });
  }
}
