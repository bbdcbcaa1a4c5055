import fc from 'fast-check';
import { expect, it } from 'vitest';
import { digest } from '../../../lib/event/digest.js';
import {
  packPosition,
  packRowKeys,
  timesAt,
  unpackKey,
  unpackPosition,
  unpackTimes,
  wholeBytesOf,
} from '../../../lib/sinks/sql/bookkeeping/packing.js';

const SEEDED = { seed: 1, numRuns: 2000 };
const position = fc.string({ unit: fc.constantFrom(...'00019az-~'), maxLength: 8 });
const order = (a: string, b: string) => Number(a > b) - Number(a < b);

it('packs positions so that they sort as before, and come back whole', () => {
  fc.assert(
    fc.property(position, position, position, (start, x, y) => {
      const [a, b] = [start + x, start + y];
      expect(order(packPosition(a), packPosition(b))).toBe(order(a, b));
      expect(unpackPosition(packPosition(a))).toBe(a);
      const shared = wholeBytesOf(start);
      expect(packPosition(shared) + packPosition(a.slice(shared.length))).toBe(packPosition(a));
    }),
    SEEDED,
  );
});

it('packs keys so that they sort as before, and can be named again', () => {
  const keys = Array.from({ length: 500 }, (_, n) => digest(`${n % 3}`).slice(0, 8) + digest(`${n}`)).sort();
  const packed = packRowKeys(keys);
  expect(packed).toEqual(packed.toSorted());
  expect(new Set(packed).size).toBe(500);
  expect(packRowKeys(packed.map(unpackKey))).toEqual(packed);
  expect(packed.map((key) => unpackKey(key).slice(0, 21))).toEqual(keys.map((key) => key.slice(0, 21)));
});

it('keeps to the stored format', () => {
  expect(packPosition('0d17z')).toBe('3bd244e8');
  expect(packRowKeys([`-0Z_az9A${'z'.repeat(22)}`])).toEqual([`0019259bf28b${'ff'.repeat(10)}`]);
});

it('holds both times past 2038', () => {
  const times = String(BigInt(timesAt(3_000_000_000)) + 4_000_000_000n);
  expect(unpackTimes(times)).toEqual({ writtenAt: 3_000_000_000, committedAt: 4_000_000_000 });
  expect(BigInt(times)).toBeLessThan(2n ** 63n);
});
