import { expect, it } from 'vitest';
import { SOURCES } from './feeds.js';
import { documentedTypes, matrixHolds } from './matrix.js';

matrixHolds('lake');

it.each(SOURCES)(
  "docs/types.md lists $name's types, and what each needs without a schema",
  ({ name, types }) => {
    const needs = types.map(({ name, spellings: [{ bareNeeds = {}, needsSchema }] }) => [
      name,
      needsSchema
        ? 'the schema'
        : Object.entries(bareNeeds)
            .map((setting) => setting.join(': '))
            .join(', '),
    ]);
    const told = Array.from(documentedTypes().get(name) ?? [], ([name, cells]) => [name, cells[3]]);
    expect(Object.fromEntries(told)).toEqual(Object.fromEntries(needs));
  },
);
