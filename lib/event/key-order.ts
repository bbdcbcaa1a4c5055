import type { Struct, Value } from './value.js';

// An object lists names such as `2024` first, in rising order, wherever they were written.

export const isIndex = (name: string) => /^(?:0|[1-9]\d*)$/.test(name);

/** A struct that lists its names in the order given. */
export function orderedStruct(entries: readonly (readonly [string, Value])[]): Struct {
  return listing(
    Object.fromEntries(entries),
    entries.map(([name]) => name),
  );
}

/** `struct`, listing its names in this order. It is a proxy only where an object would not do. */
export function listing(struct: Struct, names: readonly string[]): Struct {
  if (!isIndex(Object.keys(struct)[0] ?? '')) return struct;
  const ownKeys = () =>
    [...new Set([...names, ...Reflect.ownKeys(struct)])].filter((name) => Object.hasOwn(struct, name));
  return new Proxy(struct, { ownKeys });
}

/** The names of a JSON object's members, as they are written. */
export function writtenNames(json: string): string[] {
  const marked = JSON.parse(json.replace(/(?<!\\)"(?=\d+"\s*:)/g, '"\\u0000'));
  return Object.keys(marked).map((name) => name.replace(/^\0(?=\d+$)/, ''));
}
