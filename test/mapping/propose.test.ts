import { describe, expect, it } from 'vitest';
import { formatType, parseType } from '../../lib/event/type-name.js';
import { Projection } from '../../lib/mapping/projection.js';
import { proposeSchema } from '../../lib/mapping/propose.js';
import { ITEMS, insert, mappingOf, ROWS, remove, update } from './support.js';

/** Also checks that the mapping compiles against its own proposal. */
function propose(settings, ...events) {
  const mapping = mappingOf({ parquet: {}, ...settings });
  const schema = proposeSchema(mapping, events);
  new Projection(mapping, schema);
  return [schema.columns.map(({ name, type }) => `${name} ${formatType(type)}`).join(', '), schema.key];
}

describe('proposeSchema', () => {
  it('takes wire types, in an order that does not depend on the items', () => {
    const items = [
      insert({ n: 1, id: 'a', day: '2024-01-01', no: null }),
      insert({ id: 'b', b: new Uint8Array(1), l: [], y: true }),
    ];
    const expected = ['id string, b binary, day string, l json, n decimal, y boolean', ['id']];
    expect(propose({}, ...items)).toEqual(expected);
    expect(propose({}, ...items.reverse())).toEqual(expected);
  });

  it('takes text for a column whose wire types disagree', () => {
    expect(propose({}, insert({ id: 1 }), insert({ id: 'a' }), insert({ id: 2 }))[0]).toBe('id string');
  });

  it("prefers declarations, then the source's types", () => {
    const types = new Map([
      ['z', parseType('int')],
      ['id', parseType('long')],
      ['Price', parseType('double')],
    ]);
    const columns = {
      key: 'id',
      px: { from: 'Price', type: 'decimal(9,2)' },
      n: { expr: 'z + 1' },
      e: { expr: 'z' },
    };
    const events = [insert({ id: 1, z: null }, { table: { ...ROWS, types, key: ['id'] } })];
    expect(propose({ columns, otherColumns: 'match' }, ...events)).toEqual([
      'key long, px decimal(9,2), n decimal, e string, z int',
      ['key'],
    ]);
  });

  it('follows masks and exclusions, and adds the JSON column', () => {
    const settings = {
      mask: { pin: 'redact', ssn: 'drop', 'doc.a': 'drop' },
      exclude: ['x'],
      restColumn: 'rest',
    };
    expect(propose(settings, insert({ id: 'a', pin: 1, ssn: 2, x: 3, doc: { a: 1 } }))[0]).toBe(
      'id string, doc json, pin string, rest json',
    );
  });

  it("keys an entity by its templates' fields, and takes no other entity's columns", () => {
    const table = { ...ITEMS, key: ['PK', 'SK'] };
    const events = [
      insert({ PK: 'C#1', SK: 'O#2', total: 1 }, { table }),
      insert({ PK: 'C#1', SK: 'PROFILE', name: 'n' }, { table }),
    ];
    expect(propose({ keyTemplates: { PK: 'C#{customer}', SK: 'O#{order}' } }, ...events)).toEqual([
      'customer string, order string, total decimal',
      ['customer', 'order'],
    ]);
    expect(propose({ keyTemplates: { PK: 'C#{customer}', SK: 'PROFILE' } }, ...events)).toEqual([
      'customer string, name string',
      ['customer'],
    ]);
  });

  it('takes only the key from rows that fail the filter, and skips bad records', () => {
    const events = [
      remove({ id: 'a', n: 0, other: 1 }),
      update(undefined, { id: 'b', n: 0, more: 1 }),
      insert({ id: 'c', n: 'bad' }),
    ];
    expect(propose({ where: 'n > 0' }, ...events)).toEqual(['id string', ['id']]);
  });

  it("adds an element's fields and index", () => {
    expect(propose({ explode: 'lines' }, insert({ id: 'a', lines: [{ sku: 'x' }] }))).toEqual([
      'id string, sku string, item_index int',
      ['id', 'item_index'],
    ]);
    expect(propose({ explode: { from: 'tags', as: 'tag' } }, insert({ id: 'a', tags: ['x'] }))[0]).toBe(
      'id string, tag string, item_index int',
    );
  });

  it('gives a key only where it is known', () => {
    expect(propose({}, insert({ id: 1 }, { table: ROWS }))[1]).toBeUndefined();
    expect(propose({ keyColumns: ['id'] }, insert({ ID: 1 }, { table: ROWS }))[1]).toEqual(['ID']);
  });
});
