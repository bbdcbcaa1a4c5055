import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { Temporal } from '../../lib/event/temporal.js';
import { Json } from '../../lib/event/value.js';
import { readSpool, writeSpool } from '../../lib/files/spool.js';
import { inTemporaryFolder } from '../../lib/files/temporary.js';

const values = [
  ...[null, true, '', 'half a pair: \ud83d', 'a\0b', 0.1, -0, Number.NaN, Number.NEGATIVE_INFINITY],
  ...[-(2n ** 63n), new Decimal('-12345678901234567890.50'), new Json('{"n": 1.10}'), Buffer.of(0, 255)],
  ...['0001-01-01', '23:59:59.000000001', '1969-12-31T23:59:59.5', '9999-12-31T00:00:00Z'].map(
    Temporal.parse,
  ),
  [2, '1.5'],
  [],
];
const nested = [values, Object.fromEntries([['__proto__', values], ...values.entries()])];

describe('a spool', () => {
  it.each([false, true])('gives back every kind of value as it was (compressed: %s)', (isCompressed) =>
    inTemporaryFolder(async (folder) => {
      const batches = [[values, nested], [[]], [nested]];
      const spool = await writeSpool(join(folder, 'rows'), batches, isCompressed);
      const read = [];
      for await (const rows of readSpool(spool)) read.push(rows);
      expect(read).toStrictEqual(batches);
    }),
  );
});
