// Producers that send no log position. Many short histories share a table, each under keys of its own.

import { describe, expect, it } from 'vitest';
import { kinesisRecord } from '../../lib/testing/index.js';
import { type Random, seeded } from '../support/random.js';
import { messageIn } from './deployment.js';
import { SINKS } from './sinks-list.js';

const SEED = Number(process.env.TAILRACE_TEST_SEED ?? 1);
const FAULTS_SHOWN = 5;
const START = 1_700_000_000;

type Row = { id: number; v: string; region: string; tags: string };
/** `clock` is when its statement began, and `xid` counts the changes. */
type Change = { before?: Row; after?: Row; clock: number; xid: number };

const kindOf = ({ before, after }: Change, ...[insert, update, remove]: string[]) =>
  before ? (after ? update : remove) : insert;
const changed = ({ before, after }: Change) =>
  before && after && Object.fromEntries(Object.entries(before).filter(([name, old]) => after[name] !== old));

const asText = (row = {}) =>
  Object.fromEntries(Object.entries(row).map(([name, value]) => [name, `${value}`]));

/** `run` counts the producer's starts. */
const FEEDS: Record<string, (change: Change, table: string, run: number) => object> = {
  maxwell: (change, table) => ({
    database: 'shop',
    table,
    type: kindOf(change, 'insert', 'update', 'delete'),
    ts: START + change.clock,
    xid: change.xid,
    commit: true,
    data: change.after ?? change.before,
    old: changed(change),
  }),
  canal: (change, table, run) => ({
    database: 'shop',
    table,
    type: kindOf(change, 'INSERT', 'UPDATE', 'DELETE'),
    isDdl: false,
    es: (START + change.clock) * 1000,
    ts: (START + 100 * run) * 1000,
    id: 1,
    pkNames: ['id'],
    mysqlType: { id: 'int', v: 'text', region: 'text', tags: 'text' },
    data: [asText(change.after ?? change.before)],
    old: changed(change) && [asText(changed(change))],
  }),
  striim: (change, table) => ({
    metadata: {
      TableName: `shop.${table}`,
      OperationName: kindOf(change, 'INSERT', 'UPDATE', 'DELETE'),
      TimeStamp: (START + change.clock) * 1000,
    },
    data: change.after ?? change.before,
    before: change.after && change.before,
  }),
};

const [int, string] = [{ type: 'int' }, { type: 'string' }];
const ROWS = { columns: { id: int, v: string }, key: ['id'], rowsOf: ({ id, v }: Row) => [[id, v]] };
const SHAPES = {
  rows: { ...ROWS, settings: {}, takes: () => true },
  filtered: { ...ROWS, settings: { where: "region = 'in'" }, takes: ({ region }: Row) => region === 'in' },
  children: {
    settings: { explode: 'tags' },
    columns: { id: int, n: { ...int, from: 'item_index' }, v: string },
    key: ['id', 'n'],
    takes: () => true,
    rowsOf: ({ id, v, tags }: Row) => JSON.parse(tags).map((_, n) => [id, n, v]),
  },
};

const CLOCKS = [(at: number) => at, () => 0, (at: number) => at >> 1];

/** The keys of history `n` are `10n` and `10n + 1`. Where values return, statements also wait for locks. */
function historyOf(n: number, random: Random, valuesReturn: boolean) {
  const clockOf = random.oneOf(valuesReturn ? [...CLOCKS, () => random.below(3)] : CLOCKS);
  const changes: Change[] = [];
  let row: Row | undefined;
  for (let at = 0, length = 2 + random.below(valuesReturn ? 11 : 4); at < length; at++) {
    const v = valuesReturn ? random.oneOf(['a', 'b', 'c'].filter((each) => each !== row?.v)) : `v${at}`;
    const after = row
      ? random.oneOf([
          undefined,
          { ...row, v, id: row.id ^ 1 },
          { ...row, v, region: row.region === 'in' ? 'out' : 'in' },
          ...Array(4).fill({ ...row, v }),
        ])
      : { id: 10 * n, v, region: random.oneOf(['in', 'in', 'out']), tags: '["x","y"]' };
    changes.push({ before: row, after, clock: clockOf(at), xid: at + 1 });
    row = after;
  }
  return { changes, row };
}

