import { Decimal } from '../../../lib/event/decimal.js';
import { itemChange, trailChange } from '../../support/lake.js';
import { RANK_CASES } from './rank-cases.js';

const partialUpdate = () => trailChange(2, 'U', { after: { id: 'k', b: null } });
const inRegion = (region: string) => ({ table: `${region}.orders` });

/** Small lakes. sink.test.ts says what DuckDB shows of each, and views.trino.test.ts that Trino shows the same. */
export const CASES = {
  confusingNames: {
    settings: {},
    batches: [
      [
        itemChange(1, 'a', { Name: 'N', name: 'n', _op: 'o', tailrace_date: 'd', 'it\'s "x"': 'q' }),
        itemChange(2, 'b'),
      ],
    ],
  },
  filteredNumbers: {
    settings: { where: 'n > 0' },
    batches: [
      [
        itemChange(1, new Decimal('2.20'), { n: 1 }),
        itemChange(2, 2.2, { n: 2 }),
        itemChange(3, 3, { n: 1 }),
        itemChange(4, 3, { n: 0 }, { oldImage: { n: 1 } }),
      ],
    ],
  },
  restarted: {
    settings: { restartedAt: '2024-03-01T12:00:02Z' },
    batches: [
      [
        trailChange(1, 'I', { after: { id: 'k', a: 'old log' } }, { pos: '900' }),
        trailChange(2, 'U', { after: { id: 'k', a: 'new log' } }),
      ],
    ],
  },
  mergedAndTruncated: {
    settings: { onTruncate: 'apply' },
    batches: [
      [partialUpdate(), trailChange(5, 'T', {})],
      [trailChange(1, 'I', { after: { id: 'k', a: 'a', b: 'b' } }), partialUpdate()],
    ],
  },
  replacedList: {
    settings: { explode: 'tags', columns: { id: 'id', at: 'item_index', tag: 'item' } },
    batches: [[itemChange(1, 'a', { tags: ['x', 'y'] }), itemChange(2, 'a', { tags: ['z'] })]],
  },
  sharedPrefix: {
    settings: { onTruncate: 'apply' },
    batches: [
      [
        ...['eu', 'us', 'uk'].map((region, n) =>
          trailChange(n + 1, 'I', { after: { id: 'k' } }, inRegion(region)),
        ),
        trailChange(9, 'T', {}, inRegion('uk')),
      ],
    ],
  },
  ...RANK_CASES,
};

/** A row whose key goes from `k0` to `k<moves>`, by updates that leave its other column out. */
export const movedRow = (moves: number) => [
  trailChange(1, 'I', { after: { id: 'k0', a: 'kept' } }),
  ...Array.from({ length: moves }, (_, n) =>
    trailChange(n + 2, 'U', { before: { id: `k${n}` }, after: { id: `k${n + 1}` } }),
  ),
];
