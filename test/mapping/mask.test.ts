import { createHmac } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { BadRecord } from '../../lib/event/errors.js';
import { Json } from '../../lib/event/value.js';
import { insert, mappingOf, PARTIAL, project, ROWS, remove, texts, update } from './support.js';

const hashKey = Buffer.from('a key of more than sixteen bytes');
const token = (text) => createHmac('sha256', hashKey).update(text).digest('hex');
const keyed = (settings, columns, key?) =>
  project({ hashKeySecret: 'k', ...settings }, columns, key, { hashKey });
const everything = ({ row, before, children = [], childrenBefore = [] }) =>
  JSON.stringify([row, before, ...children, ...childrenBefore].map(texts));

describe('methods', () => {
  const partial = { method: 'partial', keepFirst: 1, keepLast: 2 };
  const pattern = { method: 'pattern', pattern: '***-**-####' };

  it.each([
    ['redact', 'secret', '****'],
    ['drop', 'secret', undefined],
    ['hmac', 'secret', token('secret')],
    ['hmac', Decimal.from('2.20'), token('2.2')],
    ['hmac', null, null],
    ['hmac', ['a'], `["${token('a')}"]`],
    [partial, '😀bcdef', '😀***ef'],
    [partial, 'abc', '****'],
    [partial, { a: 'secret' }, '****'],
    [pattern, '123-45-6789', '***-**-6789'],
    [pattern, '123456789', '****'],
    [pattern, '123 45 6789', '****'],
  ])('masks by %j: %j', (method, v, expected) => {
    expect(keyed({ mask: { v: method } }, ['id', 'v']).apply(insert({ id: 'a', v })).row[1]).toBe(expected);
  });
});

describe('reach', () => {
  it('covers before images, paths, expressions and the JSON column', () => {
    const settings = {
      mask: { email: 'hmac', 'cards.number': 'redact', 'profile.ssn': 'drop' },
      columns: {
        loud: { expr: 'UPPER(email)' },
        all: { expr: 'DATA(x)' },
        old: { expr: 'BEFORE(x)' },
        first: { expr: 'data[1]' },
        card: 'cards[0].number',
      },
      otherColumns: 'match',
      restColumn: 'rest',
    };
    const projection = keyed(settings, [
      'id',
      'email',
      'loud',
      'all json',
      'old json',
      'first',
      'card',
      'rest json',
    ]);
    const item = {
      id: 'a',
      EMail: 'SECRET',
      email: 'SECRET',
      cards: [{ number: 'SECRET', kind: 'visa' }],
      profile: { SSN: 'SECRET' },
    };
    for (const change of [update(item, item), remove(item)].map((each) => projection.apply(each))) {
      expect(everything(change)).not.toContain('SECRET');
      expect(change.row[1]).toBe(token('SECRET'));
      expect(change.row[7].text).toContain('"cards":[{"number":"****","kind":"visa"}],"profile":{}');
    }
  });

  it.each([
    ['{"ssn":"SECRET","n":1}', '{"ssn":"****","n":1}'],
    [new Json('[{"ssn":"SECRET"}]'), '[{"ssn":"****"}]'],
    ['{"ssn":"SECRET"', '"****"'],
    [{ 7: { ssn: 'SECRET' } }, '{"7":{"ssn":"****"}}'],
  ])('reaches into the document %j, or masks it whole', (doc, expected) => {
    const projection = project({ mask: { 'doc.ssn': 'redact' } }, ['id', 'doc json']);
    expect(projection.apply(insert({ id: 'a', doc }, { table: ROWS })).row[1].text).toBe(expected);
  });

  it.each(['lines.card', 'lines[].card', 'item.card', 'card'])('covers child rows as %s', (path) => {
    const projection = keyed(
      { explode: 'lines', mask: { [path]: 'hmac' } },
      ['id', 'item_index int', 'card'],
      ['id', 'item_index'],
    );
    expect(projection.apply(insert({ id: 'a', lines: [] })).children).toEqual([]);
    expect(projection.apply(insert({ id: 'a', lines: [{ card: '1' }] })).children).toEqual([
      ['a', 0, token('1')],
    ]);
    expect(
      [...projection.slots.values()].filter(({ isMasked }) => isMasked).map(({ index }) => index),
    ).toEqual([2]);
  });

  it('masks each element of an exploded list of values', () => {
    const projection = keyed(
      { explode: { from: 'emails', as: 'email' }, mask: { emails: 'hmac' } },
      ['id int', 'item_index int', 'email'],
      ['id', 'email'],
    );
    expect(projection.apply(insert({ id: 1, emails: ['x'] })).children).toEqual([[1, 0, token('x')]]);
  });

  it.each(['email', 'PK'])('covers a key and its template field alike, from %s', (name) => {
    const projection = keyed(
      { keyTemplates: { PK: 'USER#{email}' }, mask: { [name]: 'hmac' } },
      ['email', 'pk'],
      ['email'],
    );
    expect(projection.apply(insert({ PK: 'USER#x' })).row).toEqual([token('x'), token('USER#x')]);
  });

  it('does not take a dropped column for an unchanged one', () => {
    const projection = project({ mask: { pin: 'drop' }, columns: { id: 'id', all: { expr: 'DATA(x)' } } }, [
      'id',
      'all json',
    ]);
    expect(projection.apply(update(undefined, { id: 'a', pin: 1 }, { table: PARTIAL })).row[1].text).toBe(
      '{"id":"a"}',
    );
    expect(projection.apply(update({ n: 1 }, { id: 'a', pin: 1 }, { table: PARTIAL })).unchanged).toEqual([
      1,
    ]);
  });

  it('filters on the real value', () => {
    const projection = project({ where: "email LIKE '%.org'", mask: { email: 'redact' } }, ['id', 'email']);
    expect(projection.apply(insert({ id: 'a', email: 'x.org' })).row).toEqual(['a', '****']);
  });

  it('keeps excluded columns and paths out of whole rows', () => {
    const projection = project({ exclude: ['a', 'b.c'], columns: { id: 'id', all: { expr: 'DATA(x)' } } }, [
      'id',
      'all json',
    ]);
    expect(projection.apply(insert({ id: 'k', a: 1, b: { c: 2, d: 3 } })).row[1].text).toBe(
      '{"id":"k","b":{"d":3}}',
    );
  });
});

