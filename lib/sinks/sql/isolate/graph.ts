/** Sets that are joined two at a time. `find` gives the same member for all of one set. */
export class DisjointSets<T> {
  readonly #parents = new Map<T, T>();

  find(item: T): T {
    let root = item;
    for (let next = this.#parents.get(root); next !== undefined; next = this.#parents.get(root)) root = next;
    for (let at = item; at !== root; ) {
      const next = this.#parents.get(at) as T;
      this.#parents.set(at, root);
      at = next;
    }
    return root;
  }

  join(items: readonly T[]): void {
    const [first, ...others] = new Set(items.map((item) => this.find(item)));
    for (const other of others) this.#parents.set(other, first as T);
  }
}

/**
 * The nodes in their own order, except that each comes after those that it points at. Nodes that
 * point at each other in a circle come together. This is Tarjan's algorithm, with a stack of its own,
 * since a chain can be as long as a batch.
 */
export function inDependencyOrder<T>(nodes: Iterable<T>, targetsOf: (node: T) => readonly T[]): T[][] {
  const components: T[][] = [];
  /** Each visited node's place in `open`, or infinity once it is in a component. */
  const places = new Map<T, number>();
  const open: T[] = [];
  const path: { targets: Iterator<T>; place: number; lowest: number }[] = [];
  function enter(node: T): void {
    const place = open.push(node) - 1;
    places.set(node, place);
    path.push({ targets: targetsOf(node).values(), place, lowest: place });
  }

  for (const start of nodes) {
    if (!places.has(start)) enter(start);
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const { done, value: target } = top.targets.next();
      if (!done) {
        if (places.has(target)) top.lowest = Math.min(top.lowest, places.get(target) as number);
        else enter(target);
        continue;
      }
      path.pop();
      const below = path.at(-1);
      if (below && top.lowest < top.place) below.lowest = Math.min(below.lowest, top.lowest);
      else {
        const component = open.splice(top.place).reverse();
        for (const node of component) places.set(node, Number.POSITIVE_INFINITY);
        components.push(component);
      }
    }
  }
  return components;
}
