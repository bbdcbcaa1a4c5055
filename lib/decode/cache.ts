const MAX_ENTRIES = 2000;
const MAX_KEY_CHARACTERS = 8_000_000;

/** What was worked out from a table's name or schema. It starts afresh when full. */
export class Cache<T> {
  readonly #entries = new Map<string, T>();
  #characters = 0;

  get(key: string, make: () => T): T {
    let value = this.#entries.get(key);
    if (value !== undefined) return value;
    value = make();
    if (this.#entries.size >= MAX_ENTRIES || this.#characters > MAX_KEY_CHARACTERS) {
      this.#entries.clear();
      this.#characters = 0;
    }
    // A slice of a message would keep the whole message alive.
    this.#entries.set(structuredClone(key), value);
    this.#characters += key.length;
    return value;
  }
}
