import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { groupBy, slices, sum } from '../event/collections.js';
import { digest } from '../event/digest.js';
import { SetupError } from '../event/errors.js';
import { mapAtOnce } from '../event/promises.js';
import { nowSeconds } from '../event/temporal.js';
import type { StoredObject } from '../files/store.js';
import type { Mapping } from '../mapping/settings.js';
import type { NoticeListener, Sink, SinkResult, WaitingList } from '../sinks/sink.js';
import { addTo, emptySummary, type Summary } from './deliver.js';
import {
  idOf,
  isWaiting,
  type Quarantine,
  type QuarantineEntry,
  type QuarantineObject,
  WAITING,
} from './quarantine.js';
import { Retry } from './retry.js';
import { expire, GIVE_UP_SECONDS, joinCopies, type Outline, outlineOf } from './waiting-entries.js';

/** How many objects a batch looks through. The scheduled retry sees them all. */
const OBJECTS_WATCHED = 1000;
const OBJECTS_AT_ONCE = 200;
const READS_AT_ONCE = 16;
const RECORDS_AT_ONCE = 10_000;
/** For this long a record is tried whenever it may be free. Then the pauses after a vain try grow with its age. */
const EAGER_SECONDS = 60;
const LONGEST_PAUSE_SECONDS = 900;
/** By now the sink that an object waits for would have given it up, if there still were one. */
const ABANDONED_SECONDS = 2 * GIVE_UP_SECONDS;
/** An object is listed before it is stored, and no invocation lasts longer than this. */
const STORING_SECONDS = 900;

const NOTHING = outlineOf([]);

/**
 * Records that may only be early, such as a child before its parent. They are tried until they land.
 *
 * Any number of processes may work here at once. No key is used twice, and an object is deleted only after
 * what is left of it has been stored under a new key, so the last copy of a record always survives. An
 * object belongs to the sink that lists it, so several can share a bucket.
 */
export class WaitingRoom {
  /** Objects never change, so each is read once to learn what it waits for. */
  readonly #outlines = new Map<string, Outline>();
  /** Shows in a key which store it was put in. */
  readonly #storeMark: string;

  constructor(
    readonly quarantine: Quarantine,
    readonly sink: Sink,
    readonly list: WaitingList,
    readonly onNotice?: NoticeListener,
  ) {
    this.#storeMark = Buffer.from(digest(quarantine.store.location), 'base64url').toString('hex', 0, 4);
  }

  /** Gives the key. */
  async admit(entries: readonly QuarantineEntry[]): Promise<string> {
    const { name: sink } = this.sink;
    const key = `${WAITING}${sink}/${nowSeconds()}.${this.#storeMark}.${randomUUID()}.json`;
    await this.list.add(key, 0);
    await this.quarantine.write({ key, sink, entries });
    this.#outlines.set(key, outlineOf(entries));
    return key;
  }

  async has(key: string): Promise<boolean> {
    return (await this.list.first(Number.POSITIVE_INFINITY)).includes(key);
  }

  /** Tries what a batch may have freed. `admitted` holds the batch's own early records. */
  async retryFreed(
    { signs, admitted }: Pick<SinkResult, 'signs'> & { readonly admitted?: string },
    mappings: readonly Mapping[],
    deadline?: number,
  ): Promise<Summary> {
    const own = this.#outlines.get(admitted ?? '') ?? NOTHING;
    const listed = await this.list.first(OBJECTS_WATCHED);
    await this.#readOutlines(listed);
    const isFreed = this.#freedBy([signs]);
    const freed = listed.filter((key) => {
      const { ids, since } = this.#outlines.get(key) ?? NOTHING;
      return (
        key !== admitted && (isFreed(key) || nowSeconds() - since >= GIVE_UP_SECONDS || overlap(ids, own.ids))
      );
    });
    if (!freed.length) return emptySummary();
    const summary = await this.#retryInRounds(freed.concat(admitted ?? []), listed, mappings, deadline);
    await this.#rest(freed);
    return summary;
  }