it('keeps an excluded column from whole rows, even where another column reads it or a key holds it', () => {
  const expressions = ['DATA(x)', 'DATAORDERED(x)', 'BEFORE(x)', 'data[1]', 'before[1]', 'data[2]'];
  const settings = {
    keyTemplates: { PK: 'U#{email}' },
    exclude: ['ssn', 'email'],
    columns: {
      id: 'id',
      tail: { expr: 'SUBSTRING(ssn, 7)' },
      ...Object.fromEntries(expressions.map((expr, n) => [`e${n}`, { expr }])),
    },
  };
  const item = { id: 'a', ssn: 'SECRET1234', PK: 'U#SECRET' };
  const change = project(settings, Object.keys(settings.columns)).apply(update(item, item));
  expect(change.row[1]).toMatch(/234$/);
  expect(change.row[2]).toBe('{"id":"a"}');
  expect(everything(change)).not.toContain('SECRET');
});

describe('set-ups that are refused', () => {
  it('refuses a lossy mask on a key, however the key reads it', () => {
    expect(() => project({ mask: { id: 'redact' } }, ['id'])).toThrow(/same key/);
    expect(() => project({ mask: { ssn: 'drop' }, columns: { id: { expr: 'UPPER(ssn)' } } }, ['id'])).toThrow(
      /same key/,
    );
    expect(() => project({ mask: { PK: 'redact' }, keyTemplates: { PK: 'U#{id}' } }, ['id'])).toThrow(
      /same key/,
    );
  });

  it('refuses a column that cannot hold the mask, and a missing key', () => {
    expect(() => project({ mask: { n: 'redact' } }, ['id', 'n int'])).toThrow(/gives text/);
    expect(() => mappingOf({ mask: { n: 'hmac' } })).toThrow(/hashKeySecret/);
  });
});

