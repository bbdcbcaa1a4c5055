import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SetupError } from '../../lib/event/errors.js';
import { loadMappings, parseMappings } from '../../lib/mapping/load.js';
import { mappingJsonSchema } from '../../lib/mapping/settings.js';
import { parameterName, parameterValue } from '../../lib/mapping/ssm/parameter.js';
import { validateMapping } from '../../lib/mapping/validate.js';
import { mappingOf } from './support.js';

const MINIMAL = 'name: m\nsource: T\nsql:\n';
const FULL = {
  name: 'orders',
  source: 'Orders',
  where: "status <> 'DRAFT'",
  absent: null,
  columns: {
    id: 'Id',
    same: null,
    px: { from: 'Price', type: 'decimal(38,5)', default: 0 },
    sku: 'item.sku',
  },
  otherColumns: 'match',
  explode: 'lines',
  mask: { email: 'redact', card: { method: 'partial', keepLast: 4 } },
  restartedAt: '2024-01-01T00:00:00Z',
  sql: { table: 'x.${table}', mode: 'log', operationColumn: 'op', logPreviousValues: false },
  parquet: {},
};

describe('validation', () => {
  it('fills in the defaults', () => {
    expect(parseMappings(MINIMAL, 'f')).toMatchObject([
      {
        otherColumns: 'match',
        timeZone: 'UTC',
        onTruncate: 'quarantine',
        sql: { table: '${table}', mode: 'replicate', maxColumns: 500 },
      },
    ]);
    expect(validateMapping(FULL)).toMatchObject({
      absent: 'null',
      columns: { id: { from: 'Id' }, same: {} },
      explode: { as: 'item' },
    });
  });

  it("ignores log mode's settings in replicate mode", () => {
    expect(mappingOf({ sql: { operationColumn: 'op', logPreviousValues: true } })).toEqual(mappingOf());
  });

  it('reports every problem of every mapping, with the nearest name', () => {
    const text =
      '- { name: a, sorce: T, sql: { tabel: t, mode: logg }, columns: { p: { typ: int } } }\n- { name: b, source: 5, sql: {} }';
    expect(() => parseMappings(text, 'f')).toThrow(
      [
        'f (a): source: this setting is required; add it',
        'f (a): columns.p: unknown setting "typ"; did you mean "type"?',
        'f (a): sql.mode: unknown value "logg"; did you mean "log"?',
        'f (a): sql: unknown setting "tabel"; did you mean "table"?',
        'f (a): unknown setting "sorce"; did you mean "source"?',
        'f (b): source: must be text; put it in quotes',
      ].join('\n'),
    );
  });

  it.each([
    [{ sql: undefined }, /add sql or parquet/],
    [{ name: '../x' }, /name: use up to 128/],
    [{ timeZone: 'Mars/Olympus' }, /timeZone: name an IANA/],
    [{ restartedAt: '2024-01-01' }, /restartedAt: write an instant/],
    [{ where: 'a =' }, /where: at character 4/],
    [{ mask: { a: 'hash' } }, /mask.a: unknown value "hash"; use one of drop/],
    [{ mask: { a: 'partial' } }, /keepFirst or keepLast/],
    [{ keyTemplates: { PK: '{a}{b}' } }, /keyTemplates.PK: two fields touch/],
    [{ columns: { a: { type: 'varchar' } } }, /columns.a.type: unknown type/],
    [{ columns: { a: 5 } }, /columns.a: must be text/],
    [{ columns: { a: { from: 'x', expr: 'y' } } }, /not both/],
    [{ columns: { a: { type: 'int', default: 'x' } } }, /columns.a.default/],
    [{ columns: { a: 'x' }, sql: { positionColumn: 'a' } }, /two settings fill/],
    [{ sql: 'orders' }, /sql: must be settings/],
    [{ sql: { table: '${tabel}' } }, /only \$\{table\}/],
    [{ sql: { batchSize: 0 } }, /sql.batchSize: must be at least 1/],
    [{ sql: { softDelete: {} } }, /column, timeColumn or both/],
    [{ sql: { mode: 'log', softDelete: { column: 'd' } } }, /is for replicate mode/],
    [
      { sql: { mode: 'log', historyView: 'v' } },
      /needs sql.positionColumn.*\n.*eventTimeColumn.*\n.*operationColumn/,
    ],
  ])('refuses %j', (settings, message) => expect(() => mappingOf(settings)).toThrow(message));
});

describe('files', () => {
  it('keeps every digit of a default', () => {
    const [{ columns }] = parseMappings(`${MINIMAL}columns: { a: { default: 12345678901234567890.5 } }`, 'f');
    expect(columns.a.default).toBe('12345678901234567890.5');
  });

  const laughs = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join(
    '\n',
  );

  it.each([
    ['', /holds no mapping/],
    ['name: [', /f: cannot be read as YAML or JSON: .*line 1/],
    ['a: { type: decimal(38,5) }', /quote it/],
    ['source: *', /quote any text that starts with \*/],
    [`${MINIMAL}source: U`, /"source" is set twice/],
    [`${MINIMAL}---\n${MINIMAL}`, /two mappings are named "m"/],
    [`a0: &a0 x\n${laughs}`, /alias/],
    ['a: &a [*a]', SetupError],
    ['['.repeat(50_000), /nests deeper/],
    ['- '.repeat(50_000), /nests deeper/],
    ['#'.repeat(2 ** 20 + 1), /larger than 1 MiB/],
  ])('refuses text %#', (text, error) => expect(() => parseMappings(text, 'f')).toThrow(error));

  it('reads a folder as Windows saves it', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'mappings-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    await expect(loadMappings(folder)).rejects.toThrow(/no mappings/);
    writeFileSync(join(folder, 'a.YAML'), `\ufeff${MINIMAL.replaceAll('\n', '\r\n')}`);
    writeFileSync(join(folder, 'b.json'), `\ufeff${JSON.stringify([FULL], null, '\t')}`, 'utf16le');
    writeFileSync(join(folder, 'README.md'), '# Notes');
    expect((await loadMappings(folder)).map(({ name }) => name)).toEqual(['m', 'orders']);
    await expect(loadMappings(join(folder, 'none'))).rejects.toThrow(/no such file/);
  });
});

describe('parameters', () => {
  it('hold the same mapping, without its defaults', () => {
    const mapping = validateMapping(FULL);
    expect(parseMappings(parameterValue(mapping), 'p')).toEqual([mapping]);
    expect(validateMapping(mapping)).toEqual(mapping);
    expect(parameterValue(mappingOf())).toBe('{"name":"m","source":"*","sql":{}}');
  });

  it('refuse what SSM would', () => {
    expect(() => parameterValue(mappingOf({ exclude: ['é'.repeat(4100)] }))).toThrow(/holds 8192/);
    expect(() => parameterValue(mappingOf({ where: "a = '{{'" }))).toThrow(/SSM refuses/);
    for (const path of ['no/slash', '/aws/x', '/a b', '/a'.repeat(15)]) {
      expect(() => parameterName(path, { name: 'm' })).toThrow(SetupError);
    }
  });
});

it('has a JSON Schema that agrees with the validator', () => {
  const schema = mappingJsonSchema();
  const isValid = new Ajv({ strict: false }).compile(schema);
  const accepts = (value) => isValid(value);
  expect([FULL, [FULL], { ...FULL, sorce: 'T' }, { ...FULL, onExpire: 'x' }].map(accepts)).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(schema.definitions.mapping.required).toEqual(['name', 'source']);
  expect(schema.definitions.mapping.properties.where.description).toBeTruthy();
});