  /** Looks in the store first, so that a paused cluster is woken only if something waits. */
  async retryAll(mappings: readonly Mapping[], deadline?: number): Promise<Summary> {
    const stored: StoredObject[] = [];
    for await (const object of this.quarantine.store.list(`${WAITING}${this.sink.name}/`))
      stored.push(object);
    if (!stored.length) return emptySummary();
    const listed = new Set(await this.list.first(Number.POSITIVE_INFINITY));
    const keys = stored.map(({ key }) => key).filter((key) => listed.has(key));
    const total = await this.#retryInRounds(keys, keys, mappings, deadline);
    for (const { key, modified } of stored) {
      if (listed.has(key) || nowSeconds() - modified.getTime() / 1000 < ABANDONED_SECONDS) continue;
      const object = await this.#read(key);
      if (object)
        total.quarantined += (await this.#replace([object], object.entries.map(expire))).quarantined;
    }
    return total;
  }

  /** A record that lands may free another, so this goes on through `all` for as long as some do. */
  async #retryInRounds(
    first: readonly string[],
    all: readonly string[],
    mappings: readonly Mapping[],
    deadline = Number.POSITIVE_INFINITY,
  ): Promise<Summary> {
    const total = emptySummary();
    const present = new Set(all);
    for (let keys = first; keys.length; ) {
      const signs: SinkResult['signs'][] = [];
      total.waiting = 0;
      for await (const objects of this.#inGroups(keys, deadline)) {
        const { retry, changed, entries } = await this.#retry(objects, mappings, deadline);
        const { replaced, admitted, quarantined } = await this.#replace(changed, entries);
        addTo(total, { ...retry.summary, quarantined });
        for (const key of replaced) present.delete(key);
        for (const key of admitted) present.add(key);
        if (!entries.every(isWaiting)) signs.push(...retry.signs);
      }
      keys = signs.length && [...present].some(this.#freedBy(signs)) ? [...present] : [];
    }
    return total;
  }

  async *#inGroups(keys: readonly string[], deadline: number): AsyncIterable<QuarantineObject[]> {
    let group: QuarantineObject[] = [];
    for (const some of slices(keys, READS_AT_ONCE)) {
      if (Date.now() >= deadline) return;
      const objects = await mapAtOnce(some, READS_AT_ONCE, (key) => this.#read(key));
      group.push(...objects.filter((object) => object !== undefined));
      if (group.length < OBJECTS_AT_ONCE && sum(group, ({ entries }) => entries.length) < RECORDS_AT_ONCE)
        continue;
      yield group;
      group = [];
    }
    if (group.length) yield group;
  }

  /** Gives the objects that the try has changed or that share a record, and the entries to keep in their place. */
  async #retry(objects: readonly QuarantineObject[], mappings: readonly Mapping[], deadline: number) {
    const stored = objects.flatMap(({ entries }) => entries);
    const copies = [...groupBy(stored, idOf).values()];
    const retry = new Retry(copies.map(joinCopies), this.sink, this.onNotice);
    const after = (await retry.run(mappings, deadline)).map(expire);
    const outcomes = new Map(copies.flatMap((same, place) => same.map((entry) => [entry, after[place]])));
    const repeated = new Set(copies.filter(({ length }) => length > 1).flat());
    const isAsItWas = (entry: QuarantineEntry) =>
      !repeated.has(entry) && isDeepStrictEqual(entry, outcomes.get(entry));
    const changed = objects.filter(({ entries }) => !entries.every(isAsItWas));
    const entries = new Set(
      changed.flatMap((object) => object.entries.flatMap((entry) => outcomes.get(entry) ?? [])),
    );
    return { retry, changed, entries: [...entries] };
  }

  async #replace(objects: readonly QuarantineObject[], entries: readonly QuarantineEntry[]) {
    const bad = entries
      .filter((entry) => entry.problems.length && !isWaiting(entry))
      .map(({ wait, ...entry }) => entry);
    if (bad.length) await this.quarantine.keepBad(this.sink.name, bad);
    const admitted: string[] = [];
    for (const some of slices(entries.filter(isWaiting), RECORDS_AT_ONCE))
      admitted.push(await this.admit(some));
    const replaced = objects.map(({ key }) => key);
    await mapAtOnce(replaced, READS_AT_ONCE, (key) => this.quarantine.store.delete(key));
    await this.list.remove(replaced);
    for (const key of replaced) this.#outlines.delete(key);
    return { replaced, admitted, quarantined: bad.length };
  }

  /** A busy table may seem to free a record with every batch, so those that were tried in vain rest a while. */
  async #rest(keys: readonly string[]): Promise<void> {
    const ageOf = (key: string) => nowSeconds() - (this.#outlines.get(key) ?? NOTHING).since;
    const resting = keys.filter((key) => ageOf(key) >= EAGER_SECONDS);
    const pause = Math.min(...resting.map((key) => Math.ceil(ageOf(key) / 10)), LONGEST_PAUSE_SECONDS);
    if (resting.length) await this.list.postpone(resting, nowSeconds() + pause);
  }

  #freedBy(writes: readonly SinkResult['signs'][]): (key: string) => boolean {
    let made: (ReadonlySet<string> | undefined)[] | undefined;
    return (key) => {
      const { awaits, ids } = this.#outlines.get(key) ?? NOTHING;
      if (!ids.size) return false;
      made ??= writes.map((signs) => signs?.());
      return made.some((signs) => !signs || !awaits || overlap(awaits, signs));
    };
  }

  /** Also takes off the list the names whose objects will never be found. */
  async #readOutlines(listed: readonly string[]): Promise<void> {
    const present = new Set(listed);
    for (const key of this.#outlines.keys()) if (!present.has(key)) this.#outlines.delete(key);
    const unread = listed.filter((key) => !this.#outlines.has(key));
    await mapAtOnce(unread, READS_AT_ONCE, (key) => this.#read(key));
    const [gone, undated]: [string[], string[]] = [[], []];
    for (const key of unread.filter((each) => !this.#outlines.has(each))) {
      const [, seconds, mark] = /\/(\d+)\.(\w+)\.[^/]+$/.exec(key) ?? [];
      // A command that was given another quarantine finds none of this one's objects.
      const isHere = mark === this.#storeMark;
      if (!seconds) undated.push(key);
      if (nowSeconds() - Number(seconds) > (isHere ? STORING_SECONDS : ABANDONED_SECONDS)) gone.push(key);
      else if (!isHere) this.#outlines.set(key, NOTHING);
    }
    await this.list.remove(gone);
    // The first release's keys tell neither, so they stay listed for the scheduled retry alone.
    if (undated.length) await this.list.postpone(undated, Number.MAX_SAFE_INTEGER);
  }

  /** Undefined if it is not there, or cannot be understood. */
  async #read(key: string): Promise<QuarantineObject | undefined> {
    try {
      const object = await this.quarantine.read(key);
      if (!object) this.#outlines.delete(key);
      else if (!this.#outlines.has(key)) this.#outlines.set(key, outlineOf(object.entries));
      return object;
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      this.onNotice?.(error);
      this.#outlines.set(key, NOTHING);
      return undefined;
    }
  }
}

function overlap(a: ReadonlySet<string>, b: ReadonlySet<string>): boolean {
  if (a.size > b.size) return overlap(b, a);
  for (const each of a) if (b.has(each)) return true;
  return false;
}
