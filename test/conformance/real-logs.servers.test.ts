// Histories come from the logs of real databases, and the source's tables say what is right.

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { seeded } from '../support/random.js';
import { TARGETS } from '../support/servers.js';
import { DELIVERIES } from './real-logs/deliveries.js';
import { isSnapshot, type Snapshot, type Source, type Story, type Transaction } from './real-logs/history.js';
import { mariadbSource } from './real-logs/mariadb.js';
import { postgresSource } from './real-logs/postgres.js';
import { PRODUCERS, type Producer } from './real-logs/producers.js';
import { deployReplica, faultsIn } from './real-logs/replica.js';
import { recordStories } from './real-logs/workload.js';

const SEED = Number(process.env.TAILRACE_TEST_SEED ?? 1);
/** A seed repeats a history's rows, but not its clocks. A file that this names is written once, and then replayed. */
const SAVED = process.env.TAILRACE_TEST_HISTORY_FILE;
const FAULTS_SHOWN = 4;

let stories: Record<Producer['source'], Record<string, Story>>;

async function record(start: () => Promise<Source>) {
  const source = await start();
  return recordStories(source, SEED).finally(source.stop);
}

beforeAll(async () => {
  if (SAVED && existsSync(SAVED)) {
    stories = JSON.parse(readFileSync(SAVED, 'utf8'));
    return;
  }
  const [postgres, mariadb] = [record(postgresSource), record(mariadbSource)];
  // Each must stop its server, even if the other fails.
  await Promise.allSettled([postgres, mariadb]);
  stories = { PostgreSQL: await postgres, MariaDB: await mariadb };
  if (SAVED) writeFileSync(SAVED, JSON.stringify(stories));
}, 300_000);

describe('the recorded logs', () => {
  const changesIn = ({ steps }: Story) => steps.flatMap((step) => (isSnapshot(step) ? [] : step.changes));

  it.each(['PostgreSQL', 'MariaDB'])("lead to %s's tables when applied in order", (source) => {
    const story: Story = stories[source]['the whole log'];
    const tables = { customers: new Set(), orders: new Set() };
    for (const { table, before, after } of changesIn(story)) {
      if (before) expect(tables[table].delete(JSON.stringify(before))).toBe(true);
      if (after) tables[table].add(JSON.stringify(after));
    }
    for (const [name, rows] of Object.entries(story.end.tables)) {
      expect(tables[name]).toEqual(new Set(rows.map((row) => JSON.stringify(row))));
    }
  });

  it('have a change that is stamped before the one that it waited for', () => {
    const times = changesIn(stories.MariaDB['the whole log'])
      .filter(({ table, after }) => table === 'customers' && after?.id === 102)
      .map(({ time }) => time);
    expect(times.at(-1)).toBeLessThan(times.at(-2) as number);
  });

  it("have a change below the snapshot's LSN that follows it, and rows that share an LSN", () => {
    const story = stories.PostgreSQL['a gap and a reload'];
    const [snapshot, first] = story.steps as [Snapshot, Transaction];
    expect(first.start).toBeLessThan(snapshot.position);
    expect(changesIn(story).some(({ row }) => row > 0)).toBe(true);
  });
});

function storiesFor({ load, source }: Producer) {
  if (!load) return ['the whole log'];
  const cascade = source === 'PostgreSQL' ? ['a key change that cascades'] : [];
  return ['a gap and a reload', ...cascade];
}

let runs = 0;

for (const [name, producer] of Object.entries(PRODUCERS)) {
  describe.each(storiesFor(producer))(`${name}, %s`, (title) => {
    for (const [delivery, batchesOf] of Object.entries(DELIVERIES)) {
      if (delivery === 'shuffled by the producer' && !producer.positioned) continue;
      const seed = SEED * 10_000 + runs++;
      // Only arrival tells a change that a reload has read from one that was open during it: both have a lower LSN.
      const needsArrival =
        producer.source === 'PostgreSQL' && name.startsWith('Debezium') && title === 'a gap and a reload';
      if (delivery === 'shuffled by the producer' && needsArrival) continue;

      // The SQL engines take turns, to halve the time. The next seed swaps them.
      const resting = delivery === 'in order' ? undefined : ['mysql', 'postgres'][(SEED + runs) % 2];

      it.each(TARGETS.filter((target) => target !== resting))(`${delivery}, to %s`, async (target) => {
        const story = stories[producer.source][title];
        const deployment = await deployReplica(target, { cascades: title === 'a key change that cascades' });
        for (const batch of batchesOf(producer, story.steps, seeded(seed))) {
          expect(await deployment.send(batch), 'the log of a held batch').toBeUndefined();
        }
        await deployment.retryWaiting();
        const faults = await faultsIn(target, deployment, story, producer, delivery === 'in order');
        if (faults.length > 0)
          expect.fail(`${faults.length} faults:\n${faults.slice(0, FAULTS_SHOWN).join('\n')}`);
      });
    }
  });
}
