/** The steps of a WITH clause. */
export class Steps {
  readonly #steps: string[] = [];

  /** `last` is the relation that the next step reads. */
  constructor(public last: string) {}

  /** A step that others may read by name. */
  define(name: string, sql: string): void {
    this.#steps.push(`${name} AS (\n  ${sql.replaceAll('\n', '\n  ')}\n)`);
  }

  add(name: string, sql: string): void {
    this.define(name, sql);
    this.last = name;
  }

  /** The last step's rows with more columns, less those for which the condition `kept` fails. */
  extend(name: string, columns: Readonly<Record<string, string>>, kept?: string): void {
    const added = Object.entries(columns).map(([column, sql]) => `${sql} AS ${column}`);
    const rows = `SELECT *,\n  ${added.join(',\n  ')}\nFROM ${this.last} AS c`;
    this.add(name, kept ? `SELECT * FROM (${rows}) AS judged\nWHERE ${kept}` : rows);
  }

  /** Leaves these steps as they are. */
  copy(): Steps {
    const copy = new Steps(this.last);
    copy.#steps.push(...this.#steps);
    return copy;
  }

  toString(): string {
    return `WITH ${this.#steps.join(',\n')}`;
  }
}
