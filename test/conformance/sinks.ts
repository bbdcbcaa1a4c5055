import { describe, expect, it } from 'vitest';
import type { LocalAws } from '../../lib/testing/index.js';
import { type Case, type Table, tableOf } from './sinks-cases.js';
import { SINKS, type SinkUnderTest } from './sinks-list.js';

/** Once a key has been used again, a late partial image cannot show what its row held, and is rightly kept too. */
const OUT_OF_ORDER_DOUBTS = /old key had been used again|only part of its row|had not let the row in/;

const ROUNDS = 3;
const TABLES_A_BATCH = 50;

/** Each round delivers a part of every table's records. */
function batchesOf(tables: Table[]) {
  const batches: object[][] = [];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, { records }] of tables.entries()) {
      if (index % TABLES_A_BATCH === 0) batches.push([]);
      const size = Math.ceil(records.length / ROUNDS);
      batches.at(-1)?.push(...records.slice(round * size, (round + 1) * size));
    }
  }
  return batches;
}

const problemsIn = (aws: LocalAws) =>
  aws
    .objects(aws.env.TAILRACE_QUARANTINE_BUCKET)
    .flatMap(({ body }) => JSON.parse(Buffer.from(body).toString()).entries)
    .flatMap(({ problems }) => problems);

/** For each table, what each reader sees, and why any of its records were set aside. */
async function outcomesOf(sink: SinkUnderTest, tables: Table[]) {
  const aws = await sink.write(tables, batchesOf(tables));
  const problems = problemsIn(aws);
  const outcomes = tables.map(({ name }) => ({
    setAside: problems.filter(({ mapping = name }) => mapping === name).map(({ reason }) => reason),
  }));
  for (const [reader, open] of Object.entries(sink.readers)) {
    const read = await open(aws);
    for (const [index, table] of tables.entries()) outcomes[index][reader] = await read(table);
  }
  return outcomes;
}

/** Every sink must end with the rows of one model of the source, and so with the same rows as the others. */
export function sinksAgree(sinks: (keyof typeof SINKS)[], cases: Case[]) {
  const tables = cases.map((each, index) => tableOf(each, `t${index}`));

  describe.each(sinks)('%s', (name) => {
    const sink = SINKS[name];
    // One handler takes all the cases at once, in whichever test runs first.
    let running: ReturnType<typeof outcomesOf> | undefined;
    const outcomes = () => {
      running ??= outcomesOf(sink, tables);
      return running;
    };

    it('takes every batch', { timeout: 600_000 }, async () => {
      expect(await outcomes()).toHaveLength(cases.length);
    });

    for (const [index, each] of cases.entries()) {
      const title = `${each.feed}, ${each.story}, ${each.shape}, seed ${each.seed}`;
      it(title, async () => {
        const rows = Object.keys(sink.readers).map((reader) => [reader, tables[index].expected]);
        const { setAside, ...found } = (await outcomes())[index];
        expect(found).toEqual(Object.fromEntries(rows));
        expect(setAside.filter((reason) => !OUT_OF_ORDER_DOUBTS.test(reason))).toEqual([]);
      });
    }
  });
}