interface Plan {
  readonly changes: Change[];
  readonly random: Random;
  readonly isNamed: boolean;
  /** Whether a change is an update of a row that the target has, before and after, under one key. */
  readonly isPlain: (change: Change) => boolean;
  /** Whether only a name could show that the change has come again. */
  readonly needsName: (change: Change) => boolean;
}

interface Delivery {
  readonly valuesReturn: (isNamed: boolean) => boolean;
  /** A record may be set aside, as long as the row is right. */
  readonly mayKeep?: boolean;
  readonly isShuffled?: boolean;
  /** What the producer sends in each of its runs. */
  runs(plan: Plan): Change[][];
}

const tail = ({ changes, random }: Plan) => changes.slice(random.below(changes.length));

const DELIVERIES: Record<string, Delivery> = {
  'in order': { valuesReturn: () => true, runs: ({ changes }) => [changes] },
  'redelivered at random': { valuesReturn: () => true, isShuffled: true, runs: ({ changes }) => [changes] },
  'a restart at the end': { valuesReturn: () => true, runs: (plan) => [plan.changes, tail(plan)] },
  'a restart on the way': {
    valuesReturn: () => true,
    runs({ changes, random }) {
      const end = 1 + random.below(changes.length);
      return [changes.slice(0, end), changes.slice(random.below(end))];
    },
  },
  'a restart that makes up for a lost change': {
    valuesReturn: () => false,
    runs({ changes, random }) {
      const lost = random.below(changes.length);
      return [changes.toSpliced(lost, 1), changes.slice(lost)];
    },
  },
  'one change is sent again': {
    valuesReturn: () => false,
    mayKeep: true,
    runs({ changes, random, isNamed, needsName }) {
      const again = random.oneOf(changes.filter((change) => isNamed || !needsName(change)));
      return [again ? [...changes, ...Array(1 + random.below(2)).fill(again)] : changes];
    },
  },
  'a named change is sent again, among values that return': {
    valuesReturn: () => true,
    mayKeep: true,
    runs({ changes, random, isNamed }) {
      const latest = changes.at(-1)?.clock ?? 0;
      const isInTime = changes.every(({ clock }, at) => clock >= (changes[at - 1]?.clock ?? 0));
      const again = random.oneOf(changes.slice(-5).filter(({ clock }) => clock <= latest));
      return [isNamed && isInTime ? [...changes, again] : changes];
    },
  },
  'the last update overtakes the change before it': {
    valuesReturn: () => false,
    mayKeep: true,
    runs({ changes, isPlain }) {
      const [overtaken, last] = changes.slice(-2);
      return [isPlain(last) ? [...changes.slice(0, -2), last, overtaken] : changes];
    },
  },
};

