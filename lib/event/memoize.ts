const MAX_ENTRIES = 10_000;
const MAX_KEY_CHARACTERS = 8_000_000;

/**
 * Remembers results by key. Keys come from records, so the memory starts afresh when it is full.
 * `source` is what the key stands for, where the result is made from that.
 */
export function memoize<T, S extends unknown[]>(compute: (key: string, ...source: S) => T): typeof compute {
  const results = new Map<string, T>();
  let characters = 0;
  return (key, ...source) => {
    let result = results.get(key);
    if (result !== undefined || results.has(key)) return result as T;
    if (results.size === MAX_ENTRIES || characters > MAX_KEY_CHARACTERS) {
      results.clear();
      characters = 0;
    }
    result = compute(key, ...source);
    // A slice of a message would keep the whole message alive.
    results.set(structuredClone(key), result);
    characters += key.length;
    return result;
  };
}

/** Remembers a result for as long as its object lives. */
export function memoizeWeakly<K extends object, T extends object>(compute: (key: K) => T): (key: K) => T {
  const results = new WeakMap<K, T>();
  return (key) => {
    let result = results.get(key);
    if (!result) {
      result = compute(key);
      results.set(key, result);
    }
    return result;
  };
}
