import { Stack } from 'aws-cdk-lib';
import { DataStream, SetupError } from 'tailrace';
import { Tailrace } from 'tailrace/cdk';
import { dynamoRecord, startTailrace } from 'tailrace/testing';
import { expect, expectTypeOf, it, onTestFinished } from 'vitest';

it('replicates an order', { timeout: 60_000 }, async () => {
  const tailrace = await startTailrace({ mappings: 'orders.yaml' });
  onTestFinished(() => tailrace.close());
  await tailrace.send([
    dynamoRecord({
      table: 'Orders',
      op: 'insert',
      keys: { id: 'a' },
      newImage: { status: 'PAID' },
      sequence: 1,
    }),
  ]);
  expect(await tailrace.query('SELECT id, status FROM orders')).toEqual([{ id: 'a', status: 'PAID' }]);
  expect(tailrace.lakeFiles()).toHaveLength(1);
});

it('comes with its library and types', () => {
  expect(DataStream.fromValues).toBeTypeOf('function');
  expectTypeOf(DataStream).not.toBeAny();
  expectTypeOf(startTailrace).parameter(0).toHaveProperty('mappings').not.toBeAny();
});

it('throws the same classes from each entry point', async () => {
  expect(() => new Tailrace(new Stack(), 'Export', {})).toThrow(SetupError);
  await expect(startTailrace({ mappings: 'absent.yaml' })).rejects.toThrow(SetupError);
});
