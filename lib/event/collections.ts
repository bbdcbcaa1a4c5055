/** Node 20 has no `Map.groupBy`. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function sum<T>(items: Iterable<T>, amountOf: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += amountOf(item);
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
