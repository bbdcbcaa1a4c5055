/** An iterator that meets many kinds of collection costs an object for each item, and an index does not. */
const listOf = <T>(items: Iterable<T>): readonly T[] => (Array.isArray(items) ? items : [...items]);

/** Node 20 has no `Map.groupBy`. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const [list, groups] = [listOf(items), new Map<K, T[]>()];
  let group: T[] | undefined;
  for (let at = 0, last: K | undefined; at < list.length; at++) {
    const key = keyOf(list[at] as T);
    if (key !== last) group = groups.get(key);
    if (group) group.push(list[at] as T);
    else {
      group = [list[at] as T];
      groups.set(key, group);
    }
    last = key;
  }
  return groups;
}

export function sum<T>(items: Iterable<T>, amountOf: (item: T) => number): number {
  const list = listOf(items);
  let total = 0;
  for (let at = 0; at < list.length; at++) total += amountOf(list[at] as T);
  return total;
}

/** Runs of items, in order, each within both limits. An item heavier than the limit goes alone. */
export function chunk<T>(
  items: Iterable<T>,
  weightOf: (item: T) => number,
  maxWeight: number,
  maxCount = Number.POSITIVE_INFINITY,
): T[][] {
  const chunks: T[][] = [];
  let weight = 0;
  for (const item of items) {
    const last = chunks.at(-1);
    const more = weightOf(item);
    if (last && last.length < maxCount && weight + more <= maxWeight) {
      last.push(item);
      weight += more;
    } else {
      chunks.push([item]);
      weight = more;
    }
  }
  return chunks;
}

export function slices<T>(items: Iterable<T>, count: number): T[][] {
  return chunk(items, () => 1, count);
}

export function mapValues<A, B>(record: Readonly<Record<string, A>>, convert: (value: A) => B) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}

/** The first of each kind of plain data, in order. */
export function distinct<T>(items: Iterable<T>): T[] {
  return Array.from(groupBy(items, (item) => JSON.stringify(item)).values(), ([first]) => first as T);
}
