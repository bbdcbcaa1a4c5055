const MAX_ENTRIES = 10_000;

/** Remembers results by name. Names come from records, so the memory has a limit. */
export function memoize<T>(compute: (name: string) => T): (name: string) => T {
  const results = new Map<string, T>();
  return (name) => {
    let result = results.get(name);
    if (result === undefined && !results.has(name)) {
      if (results.size === MAX_ENTRIES) results.clear();
      result = compute(name);
      results.set(name, result);
    }
    return result as T;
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