function tableOf(feed: string, shape: keyof typeof SHAPES, count: number) {
  const name = `${feed}_${shape}`;
  const { settings, columns, key, takes, rowsOf } = SHAPES[shape];
  const random = seeded(SEED + name.length);
  const isNamed = feed === 'maxwell';
  const taken = (row?: Row) => (row && takes(row) ? row : undefined);
  const deliveries = Object.entries(DELIVERIES).flatMap((each) => Array(count).fill(each));
  const histories = deliveries.map(([title, delivery]: [string, Delivery], n) => {
    const { changes, row } = historyOf(n, random, delivery.valuesReturn(isNamed));
    const runs = delivery.runs({
      changes,
      random,
      isNamed,
      isPlain: ({ before, after }) => Boolean(taken(before) && taken(after) && before?.id === after?.id),
      needsName: ({ before, after }) =>
        taken(after)
          ? taken(before)?.id !== after?.id && taken(row)?.id !== after?.id
          : feed === 'striim' && !taken(before),
    });
    const sent = runs.flatMap((run, index) =>
      run.map((change) => ({ change, record: kinesisRecord(FEEDS[feed](change, name, index)) })),
    );
    const batches = random.batches(delivery.isShuffled ? random.shuffle(sent) : sent, random.oneOf([1, 3]));
    const steps = changes.map(
      ({ xid, clock, after }) =>
        `${xid} at ${clock}: ${after ? Object.values(after).slice(0, 3) : 'deleted'}`,
    );
    const order = batches.map((batch) => batch.map(({ change }) => change.xid).join('+')).join(' ');
    const story = `${name}, sent as ${order}\n  ${steps.join('\n  ')}`;
    return { title, delivery, batches, story, expected: taken(row) ? rowsOf(row as Row) : [] };
  });
  const mapping = { name, source: name, keyColumns: key, columns, ...settings };
  return { name, columns, key, mapping, feed: {}, histories };
}

/** `count` is how many histories each feed, shape and delivery has. */
export function resendsHold(sinks: (keyof typeof SINKS)[], count: number) {
  const tables = Object.keys(FEEDS).flatMap((feed) =>
    Object.keys(SHAPES).map((shape) => tableOf(feed, shape as keyof typeof SHAPES, count)),
  );

  async function faultsIn(sink: keyof typeof SINKS) {
    const turns: object[][] = [];
    for (const { batches } of tables.flatMap(({ histories }) => histories)) {
      for (const [turn, batch] of batches.entries()) {
        turns[turn] ??= [];
        turns[turn].push(...batch.map(({ record }) => record));
      }
    }
    // Lambda delivers the first batch's records again, in two parts.
    const aws = await SINKS[sink].write(tables as any, [...turns, turns[0].slice(1), turns[0].slice(0, 1)]);
    const kept = aws
      .objects(aws.env.TAILRACE_QUARANTINE_BUCKET)
      .flatMap(({ body }) => JSON.parse(Buffer.from(body).toString()).entries);
    const faults = new Map(Object.keys(DELIVERIES).map((title) => [title, [] as string[]]));
    for (const [reader, open] of Object.entries(SINKS[sink].readers)) {
      const read = await open(aws);
      for (const table of tables) {
        const rows = await read(table as any);
        for (const [n, { title, delivery, story, expected }] of table.histories.entries()) {
          const isOwn = (id: unknown) => Math.floor(Number(id) / 10) === n;
          const found = rows.filter(([id]) => isOwn(id));
          const reasons = kept
            .filter((entry) => isOwn([messageIn(entry).data].flat()[0].id))
            .flatMap(({ problems }) => problems.filter(({ mapping }) => mapping === table.name))
            .map(({ reason }) => reason)
            // Striim's images may be partial, so out of order they cannot always show that a row passes a filter.
            .filter((reason) => !(delivery.isShuffled && /had not let the row in/.test(reason)));
          const isExcused = delivery.mayKeep && reasons.every((reason) => /log position.*; /.test(reason));
          if (`${found}` !== `${expected}` || (reasons.length > 0 && !isExcused))
            faults.get(title)?.push(`${reader} has [${found}], not [${expected}], in ${story}\n  ${reasons}`);
        }
      }
    }
    return faults;
  }

  describe.each(sinks)('with no log position, %s ends as the source does', (sink) => {
    // One handler takes all the histories at once, in whichever test runs first.
    let running: ReturnType<typeof faultsIn> | undefined;

    it.each(Object.keys(DELIVERIES))('%s', { timeout: 600_000 }, async (title) => {
      running ??= faultsIn(sink);
      const faults = ((await running).get(title) ?? []).sort((a, b) => a.length - b.length);
      if (faults.length) expect.fail(`${faults.length} faults:\n${faults.slice(0, FAULTS_SHOWN).join('\n')}`);
    });
  });
}
