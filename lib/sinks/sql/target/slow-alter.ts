import { setTimeout as sleep } from 'node:timers/promises';
import { digest } from '../../../event/digest.js';
import { Outage, SetupError } from '../../../event/errors.js';
import { nowSeconds } from '../../../event/temporal.js';
import type { Database, DatabaseFailure, Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { meaningOf } from '../failure.js';
import { bigint } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { displayName, type Table } from '../table.js';

/** Long enough for a statement that has been claimed to show among the database's running ones. */
const CLAIM_SECONDS = 10;
/** How long one that locked its table for a while, and then failed, is not sent again. */
const REST_SECONDS = 600;
const SLOW_MS = 5000;
const LONGEST_PAUSE_MS = 2000;

/**
 * An ALTER that rewrites its table, which may take longer than a call or a handler lasts. So it is sent
 * outside a transaction, to commit by itself. A claim in `meta` says until when nobody else may send it.
 */
export class SlowAlter {
  readonly #claim: string;
  #isOurs = false;
  /** Of another's claim, in seconds. */
  #left = 0;

  constructor(
    readonly table: Table,
    readonly statement: string,
  ) {
    this.#claim = `altering ${digest(`${displayName(table)} ${table.fingerprint}`)}`;
  }

  /** Under the lock on schemas, settles whether this process is the one to send it. */
  async claim(session: Session): Promise<this> {
    const { own, latest } = dialectOf(session);
    // It may have ended since the table was described.
    if ((await this.#isRunning(session)) || (await this.#hasChanged(session))) return this;
    const [[until = 0] = []] = await session.query(
      sql`SELECT number FROM ${raw(own('meta'))} WHERE name = ${this.#claim}${raw(latest)}`,
    );
    this.#left = Number(until) - nowSeconds();
    this.#isOurs = this.#left <= 0;
    if (this.#isOurs) await this.#claimFor(session, CLAIM_SECONDS);
    return this;
  }

  /** True if it is known to have succeeded. Otherwise it is not running, and the table is worth another look. */
  async finish(database: Database, deadline: number): Promise<boolean> {
    // Asked again, because the claim's transaction sees MySQL's catalogue as it was when that began.
    if (this.#left > 2 * CLAIM_SECONDS && !(await this.#hasChanged(database)))
      throw this.#failed(`the last try failed, and the next is in ${this.#left} seconds`);
    if (this.#isOurs && (await this.#send(database))) return true;
    for (let pause = 100; Date.now() + pause < deadline; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      await sleep(pause);
      if (!(await this.#isRunning(database))) return false;
      await this.#claimFor(database, REST_SECONDS);
    }
    throw new Outage(`"${displayName(this.table)}" is still being altered`, 'wait for it to end');
  }

  /** False if the call timed out, which leaves the statement running. */
  async #send(database: Database): Promise<boolean> {
    const started = Date.now();
    try {
      await database.query(raw(this.statement));
      return true;
    } catch (error) {
      const meaning = meaningOf(error);
      const wasSlow = Date.now() - started > SLOW_MS;
      if (wasSlow || meaning !== 'too-slow') await this.#claimFor(database, wasSlow ? REST_SECONDS : 0);
      if (meaning === 'too-slow') return false;
      if (meaning === 'outage' || meaning === 'resuming' || meaning === 'conflict') throw error;
      throw this.#failed(`the database refused (${(error as DatabaseFailure).message})`);
    }
  }

  async #hasChanged(session: Session): Promise<boolean> {
    const [[present] = []] = await session.query(sql`SELECT ${dialectOf(session).fingerprint(this.table)}`);
    return present !== this.table.fingerprint;
  }

  async #isRunning(session: Session): Promise<boolean> {
    return (await session.query(dialectOf(session).findAlter(this.table, this.statement))).length > 0;
  }

  async #claimFor(session: Session, seconds: number): Promise<void> {
    const dialect = dialectOf(session);
    const [meta, until] = [raw(dialect.own('meta')), bigint(dialect, nowSeconds() + seconds)];
    await session.query(
      sql`INSERT INTO ${meta} (name, number) VALUES (${this.#claim}, ${until}) ${raw(dialect.orSkip('name'))}`,
    );
    await session.query(sql`UPDATE ${meta} SET number = ${until} WHERE name = ${this.#claim}`);
  }

  #failed(why: string): SetupError {
    return new SetupError(
      `cannot alter "${displayName(this.table)}": ${why}`,
      `mind the views and keys that use it, and run ${this.statement}`,
    );
  }
}
