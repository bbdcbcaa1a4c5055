import { describe, expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { BadRecord, SetupError } from '../../lib/event/errors.js';
import { Temporal } from '../../lib/event/temporal.js';
import { Projection } from '../../lib/mapping/projection.js';
import {
  event,
  ITEMS,
  insert,
  mappingOf,
  PARTIAL,
  project,
  ROWS,
  remove,
  schemaOf,
  texts,
  update,
} from './support.js';

const _ = undefined;

describe('columns', () => {
  it('matches by name, and tells null from absent', () => {
    const projection = project({ exclude: ['secret'] }, ['id', 'trade_date date', 'note', 'gone', 'secret']);
    const change = projection.apply(
      insert({ id: 'a', tradeDate: '2024-01-02', note: null, extra: 1, secret: 's' }),
    );
    expect(texts(change.row)).toEqual(['a', '2024-01-02', null, _, _]);
    expect([...projection.unmatched]).toEqual(['extra']);
    expect(projection.targetsOf('tradeDate')).toEqual([1]);
    expect(projection.sourcesOf(1)).toEqual(['tradeDate']);
  });

  it('prefers an exact name, and refuses to choose between two others', () => {
    const projection = project({}, ['id', 'user_id']);
    expect(projection.apply(insert({ id: 'a', userId: 'x', user_id: 'y' })).row).toEqual(['a', 'y']);
    const both = { id: 'a', userId: 'x', UserID: 'y' };
    expect(() => projection.apply(insert(both))).toThrow(BadRecord);
    expect(() => projection.apply(insert(both, { table: ROWS }))).toThrow(SetupError);
    const columns = ['id', 'user_id', 'userid'];
    expect(() => project({}, columns).apply(insert({ userId: 'x' }))).toThrow(/matches both/);
    const settled = project({ columns: { user_id: 'userId' }, otherColumns: 'match' }, columns);
    expect(settled.apply(insert({ id: 'a', userId: 'x' })).row).toEqual(['a', 'x', _]);
  });

  it('reads renamed, nested, typed and computed columns', () => {
    const columns = {
      id: 'Id',
      px: { from: 'Price', type: 'decimal(38,2)' },
      seen: { epoch: 'milliseconds' },
      city: 'address.city',
      dotted: 'a.b',
      blob: { encoding: 'hex' },
      origin: { expr: 'META(x, "TableName")' },
    };
    const projection = project({ columns }, [
      'id',
      'px',
      'seen timestamp',
      'city',
      'dotted',
      'blob binary',
      'origin',
      'other',
    ]);
    const Price = Decimal.from('12345678901234567890.125');
    const image = {
      Id: 'a',
      Price,
      seen: 1500,
      address: { city: 'Oslo' },
      'a.b': 'exact',
      a: { b: 'path' },
      blob: '00ff',
      other: 1,
    };
    expect(texts(projection.apply(insert(image)).row)).toEqual([
      'a',
      '12345678901234567890.13',
      '1970-01-01T00:00:01.5Z',
      'Oslo',
      'exact',
      'AP8=',
      'Orders',
      _,
    ]);
    expect(projection.unmatched.size).toBe(0);
  });

  it("reports an item's attribute that differs from a declared source only in case", () => {
    const projection = project({ columns: { px: 'price' }, otherColumns: 'match' }, ['id', 'px']);
    expect(projection.apply(insert({ id: 'a', Price: 1 })).row).toEqual(['a', _]);
    expect([...projection.unmatched]).toEqual(['Price']);
    expect(projection.apply(insert({ id: 'a', PRICE: 1 }, { table: ROWS })).row).toEqual(['a', '1']);
  });

  it('takes names that objects have by nature', () => {
    const projection = project({}, ['id', 'constructor', '__proto__']);
    expect(projection.apply(insert({ id: 'a' })).row).toEqual(['a', _, _]);
    expect(projection.apply(insert(JSON.parse('{"id":"a","__proto__":"p"}'))).row).toEqual(['a', _, 'p']);
  });

  it('names the column of a misfit, and not its value', () => {
    const apply = () => project({}, ['id', 'qty int']).apply(insert({ id: 'a', qty: 'private' }));
    expect(apply).toThrow(/^column "qty": (?!.*private)/);
  });

  it('never fills a generated column', () => {
    const schema = schemaOf(['id', 'total']);
    schema.columns[1].generated = true;
    const projection = new Projection(mappingOf(), schema);
    expect(projection.apply(insert({ id: 'a', total: 1 })).row).toEqual(['a', _]);
    expect(() => new Projection(mappingOf({ columns: { total: 'x' } }), schema)).toThrow(/computes/);
  });

  it('lists every declared column that the target lacks', () => {
    expect(() => project({ columns: { prise: 'p', zzz: 'z' } }, ['id', 'price'])).toThrow(
      /did you mean "price".*\n.*"zzz"/,
    );
  });

  it('waits for a value to show the type of a column that a growing target lacks', () => {
    const columns = { id: 'id', note: 'remark' };
    const growing = project({ columns, sql: { create: true } }, ['id']);
    expect(growing.apply(insert({ id: 'a', remark: null })).row).toEqual(['a']);
    growing.apply(insert({ id: 'a', remark: 'x' }));
    expect([...growing.unmatched]).toEqual(['remark']);
    expect(() => project({ columns, parquet: {} }, ['id']).apply(insert({ id: 'a', remark: 'x' }))).toThrow(
      SetupError,
    );
  });

  it('gives a default to an absent column, not to a null, unchanged or deleted one', () => {
    const projection = project({ columns: { id: { default: 'k' }, qty: { default: 5 } } }, ['id', 'qty int']);
    expect(projection.apply(insert({ id: 'a' })).row).toEqual(['a', 5]);
    expect(projection.apply(insert({ id: 'a', qty: null })).row).toEqual(['a', null]);
    expect(projection.apply(update(_, { id: 'a' }, { table: PARTIAL })).row).toEqual(['a', _]);
    expect(projection.apply(remove({})).row).toEqual(['k', _]);
  });

  it('names positional columns', () => {
    const table = { ...PARTIAL, positional: true };
    const projection = project({ sourceColumns: ['id', 'qty'] }, ['id', 'qty']);
    expect(projection.apply(insert({ 0: 'a', 1: '2' }, { table })).row).toEqual(['a', '2']);
    expect(() => projection.apply(insert({ 0: 'a', 2: 'x' }, { table }))).toThrow(/sourceColumns/);
  });

  it('applies the zone and the stand-in for NUL', () => {
    const projection = project({ timeZone: 'Asia/Tokyo', replaceNul: '?' }, ['id', 'at timestamp']);
    expect(texts(projection.apply(insert({ id: 'a\0', at: '2024-01-01 09:00:00' })).row)).toEqual([
      'a?',
      '2024-01-01T00:00:00Z',
    ]);
  });
});

describe('old values and partial images', () => {
  const columns = ['id int', 'qty int', 'note'];

  it('needs only the key of a delete to fit', () => {
    expect(project({}, columns).apply(remove({ id: 1, qty: 'x', note: 'n' })).row).toEqual([1, _, 'n']);
    expect(() => project({}, columns).apply(remove({ id: 'x' }))).toThrow(BadRecord);
  });

  it('reads a column that a whole before image lacks as null, and a misfit as unknown', () => {
    const row = { id: 1, qty: 2, note: 'n' };
    expect(project({}, columns).apply(update({ id: 1, qty: 'x' }, row)).before).toEqual([1, _, null]);
    expect(project({}, columns).apply(update({ qty: 1 }, row, { table: ROWS })).before).toEqual([_, 1, _]);
  });

  it('gives the old key', () => {
    const projection = project({}, ['a int', 'b int', 'c'], ['b', 'a']);
    const oldKey = (before, table) => projection.apply(update(before, { a: 1, b: 2 }, { table })).oldKey;
    expect(oldKey({ a: 9 }, ROWS)).toEqual([9, 2, _]);
    expect(oldKey({ c: 'x' }, ROWS)).toBeUndefined();
    expect(oldKey({ a: 'misfit' }, ROWS)).toBeUndefined();
    expect(oldKey({ a: 1, b: '2.0' }, ROWS)).toBeUndefined();
    expect(oldKey({ a: 9, b: 2 }, ITEMS)).toEqual([9, 2, _]);
    // A whole old image that lacks part of the key was never a row of the target.
    expect(oldKey({ a: 9 }, ITEMS)).toBeUndefined();
  });

  it('lists unchanged columns, and takes a missing key from the before image', () => {
    const change = project({}, columns).apply(update({ id: 1 }, { qty: 2 }, { table: PARTIAL }));
    expect([change.row, change.unchanged]).toEqual([[1, 2, _], [2]]);
    expect(
      project({ absent: null }, columns).apply(update(_, { id: 1 }, { table: PARTIAL })).unchanged,
    ).toBeUndefined();
    expect(project({ absent: 'unchanged' }, columns).apply(update(_, { id: 1 })).unchanged).toEqual([1, 2]);
  });

  it('follows a placeholder through paths and expressions, and refuses one in a new row', () => {
    const settings = { columns: { city: 'doc.city', size: { expr: 'LENGTH(doc)' } }, otherColumns: 'match' };
    const projection = project(settings, ['id', 'city', 'size int', 'note']);
    const more = { table: ROWS, unchanged: ['doc'] };
    expect(projection.apply(update(_, { id: 'a' }, more)).unchanged).toEqual([1, 2]);
    expect(() => projection.apply(insert({ id: 'a' }, more))).toThrow(/column "city".*unchanged/);
    expect(projection.apply(insert({ id: 'a' }, { table: ROWS, unchanged: ['unmapped'] })).op).toBe('insert');
  });

  it('clears a path that a changed document no longer has', () => {
    const projection = project({ columns: { id: 'id', city: 'doc.city' } }, ['id', 'city']);
    const change = projection.apply(update(_, { id: 'a', doc: '{"zip":1}' }, { table: PARTIAL }));
    expect([change.row, change.unchanged]).toEqual([['a', null], _]);
  });
});

describe('where', () => {
  const projection = project({ where: "status <> 'DRAFT'" }, ['id', 'status', 'qty int']);
  const [draft, open] = [
    { id: 'a', status: 'DRAFT' },
    { id: 'a', status: 'OPEN' },
  ];

  it('leaves out new rows, and never a delete', () => {
    expect(projection.apply(insert(draft))).toBeUndefined();
    expect(projection.apply(event('snapshot', { id: 'a' }))).toBeUndefined();
    expect(projection.apply(remove(draft)).op).toBe('delete');
  });

  it('deletes a row that stops matching, under its old key', () => {
    expect(projection.apply(update(open, { ...draft, id: 'b', qty: 'misfit' }))).toMatchObject({
      op: 'delete',
      row: ['a', 'OPEN', _],
    });
    expect(projection.apply(update(_, draft))).toMatchObject({ op: 'delete', row: ['a', _, _] });
    expect(projection.apply(update({ qty: 1 }, draft, { table: ROWS }))).toMatchObject({
      op: 'delete',
      row: ['a', _, 1],
    });
    expect(projection.apply(update(draft, draft))).toBeUndefined();
  });

  it('keeps an update that it cannot decide', () => {
    expect(projection.apply(update(_, { id: 'a', qty: 1 }, { table: PARTIAL })).op).toBe('update');
  });
});

describe('key templates', () => {
  const keyTemplates = { PK: 'CUSTOMER#{customerId}', SK: 'ORDER#{date}#{id}' };
  const projection = project({ keyTemplates }, ['id long', 'customer_id', 'date date']);
  const keys = { PK: 'CUSTOMER#7', SK: 'ORDER#2024-01-02#9007199254740993' };

  it('turns keys into typed columns, for deletes too', () => {
    for (const make of [insert, remove])
      expect(texts(projection.apply(make(keys)).row)).toEqual(['9007199254740993', '7', '2024-01-02']);
    expect(projection.unmatched.size).toBe(0);
    expect(projection.targetsOf('SK')).toEqual([0, 2]);
  });

  it('leaves out other entities, longer keys included', () => {
    for (const SK of ['PROFILE', `${keys.SK}#LINE#1`, 'ORDER#1']) {
      for (const make of [insert, remove]) expect(projection.apply(make({ ...keys, SK }))).toBeUndefined();
    }
  });

  it("leaves out another entity's update that has no before image", () => {
    const table = { ...ITEMS, key: ['PK', 'SK'] };
    expect(projection.apply(update(_, { ...keys, SK: 'PROFILE' }, { table }))).toBeUndefined();
  });

  it('needs a repeated field to agree, and lets a starred one hold separators', () => {
    const twice = project({ keyTemplates: { PK: 'U#{id*}', SK: 'U#{id*}' } }, ['id']);
    expect(twice.apply(insert({ PK: 'U#a#b', SK: 'U#a#b' })).row).toEqual(['a#b']);
    expect(twice.apply(insert({ PK: 'U#a', SK: 'U#b' }))).toBeUndefined();
  });

  it('deletes a row whose attribute stops fitting', () => {
    const byState = project({ keyTemplates: { state: 'OPEN#{day}' } }, ['id', 'day']);
    expect(byState.apply(update({ id: 'a', state: 'OPEN#1' }, { id: 'a', state: 'SHUT' }))).toMatchObject({
      op: 'delete',
      row: ['a', '1'],
    });
    expect(byState.apply(update(_, { id: 'a', state: 'SHUT' }))).toMatchObject({
      op: 'delete',
      row: ['a', _],
    });
    expect(byState.apply(update({ id: 'a' }, { id: 'a', state: 'SHUT' }))).toBeUndefined();
    expect(byState.apply(update(_, { id: 'a' }, { table: PARTIAL })).op).toBe('update');
    expect(byState.apply(remove({ id: 'a' })).op).toBe('delete');
  });
});

describe('explode', () => {
  const settings = {
    explode: 'lines',
    columns: { order_id: 'id', line_no: 'item_index' },
    otherColumns: 'match',
  };
  const projection = project(settings, ['order_id', 'line_no int', 'sku', 'status'], ['order_id', 'line_no']);
  const order = (...skus) => ({ id: 'a', status: 'OPEN', lines: skus.map((sku) => ({ sku })) });

  it('makes a row of each element, old and new', () => {
    const change = projection.apply(update(order('x', 'y'), order('z')));
    expect(change.row).toEqual(['a', _, _, 'OPEN']);
    expect(change.children).toEqual([['a', 0, 'z', 'OPEN']]);
    expect(change.childrenBefore.map((row) => row[2])).toEqual(['x', 'y']);
    expect([...projection.slots.keys()].filter((index) => projection.isElement(index))).toEqual([1]);
    expect(projection.apply(remove(order('x'))).children).toEqual([['a', 0, 'x', 'OPEN']]);
  });

  it('tells a list that is gone from one that is unchanged', () => {
    expect(projection.apply(update(_, { id: 'a' })).children).toEqual([]);
    expect(projection.apply(update(_, { id: 'a' }, { table: PARTIAL })).children).toBeUndefined();
  });

  it('reads JSON text, and takes a field that an element lacks for null in a partial update', () => {
    const change = projection.apply(update(_, { id: 'a', lines: '[{"sku":"x"},{}]' }, { table: PARTIAL }));
    expect(change.children.map((row) => row[2] ?? null)).toEqual(['x', null]);
    expect(change.unchanged).toEqual([3]);
  });

  it("reports an element's field that the parent's hides", () => {
    projection.apply(insert({ ...order(), lines: [{ status: 'LATE' }] }));
    expect([...projection.unmatched]).toEqual(['item.status']);
  });

  it('refuses what is not a list, and a key that all elements share', () => {
    expect(() => projection.apply(insert({ id: 'a', lines: 5 }))).toThrow(/not a list/);
    expect(() => project({ explode: 'lines' }, ['id', 'sku'])).toThrow(/tell a list's elements apart/);
  });
});

describe('the JSON column', () => {
  const projection = project({ restColumn: 'more', exclude: ['secret'] }, ['id', 'note', 'more json']);

  it('holds what has no target, exactly', () => {
    const image = { id: 'a', big: Decimal.from('12345678901234567890.5'), secret: 1 };
    expect(texts(projection.apply(insert(image)).row)).toEqual(['a', _, '{"big":12345678901234567890.5}']);
    expect(projection.unmatched.size).toBe(0);
  });

  it('is never replaced by a part of itself', () => {
    expect(projection.apply(update(_, { id: 'a', note: 'n' }, { table: PARTIAL })).unchanged).toEqual([2]);
    expect(() => projection.apply(update(_, { id: 'a', x: 1 }, { table: PARTIAL }))).toThrow(/sourceColumns/);
    expect(() => projection.apply(update(_, { id: 'a', x: 1 }, { table: ROWS, unchanged: ['doc'] }))).toThrow(
      /"doc"/,
    );
  });
});

describe('positions and ids', () => {
  it('opens an era at a restart', () => {
    const projection = project({ restartedAt: '2024-06-01T00:00:00Z' }, ['id']);
    const at = (time, offset) =>
      projection.apply(insert({ id: 'a' }, { time: Temporal.parse(time), offset }));
    const [early, late] = [at('2024-05-31T23:59:59.999999Z', '019'), at('2024-06-01T00:00:00Z', '011')];
    expect(early.position).toBe(early.event.position);
    expect(early.id()).toBe(early.event.id);
    expect(late.position > early.position).toBe(true);
    expect(late.id()).not.toBe(late.event.id);
    expect(late.sourceKey()).toBe(early.sourceKey());
  });

  it('passes a truncate on, and drops an expiry when told to', () => {
    expect(project({ where: 'id = 1' }, ['id']).apply(event('truncate', {}))).toMatchObject({
      op: 'truncate',
      row: [],
    });
    const expiry = remove({ id: 'a' }, { expired: true });
    expect(project({}, ['id']).apply(expiry).op).toBe('delete');
    expect(project({ onExpire: 'ignore' }, ['id']).apply(expiry)).toBeUndefined();
  });
});
