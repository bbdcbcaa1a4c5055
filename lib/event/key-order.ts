import { isStruct, type Struct, type Value } from './value.js';

// An object lists names such as `2024` first, in rising order, wherever they were written.

/** Whether a struct has such a name. */
export function isReordered(struct: Struct): boolean {
  for (const first in struct) return /^\d+$/.test(first);
  return false;
}

/** A struct that lists its names in the order given. */
export function orderedStruct(entries: readonly (readonly [string, Value])[]): Struct {
  return listing(
    Object.fromEntries(entries),
    entries.map(([name]) => name),
  );
}

/** `struct`, listing its names in this order. It is a proxy only where an object would not do. */
export function listing(struct: Struct, names: readonly string[]): Struct {
  if (!isReordered(struct)) return struct;
  const ownKeys = () =>
    [...new Set([...names, ...Reflect.ownKeys(struct)])].filter((name) => Object.hasOwn(struct, name));
  return new Proxy(struct, { ownKeys });
}

/** The names of `struct` as they are written in the JSON that it came from, at any depth. */
export function writtenNames(struct: Struct, json: string): string[] {
  const names = Object.keys(struct);
  if (!isReordered(struct) || !/"\d+"\s*:/.test(json)) return names;
  let written = names;
  JSON.parse(json.replace(/(?<!\\)"(?=\d+"\s*:)/g, '"\\u0000'), (_, value) => {
    const found = isStruct(value) ? Object.keys(value).map((name) => name.replace(/^\0(?=\d+$)/, '')) : [];
    if (found.length === names.length && found.every((name) => Object.hasOwn(struct, name))) written = found;
    return value;
  });
  return written;
}

/** Whether it has just these names, in this order. */
export function hasNames(struct: object, names: readonly string[]): boolean {
  let at = 0;
  for (const name in struct) if (name !== names[at++]) return false;
  return at === names.length;
}
