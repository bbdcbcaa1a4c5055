import { expect, it } from 'vitest';
import { decodeRecord } from '../../lib/decode/record.js';
import { BEFORE, DATA, DATAORDERED, IS_PRESENT, META } from '../../lib/event/functions.js';
import { kinesisRecord } from '../../lib/testing/events.js';
import { insert, ROWS, update } from '../mapping/support.js';

const types = new Map(['a', 'b', 'c'].map((name) => [name, { kind: 'int' }]));
const event = update({ a: 0 }, { c: null, a: 1 }, { table: { ...ROWS, types } });

it('gives the images by name', () => {
  expect(DATA(event)).toEqual({ a: 1, c: null });
  expect(Object.keys(DATAORDERED(event))).toEqual(['a', 'c']);
  expect([BEFORE(event), BEFORE(insert({}))]).toEqual([{ a: 0 }, null]);
});

it("keeps the source's order for columns that are named by numbers", () => {
  const message =
    '{"database":"d","table":"t","type":"insert","ts":1,"data":{"id":1,"name":"a","2024":2,"2023":3}}';
  const [years] = decodeRecord(kinesisRecord(message));
  expect(JSON.stringify(DATAORDERED(years))).toBe('{"id":1,"name":"a","2024":2,"2023":3}');
  expect(years.data).toEqual([1, 'a', 2, 3]);
});

it('tells a null from a column that is not there', () => {
  expect([0, 1, 2, 3].map((number) => IS_PRESENT(event, 'data', number))).toEqual([true, false, true, false]);
  expect(['a', 'c'].map((name) => IS_PRESENT(event, 'before', name))).toEqual([true, false]);
});

it('finds metadata in any case', () => {
  expect(['TableName', 'operationname', 'constructor'].map((key) => META(event, key))).toEqual([
    'shop.orders',
    'UPDATE',
    null,
  ]);
});
