import type { StreamRecord } from '../decode/record.js';
import { digest } from '../event/digest.js';
import { Outage, SetupError } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import type { Store } from '../files/store.js';
import { type Erasure, Erasures } from '../mapping/erasures.js';
import type { SinkName } from '../mapping/route.js';
import { ErasureFile } from '../sinks/erasure-file.js';

const FORMAT_VERSION = 1;
export const BAD = 'bad/';
export const WAITING = 'waiting/';

export interface Problem {
  /** The source table, if the record could be read that far. */
  readonly table?: string;
  readonly mapping?: string;
  readonly reason: string;
  readonly waiting?: boolean;
}

export interface QuarantineEntry {
  /** As it was delivered: not masked. */
  readonly record: StreamRecord;
  /** When it was first set aside, in ISO 8601. */
  readonly since: string;
  readonly problems: readonly Problem[];
  /** For a record that waits. The first release did not store it. */
  readonly wait?: Wait;
}

export interface Wait {
  /** Where each refused write was going. Another command's mapping may have the same name, and go elsewhere. */
  readonly goals: readonly Goal[];
  /** The signs of the writes that may free it. Without them, any write may. */
  readonly awaits?: readonly string[];
}

export interface Goal extends Required<Pick<Problem, 'table' | 'mapping'>> {
  readonly target: string;
  /** A digest of the settings that choose the mapping's rows. */
  readonly filter: string;
}

/** One object in quarantine. */
export interface QuarantineObject {
  readonly key: string;
  readonly sink: SinkName;
  readonly entries: readonly QuarantineEntry[];
}

export function isWaiting({ problems }: QuarantineEntry): boolean {
  return problems.some((problem) => problem.waiting);
}

export function idOf({ record }: Pick<QuarantineEntry, 'record'>): string {
  return digest(JSON.stringify(record));
}

const erasuresOf = memoizeWeakly((all: readonly Erasure[]) => new Erasures(all));

/** Records that could not be written, with their reasons, in a folder or a bucket. */
export class Quarantine {
  readonly erasures: ErasureFile<Erasure>;

  constructor(readonly store: Store) {
    this.erasures = new ErasureFile(store, 'erasures.json');
  }

  /** Gives the key. The same records get the same key, so a batch delivered again adds nothing. */
  async keepBad(sink: SinkName, entries: readonly QuarantineEntry[]): Promise<string> {
    const name = Buffer.from(digest(entries.map(idOf).join()), 'base64url').toString('hex');
    return this.write({ key: `${BAD}${sink}/${name}.json`, sink, entries });
  }

  /** Leaves out what has been erased, even while it was writing. */
  async write(object: QuarantineObject): Promise<string> {
    await this.#writeSurviving(object).catch((error: Error) => {
      if (error instanceof SetupError) throw error;
      throw new Outage(
        `cannot write to the quarantine at ${this.store.location} (${error.name})`,
        'check that it exists and may be written',
      );
    });
    return object.key;
  }

  async #writeSurviving({ key, sink, entries: all }: QuarantineObject): Promise<void> {
    for (let known = await this.erasures.read(), isStored = false; ; isStored = true) {
      const entries = known.length
        ? (await import('./erased-records.js')).survivors(all, erasuresOf(known))
        : all;
      if (!entries.length && all.length && !isStored) return;
      await this.store.put(key, JSON.stringify({ version: FORMAT_VERSION, sink, entries }));
      const latest = await this.erasures.read();
      if (latest === known) return;
      known = latest;
    }
  }

  async read(key: string): Promise<QuarantineObject | undefined> {
    const stored = await readJsonObject(this.store, key);
    if (stored === undefined) return undefined;
    const { version, sink, entries } = stored as QuarantineObject & { version: unknown };
    if (version !== FORMAT_VERSION || !Array.isArray(entries)) {
      throw new SetupError(
        `${this.store.location}/${key} is not in quarantine format ${FORMAT_VERSION}`,
        'upgrade Tailrace, or move it away',
      );
    }
    return { key, sink, entries };
  }
}

export async function readJsonObject(store: Store, key: string): Promise<object | undefined> {
  const bytes = await store.get(key);
  try {
    return bytes && Object(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    // The parser's own message would quote the records.
    throw new SetupError(`${store.location}/${key} is not JSON`, 'move it away');
  }
}
