import { expect, it } from 'vitest';
import { expandName, mappingsFor } from '../../lib/mapping/route.js';
import { ITEMS, mappingOf, ROWS } from './support.js';

const route = (table, sink, ...settings) =>
  mappingsFor(
    table,
    settings.map((each) => mappingOf(typeof each === 'string' ? { source: each } : each)),
    sink,
  ).map(({ source }) => source);

it('matches relational names in any case, with or without schema, and DynamoDB names exactly', () => {
  expect(route(ROWS, 'sql', 'ORDERS', 'Shop.Orders', 'other.orders', 'rders')).toEqual([
    'ORDERS',
    'Shop.Orders',
  ]);
  expect(route({ ...ROWS, schema: 'db.shop' }, 'sql', 'shop.orders')).toEqual(['shop.orders']);
  expect(route(ITEMS, 'sql', 'orders', 'Orders')).toEqual(['Orders']);
});

it('lets the most specific mappings for a sink win', () => {
  expect(route(ROWS, 'sql', '*', 'shop.*', 'ord?r*')).toEqual(['shop.*']);
  expect(route(ROWS, 'sql', 'shop.order*', 'orders')).toEqual(['orders']);
  expect(route(ROWS, 'parquet', 'orders', { source: '*', parquet: {} })).toEqual(['*']);
});

it('honours exclusions', () => {
  expect(route(ROWS, 'sql', { source: 'shop.*', excludeSources: ['ord*'] })).toEqual([]);
});

it('fills in names verbatim', () => {
  expect(expandName('${schema}.x_${table}', { schema: '${table}', name: '$&' })).toBe('${table}.x_$&');
});

it('keeps a table from a broader mapping of the other sink when its own mapping hides columns', () => {
  const everything = { source: '*', parquet: {} };
  expect(route(ROWS, 'parquet', { source: 'orders', mask: { card: 'redact' } }, everything)).toEqual([]);
  expect(route(ROWS, 'parquet', { source: 'orders', exclude: ['card'] }, everything)).toEqual([]);
});
