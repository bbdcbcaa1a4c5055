import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { bigint } from '../fragments.js';
import { join, raw, sql } from '../statement.js';

/**
 * The names of the quarantine objects that wait for another try. Each write reports whether any is
 * due, so a handler learns of them without a call of its own.
 */
export class WaitingList {
  constructor(readonly session: Session) {}

  get #table() {
    return raw(dialectOf(this.session).own('waiting'));
  }

  async add(name: string, dueAt: number): Promise<void> {
    const dialect = dialectOf(this.session);
    await this.session.query(
      sql`INSERT INTO ${this.#table} (name, due_at) VALUES (${name}, ${bigint(dialect, dueAt)}) ${raw(dialect.orSkip('name'))}`,
    );
  }

  async postpone(names: readonly string[], dueAt: number): Promise<void> {
    const due = bigint(dialectOf(this.session), dueAt);
    await this.session.query(sql`UPDATE ${this.#table} SET due_at = ${due} WHERE name IN (${join(names)})`);
  }

  /** Those not yet due come too, since two records may be waiting for each other. */
  async first(limit: number): Promise<string[]> {
    const rows = await this.session.query(
      sql`SELECT name FROM ${this.#table} ORDER BY due_at LIMIT ${raw(String(limit))}`,
    );
    return rows.map(([name]) => name as string);
  }

  async remove(names: readonly string[]): Promise<void> {
    if (names.length)
      await this.session.query(sql`DELETE FROM ${this.#table} WHERE name IN (${join(names)})`);
  }
}