describe('a misspelt mask', () => {
  const item = { id: 'a', email: 'SECRET', address: { street: 'SECRET' } };
  const columns = ['id', 'email', 'address json'];

  it('fails validation when the columns are all named', () => {
    expect(() => mappingOf({ columns: { email: 'email' }, mask: { emial: 'redact' } })).toThrow(
      /did you mean "email"/,
    );
    expect(() => mappingOf({ columns: { contact: 'email' }, mask: { contact: 'redact' } })).toThrow(
      /write "email"/,
    );
  });

  it.each(['emial', 'address.stret', 'adress.street'])('refuses the record when %s is a slip', (path) => {
    for (const make of [insert, remove]) {
      expect(() => project({ mask: { [path]: 'redact' } }, columns).apply(make(item))).toThrow(BadRecord);
    }
    const optional = project({ mask: { [path]: { method: 'redact', optional: true } } }, columns);
    expect(() => optional.apply(insert(item))).toThrow(BadRecord);
  });

  it('writes no row, and only the key of a delete, when it names something else altogether', () => {
    const projection = project({ mask: { mailbox: 'redact' }, where: "id = 'a'" }, columns);
    expect(() => projection.apply(insert(item))).toThrow(/optional: true/);
    expect(projection.apply(remove(item)).row).toEqual(['a', undefined, undefined]);
    expect(() => projection.apply(update(item, { id: 'b' }))).toThrow(BadRecord);
  });

  it('is caught when only the before image has the real column', () => {
    const projection = project({ mask: { 'address.stret': 'redact' } }, columns);
    expect(() => projection.apply(update(item, { id: 'a', address: null }))).toThrow(
      /"address.street" instead/,
    );
  });

  it('is told from a sparse column', () => {
    expect(project({ mask: { ssn: 'redact' } }, ['id', 'ssn']).apply(insert({ id: 'a' })).op).toBe('insert');
    expect(
      project({ mask: { ssn: { method: 'drop', optional: true } } }, ['id']).apply(
        insert({ id: 'a', sku: 1 }),
      ).op,
    ).toBe('insert');
    expect(project({ mask: { ssn: 'drop' } }, ['id']).apply(insert({ id: 'b' })).op).toBe('insert');
  });

  const growing = (mask, more = {}) =>
    project({ mask, restColumn: 'rest', ...more }, ['id', 'rest json'], ['id'], { grows: true });

  it.each([
    ['email', 'email_address'],
    ['mailbox', 'email'],
    ['passwd', 'password'],
    ['ssn', 'socialSecurityNumber'],
    ['date_of_birth', 'dob'],
    ['card_no', 'card_number'],
  ])('refuses an item that lacks %s and has %s, unless the mask is optional', (name, real) => {
    const record = insert({ id: 'a', [real]: 'SECRET' });
    expect(() => growing({ [name]: 'drop' }).apply(record)).toThrow(`has "${real}", unmasked`);
    expect(growing({ [name]: { method: 'drop', optional: true } }).apply(record).op).toBe('insert');
  });

  it('refuses a row that lacks the column, unless it is a partial one', () => {
    const projection = growing({ user_pin: 'drop' });
    const row = { id: 'a', code: 'SECRET' };
    expect(() => projection.apply(insert(row, { table: ROWS }))).toThrow(/optional: true/);
    expect(everything(projection.apply(remove(row, { table: ROWS })))).not.toContain('SECRET');
    const withoutNulls = { ...ROWS, format: { ...ROWS.format, omitsNulls: true } };
    expect(() => projection.apply(insert(row, { table: withoutNulls }))).toThrow(/optional: true/);
    const partial = update(undefined, { id: 'a', user: 1 }, { table: { ...PARTIAL, key: ['id', 'user'] } });
    expect(project({ mask: { user_pin: 'drop' } }, ['id', 'user']).apply(partial).op).toBe('update');
  });

  it.each([null, { kind: 'visa' }, undefined])(
    'takes an item whose card is %j for a sparse one, once the target has that column',
    (card) => {
      const record = insert({ id: 'a', ...(card !== undefined && { card }) });
      const mask = { 'card.number': 'redact' };
      expect(project({ mask }, ['id', 'card json'], ['id'], { grows: true }).apply(record).op).toBe('insert');
    },
  );

  it('is not excused by a mask on a namesake elsewhere', () => {
    const projection = growing({ emial: 'drop', 'boss.email': 'drop' });
    expect(() => projection.apply(insert({ id: 'a', email: 'x' }))).toThrow(/"email" instead/);
  });

  it('refuses a record whose columns have no names', () => {
    const record = insert({ 0: 'a', 1: 'SECRET' }, { table: { ...ROWS, positional: true } });
    expect(() => growing({}, { exclude: ['pin'] }).apply(record)).toThrow(/set sourceColumns/);
  });
});

