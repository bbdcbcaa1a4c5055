import { expect, it } from 'vitest';
import { readObjects } from '../../lib/files/json/read.js';
import { JsonSource } from '../../lib/library/files.js';
import { scratchFile, textRows, typeNames } from '../support/files.js';

const read = (content, options?) => JsonSource(scratchFile('in.json', content), options).toDataStream();

it.each([
  ['an array', '[{"a":1},{"a":2}]'],
  ['lines', '{"a":1}\n{"a":2}\n'],
  ['lines from Windows', '\ufeff{"a":1}\r\n\r\n{"a":2}'],
  ['UTF-16', Buffer.from('\ufeff[{"a":1},{"a":2}]', 'utf16le')],
  ['indented objects', '{\n "a": 1\n}\n{\n "a": 2\n}'],
])('reads %s', async (_, content) => {
  expect(await textRows(read(content))).toEqual([['1'], ['2']]);
});

it('finds a type that holds every value', async () => {
  const stream = read(`
    {"id":6705362103919221351,"px":1,"zip":"0916","tags":[],"who":{"name":"a"},"odd":1}
    {"id":2,"px":0.12345678901234567890123,"tags":["x"],"who":{"age":3},"odd":"1","late":true}`);
  expect(await typeNames(stream)).toEqual({
    id: 'long',
    px: 'decimal(38,23)',
    zip: 'string',
    tags: 'list<string>',
    who: 'struct<name:string,age:int>',
    odd: 'json',
    late: 'boolean',
  });
  expect(await textRows(stream)).toEqual([
    ['6705362103919221351', '1', '0916', '[]', '{"name":"a","age":null}', '1', null],
    ['2', '0.12345678901234567890123', null, '["x"]', '{"name":null,"age":3}', '"1"', 'true'],
  ]);
});

it('keeps the order of names that are numbers', async () => {
  const [row] = await read('{"id":1,"2024":2,"2023":{"1":"\\"7\\":"}}').collect();
  expect(JSON.stringify(row)).toBe('{"id":1,"2024":2,"2023":{"1":"\\"7\\":"}}');
});

it('reads declared dates in their format', async () => {
  const stream = read('{"d":"03/01/2024"}', { types: { d: 'date' }, dateFormat: 'MM/dd/yyyy' });
  expect(await textRows(stream)).toEqual([['2024-03-01']]);
});

it('finds the end of an object wherever a chunk ends', async () => {
  const objects = [{ a: '}"\\', b: { c: ['{'] } }, { a: '\\"' }];
  async function* characters() {
    yield* JSON.stringify(objects);
  }
  const found = [];
  for await (const batch of readObjects(characters())) found.push(...batch.map(({ fields }) => fields));
  expect(found).toEqual(objects);
});

it.each([
  ['[{"a":1},\n{"a":2}', /line 2: the JSON array is never closed/],
  ['{"a":1}\n{"a":', /line 2: the JSON object is never closed/],
  ['{"a":1}\n{a:2}', /line 2: the text is not valid JSON/],
  ['{"a":NaN}', /line 1: .*JSON has no NaN/],
  ['{"a":"NaN",}', /line 1: .*remove the comma/],
  ['[1,2]', /line 1: expected a JSON object/],
  [`{"a":${'['.repeat(100)}${']'.repeat(100)}}`, /nests deeper/],
])('refuses %j', async (content, message) => {
  await expect(read(content).count()).rejects.toThrow(message);
});
