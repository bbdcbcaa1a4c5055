import { describe, expect, it } from 'vitest';
import { Projection } from '../../lib/mapping/projection.js';
import { mappingsFor } from '../../lib/mapping/route.js';
import { insert, mappingOf, ROWS, schemaOf, texts } from './support.js';

const hashKey = Buffer.from('a key of more than sixteen bytes');
const PARTLY = { method: 'partial', keepLast: 2 };
const TOKEN = expect.stringMatching(/^[\da-f]{64}$/);

function heirOf(own, broader, table = ROWS) {
  const all = [{ source: 'orders', ...own }, ...[broader].flat()];
  const mappings = all.map((each, n) => mappingOf({ name: `m${n}`, ...each }));
  return mappingsFor(table, mappings, 'sql')[0];
}

function changeOf(own, broader, image, columns = Object.keys(image), table = ROWS) {
  const mapping = heirOf(own, broader, table);
  const key = own.explode ? ['id', 'item_index'] : ['id'];
  const options = { hashKey: mapping.hashKeySecret && hashKey };
  return new Projection(mapping, schemaOf(columns, key), options).apply(insert(image, { table }));
}

describe('a specific mapping', () => {
  const redact = { mask: { card: 'redact' } };

  it.each([
    ['a mask', {}, redact, '****'],
    ['an exclude', {}, { exclude: ['CARD'] }, undefined],
    [
      'an exclude, for a declared column',
      { columns: { id: 'id', card: 'card' } },
      { exclude: ['card'] },
      undefined,
    ],
    ['a mask of the other sink', {}, { ...redact, sql: undefined, parquet: {} }, '****'],
    ['a mask of a paused mapping', {}, { ...redact, paused: true }, '****'],
    ['the secret', {}, { mask: { card: 'hmac' }, hashKeySecret: 'k' }, TOKEN],
    ['the nearest mask', {}, [redact, { source: 'shop.*', mask: { card: PARTLY } }], '**11'],
    ['the strictest of equals', {}, [{ mask: { card: PARTLY } }, redact], '****'],
    [
      "a mask past a nearer mapping's none",
      {},
      [redact, { source: 'shop.*', mask: { card: 'none' } }],
      '****',
    ],
    ['no mask that it has its own for', { mask: { card: PARTLY } }, redact, '**11'],
    ['no mask that it lifts', { mask: { Card: 'none' } }, redact, '4111'],
    ['no exclude that it lifts', { mask: { card: 'none' } }, { exclude: ['card'] }, '4111'],
    ['nothing under excludeSources', {}, { ...redact, excludeSources: ['orders'] }, '4111'],
    ['nothing from an equal', {}, { ...redact, source: 'shop.orders' }, '4111'],
    ['a mask as optional', {}, { mask: { pin: 'redact' } }, '4111'],
    ['the word that two names differ', {}, { exclude: ['cards'], mask: { card: 'none' } }, '4111'],
  ])('inherits %s', (_, own, broader, card) => {
    expect(changeOf(own, broader, { id: 'a', card: '4111' }).row).toEqual(['a', card]);
  });

  it('hides renamed columns, paths and the rest', () => {
    const own = { columns: { id: 'id', a: 'pin', b: 'doc.ssn' }, restColumn: 'rest', mask: { doc: 'none' } };
    const broader = { mask: { pin: 'redact', 'doc.ssn': 'redact' }, exclude: ['token', 'doc.key'] };
    const image = { id: 'a', pin: 'x', token: 'x', doc: { ssn: 'x', key: 'x' } };
    const { row } = changeOf(own, broader, image, ['id', 'a', 'b', 'rest json']);
    expect(texts(row)).toEqual(['a', '****', '****', '{"doc":{"ssn":"****"}}']);
  });

  it('hides the elements of a list, whichever mapping explodes it', () => {
    const image = { id: 'a', lines: [{ card: 'x' }] };
    const exploding = { explode: { from: 'lines', as: 'line' }, mask: { 'line.card': 'redact' } };
    expect(changeOf({}, exploding, image, ['id', 'lines json']).row[1].text).toBe('[{"card":"****"}]');
    const columns = ['id', 'item_index int', 'card'];
    for (const broader of [exploding, redact])
      expect(changeOf({ explode: 'lines' }, broader, image, columns).children).toEqual([['a', 0, '****']]);
  });

  it('hides both a key and its fields, whichever mapping has the template', () => {
    const keyTemplates = { PK: 'U#{email}' };
    const image = { id: 'a', PK: 'U#x' };
    expect(changeOf({}, { keyTemplates, mask: { email: 'redact' } }, image).row).toEqual(['a', '****']);
    for (const broader of [{ mask: { PK: 'redact' } }, { exclude: ['PK'] }])
      expect(changeOf({ keyTemplates }, broader, image, ['id', 'email']).row).toEqual(['a', '****']);
  });

  it('hides the same place in a positional row', () => {
    const broader = { ...redact, sourceColumns: ['id', 'card'] };
    const table = { ...ROWS, positional: true };
    for (const own of [{ sourceColumns: ['id', 'pan'] }, { columns: { id: '0', pan: '1' } }])
      expect(changeOf(own, broader, { 0: 'a', 1: 'x' }, ['id', 'pan'], table).row).toEqual(['a', '****']);
  });

  it('is refused, with the remedy, where it would lose its key or its list', () => {
    const image = { id: 'a', lines: [] };
    expect(() => changeOf({}, { exclude: ['id'] }, image)).toThrow(/"m1" .* \{ id: none \}/);
    expect(() =>
      changeOf({ explode: 'lines' }, { exclude: ['lines'] }, image, ['id', 'item_index int']),
    ).toThrow(/\{ lines: none \}/);
  });

  it("does not write what the broader mapping's slip would miss", () => {
    expect(() => changeOf({}, { exclude: ['crad'] }, { id: 'a', card: 'x' })).toThrow(/of mapping "m1"/);
  });

  it('keeps the event ids of a table that has no masked column, and conceals the others', () => {
    const broader = { mask: { card: 'hmac' }, hashKeySecret: 'k' };
    const plainId = (image) => insert(image, { table: ROWS }).id;
    expect(changeOf({}, broader, { id: 'a' }).id()).toBe(plainId({ id: 'a' }));
    expect(changeOf({}, broader, { id: 'a', card: 'x' }).id()).not.toBe(plainId({ id: 'a', card: 'x' }));
  });

  it('is the same object until what it inherits changes', () => {
    const own = mappingOf({ name: 'own', source: 'orders' });
    const under = (broader) => mappingsFor({ ...ROWS }, [own, mappingOf(broader)], 'sql')[0];
    expect(under({})).toBe(own);
    expect(under(redact)).toBe(under(redact));
    expect(under(redact)).not.toBe(under({ exclude: ['card'] }));
  });

  it('does not keep its table from the other sink by inheriting or by saying none', () => {
    const own = mappingOf({ name: 'own', source: 'orders', mask: { note: 'none' } });
    const both = mappingOf({ ...redact, parquet: {} });
    expect(mappingsFor(ROWS, [own, both], 'parquet')).toEqual([both]);
  });
});