describe('a misspelt exclude', () => {
  it.each([
    [{ exclude: ['pasword'] }, ['password']],
    [{ exclude: ['pasword'], restColumn: 'rest' }, ['rest json']],
    [{ exclude: ['pasword'], columns: { id: 'id', all: { expr: 'DATA(x)' } } }, ['all json']],
    [{ exclude: ['doc.snn'] }, ['doc json']],
    [{ exclude: ['dco.ssn'], columns: { id: 'id', doc: 'doc' } }, ['doc json']],
    [{ exclude: ['crad'], explode: 'lines', sql: { mode: 'log' } }, ['card']],
  ])('refuses a record that would write the real column: %j', (settings, columns) => {
    const item = { id: 'a', password: 'x', doc: { ssn: 'x' }, lines: [{ card: 'x' }] };
    for (const make of [insert, remove])
      expect(() => project(settings, ['id', ...columns]).apply(make(item))).toThrow(/^exclude .* instead/);
  });

  it.each([
    ['lacks anything like it', { exclude: ['token'] }, { note: 'x' }],
    ['has both', { exclude: ['notes'] }, { note: 'x', Notes: 'y' }],
    ['has one that is said to be another', { exclude: ['notes'], mask: { note: 'none' } }, { note: 'x' }],
    ['has one that is asked for', { exclude: ['notes'], columns: { id: 'id', note: 'note' } }, { note: 'x' }],
    ['has one that the target lacks', { exclude: ['tags'] }, { note: 'x', tag: 'y' }],
    ['has only its key like it', { exclude: ['uid'] }, { note: 'x' }],
  ])('writes a record that %s', (_, settings, item) => {
    expect(project(settings, ['id', 'note']).apply(insert({ id: 'a', ...item })).row).toEqual(['a', 'x']);
  });
});

describe('ids', () => {
  it('are keyed when the source key is masked', () => {
    const [plain, masked] = [project({}, ['id']), keyed({ mask: { id: 'hmac' } }, ['id'])];
    const changes = [
      plain.apply(insert({ id: 'a' })),
      masked.apply(insert({ id: 'a' })),
      masked.apply(insert({ id: 'b' })),
    ];
    expect(new Set(changes.flatMap((change) => [change.id(), change.sourceKey()])).size).toBe(6);
    expect(masked.apply(insert({ id: 'a' })).id()).toBe(changes[1].id());
    expect(() => project({ mask: { id: 'drop' } }, ['n'], ['n']).apply(insert({ id: 'a', n: 1 }))).toThrow(
      /hashKeySecret/,
    );
  });

  it.each([{ table: ROWS }, { identityIsShared: true }])(
    'do not depend on a hidden value unless keyed: %j',
    (more) => {
      const settings = { mask: { pin: 'redact' } };
      const idOf = (projection, id, pin) => projection.apply(insert({ id, pin }, more)).id();
      const [bare, withKey] = [project(settings, ['id', 'pin']), keyed(settings, ['id', 'pin'])];
      expect(idOf(bare, 'a', '1')).toBe(idOf(bare, 'a', '2'));
      expect(idOf(bare, 'a', '1')).not.toBe(idOf(bare, 'b', '1'));
      expect(idOf(withKey, 'a', '1')).not.toBe(idOf(withKey, 'a', '2'));
      expect(idOf(withKey, 'a', '1')).not.toBe(insert({ id: 'a', pin: '1' }, more).id);
    },
  );
});
