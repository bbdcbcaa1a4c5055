/** A small seeded generator (mulberry32), so that a failure can be replayed. */
export function seeded(seed: number) {
  let state = seed;
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (limit: number) => Math.floor(next() * limit);
  return {
    below,
    chance: (probability: number) => next() < probability,
    oneOf: <T>(items: readonly T[]) => items[below(items.length)],
    /** Moves each item up to `reach` places. */
    shuffle: <T>(items: readonly T[], reach = items.length * 100) =>
      items
        .map((item, index) => ({ item, place: index + next() * reach }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
    batches<T>(items: readonly T[], largest: number) {
      const batches: T[][] = [];
      for (let start = 0; start < items.length; start += batches.at(-1)?.length ?? 0) {
        batches.push(items.slice(start, start + 1 + below(largest)));
      }
      return batches;
    },
  };
}

export type Random = ReturnType<typeof seeded>;
