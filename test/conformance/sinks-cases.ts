import { hash } from 'node:crypto';
import { type Random, seeded } from '../support/random.js';
import { type Feed, feeds, recordOf, type Step, sourceAfter } from './feeds.js';

/** A way to map the source table, and the rows that it should give. */
interface Shape {
  readonly settings: object;
  /** The key comes first. */
  readonly columns: Record<string, { type: 'int' | 'string'; from?: string }>;
  readonly key: string[];
  readonly model: (source: any[]) => unknown[][];
  /** Partial images cannot bring a row back into a filter, or give new child rows their parent's columns. */
  readonly needsWholeImages?: boolean;
  readonly fixedKeys?: boolean;
  readonly isFor?: (feed: Feed) => unknown;
}

const [int, string] = [{ type: 'int' }, { type: 'string' }] as const;
const element = { id: int, n: { ...int, from: 'item_index' }, tag: { ...string, from: 'item' } };

const elementsAlone: Shape = {
  settings: { explode: 'tags' },
  columns: element,
  key: ['id', 'n'],
  model: (source) => source.flatMap(({ id, tags }) => JSON.parse(tags).map((tag, n) => [id, n, tag])),
  isFor: ({ partial }) => partial,
};

const withParent = (source: any[]) =>
  source.flatMap(({ id, a, tags }) => JSON.parse(tags).map((tag, n) => [id, n, tag, a]));

const WHERE = 'b % 3 <> 0';
const passes = ({ b }) => b !== null && b % 3 !== 0;

export const SHAPES = {
  rows: {
    settings: {},
    columns: { id: int, a: string, b: int, c: string },
    key: ['id'],
    model: (source) => source.map(({ id, a, b, c }) => [id, a, b, c]),
  },
  filtered: {
    settings: { where: WHERE },
    columns: { id: int, a: string, b: int },
    key: ['id'],
    model: (source) => source.filter(passes).map(({ id, a, b }) => [id, a, b]),
    needsWholeImages: true,
  },
  children: {
    settings: { explode: 'tags' },
    columns: { ...element, a: string },
    key: ['id', 'n'],
    model: withParent,
    needsWholeImages: true,
  },
  'filtered children': {
    settings: { where: WHERE, explode: 'tags' },
    columns: { ...element, a: string },
    key: ['id', 'n'],
    model: (source) => withParent(source.filter(passes)),
    needsWholeImages: true,
  },
  'children of partial images': { ...elementsAlone, fixedKeys: true },
  'children of partial images that change key': elementsAlone,
  'partial images, filtered by a column that never changes': {
    settings: { where: "region = 'north'" },
    columns: { id: int, a: string, b: int },
    key: ['id'],
    model: (source) => source.filter(({ region }) => region === 'north').map(({ id, a, b }) => [id, a, b]),
    isFor: ({ partial }) => partial,
  },
} satisfies Record<string, Shape>;

interface Story {
  /** What happens at the source, in order. */
  readonly parts: readonly ('snapshot' | 'changes' | 'truncate')[];
  /** For a story that is about one order of delivery: that order, given the other changes shuffled. */
  readonly arrange?: (changes: Step[], truncate: Step, loads: Step[]) => Step[];
}

const RELOAD = ['changes', 'truncate', 'snapshot', 'changes'] as const;

export const STORIES = {
  snapshot: { parts: ['snapshot', 'changes'] },
  truncate: { parts: ['snapshot', 'changes', 'truncate', 'changes'] },
  reload: {
    parts: RELOAD,
    arrange: (changes, truncate, loads) => [
      ...changes.splice(0, 30),
      truncate,
      ...loads,
      ...changes,
      truncate,
    ],
  },
  'reload whose truncate is resent': {
    parts: RELOAD,
    arrange: (changes, truncate, loads) => [truncate, ...loads, ...changes, { ...truncate }],
  },
  'reload that overtakes its truncate': {
    parts: RELOAD,
    arrange: (changes, truncate, loads) => [...loads, ...changes, truncate],
  },
} satisfies Record<string, Story>;

const KEYS = 6;
const CHANGES = 20;

/** Row 0 comes only by snapshot, so that a lost snapshot always shows. */
function historyOf(random: Random, parts: readonly string[], fixedKeys = false): Step[] {
  const steps: Step[] = [];
  let rows: any[] = [];
  let nextId = KEYS;
  const add = (step: Omit<Step, 'at'>) => steps.push({ at: steps.length + 1, ...step });
  const values = (at = steps.length + 1) => ({
    a: `a${at}`,
    b: random.chance(0.2) ? null : at,
    c: random.chance(0.2) ? null : `c "${at}", \\`,
    tags: JSON.stringify(Array.from({ length: random.below(4) }, (_, n) => `t${at}.${n}`)),
  });
  const fresh = (id: number) => ({ id, region: id % 2 ? 'south' : 'north', ...values() });

  function change() {
    const slot = 1 + random.below(KEYS - 1);
    const before = rows[slot];
    if (!before) rows[slot] = fresh(slot);
    else if (random.chance(0.2)) rows[slot] = undefined;
    else {
      const changed = Object.entries(values()).filter(() => random.chance(0.5));
      const id = !fixedKeys && random.chance(0.2) ? nextId++ : before.id;
      rows[slot] = { ...before, ...Object.fromEntries(changed), id };
    }
    add({ before, after: rows[slot] });
  }

  for (const part of parts) {
    if (part === 'changes') for (let count = 0; count < CHANGES; count++) change();
    else if (part === 'truncate') {
      rows = [];
      add({ op: 'truncate' });
    } else {
      rows = [{ ...fresh(0), b: 1, tags: '["only"]' }, fresh(1), fresh(2), fresh(3)];
      for (const after of rows) add({ op: 'snapshot', after });
    }
  }

  // Whatever the seed, one row is changed and then moved by updates that say as little as they can.
  const inserted = { ...fresh(101), tags: '["kept"]' };
  const updated = { ...inserted, a: 'changed' };
  add({ after: inserted });
  add({ before: inserted, after: updated });
  if (!fixedKeys) add({ before: updated, after: { ...updated, id: 103 } });
  return steps;
}

export interface Case {
  readonly feed: string;
  readonly story: keyof typeof STORIES;
  readonly shape: keyof typeof SHAPES;
  readonly seed: number;
}

function isPossible({ feed: name, story, shape }: Case) {
  const [feed, { isFor = () => true }]: [Feed, Shape] = [feeds[name], SHAPES[shape]];
  const { parts }: Story = STORIES[story];
  if (parts.includes('truncate') && !feed.truncate) return false;
  return Boolean(isFor(feed) && (parts !== RELOAD || feed.snapshot));
}

/** Every feed, story and shape that can go together, under each seed. */
export function everyCase(seeds = Number(process.env.TAILRACE_TEST_SEEDS ?? 1)): Case[] {
  const cases = Object.keys(feeds).flatMap((feed) =>
    Object.keys(STORIES).flatMap((story) =>
      Object.keys(SHAPES).flatMap((shape) =>
        Array.from({ length: seeds }, (_, index) => ({ feed, story, shape, seed: index + 1 }) as Case),
      ),
    ),
  );
  return cases.filter(isPossible);
}

const seedOf = ({ feed, story, shape, seed }: Case) =>
  hash('md5', [feed, story, shape, seed].join(), 'buffer').readInt32BE();

/** A case as one source table: its mapping less the sink, its records, and the rows that they should leave. */
export function tableOf(each: Case, name: string) {
  const [feed, shape, story]: [Feed, Shape, Story] = [
    feeds[each.feed],
    SHAPES[each.shape],
    STORIES[each.story],
  ];
  const random = seeded(seedOf(each));
  const steps = historyOf(random, story.parts, feed.fixedKeys || shape.fixedKeys);

  // A relational source holds the list as JSON text.
  const onWire = (row) => (row && feed.fixedKeys ? { ...row, tags: JSON.parse(row.tags) } : row);
  const send = (step: Step) =>
    recordOf(
      feed,
      name,
      { ...step, before: onWire(step.before), after: onWire(step.after) },
      shape.needsWholeImages,
    );
  const repeated = random.shuffle([...steps, ...steps.filter(() => random.chance(0.4))]);
  const only = (kind: Step['op']) => repeated.filter(({ op }) => op === kind);
  const delivery = story.arrange?.(only(undefined), only('truncate')[0], only('snapshot')) ?? repeated;
  // A repeat is either Lambda's redelivery of one record, or the producer's resend as another.
  // Only arrival orders the changes of a feed with no position, so that cannot resend them out of order.
  const originals = new Map(steps.map((step) => [step, send(step)]));
  const isOriginal = (step: Step) =>
    story.arrange && step.op === 'truncate'
      ? originals.has(step)
      : ['canal', 'maxwell without positions'].includes(each.feed) || random.chance(0.5);
  const { settings, columns, key } = shape;
  return {
    name,
    feed,
    truncates: story.parts.includes('truncate'),
    columns,
    key,
    mapping: { name, source: name, columns, keyColumns: key, onTruncate: 'apply', ...settings },
    records: delivery.map((step) => (isOriginal(step) ? originals.get(step) : send(step))),
    expected: shape.model(sourceAfter(steps)),
  };
}

export type Table = ReturnType<typeof tableOf>;
