import { groupBy, slices } from '../event/collections.js';
import { nowSeconds } from '../event/temporal.js';
import { keysOf } from '../files/store.js';
import type { Mapping } from '../mapping/settings.js';
import type { Sink, WaitingList } from '../sinks/sink.js';
import { addTo, DecodedBatch, deliver, emptySummary, type Summary } from './deliver.js';
import {
  idOf,
  isWaiting,
  type Quarantine,
  type QuarantineEntry,
  type QuarantineObject,
  WAITING,
} from './quarantine.js';

const OBJECTS_AT_ONCE = 200;
const RECORDS_AT_ONCE = 10_000;
/** For this long a record is tried after every batch. Then the pauses grow with its age. */
const EAGER_SECONDS = 60;
const LONGEST_PAUSE_SECONDS = 900;
const GIVE_UP_SECONDS = 24 * 3600;

/** Records that may only be early, such as a child before its parent. They are tried until they land. */
export class WaitingRoom {
  constructor(
    readonly quarantine: Quarantine,
    readonly sink: Sink,
    readonly list: WaitingList,
  ) {}

  async admit(entries: readonly QuarantineEntry[]): Promise<void> {
    const key = await this.quarantine.keepWaiting(this.sink.name, entries);
    await this.list.add(key, nextTry(entries));
  }

  async retryDue(mappings: readonly Mapping[], deadline?: number): Promise<Summary> {
    return this.#retry(await this.list.first(OBJECTS_AT_ONCE), mappings, deadline);
  }

  /** Looks in the store, so that a paused cluster is woken only if something waits. */
  async retryAll(mappings: readonly Mapping[], deadline = Number.POSITIVE_INFINITY): Promise<Summary> {
    const keys = await keysOf(this.quarantine.store, `${WAITING}${this.sink.name}/`);
    const total = emptySummary();
    for (const some of slices(keys, OBJECTS_AT_ONCE)) {
      if (Date.now() < deadline) addTo(total, await this.#retry(some, mappings, deadline));
    }
    return total;
  }

  async #retry(keys: readonly string[], mappings: readonly Mapping[], deadline?: number): Promise<Summary> {
    const objects: QuarantineObject[] = [];
    const gone: string[] = [];
    const records = new Map<string, QuarantineEntry['record']>();
    for (const key of keys) {
      if (records.size >= RECORDS_AT_ONCE) break;
      const object = await this.quarantine.read(key);
      if (object) objects.push(object);
      else gone.push(key);
      for (const entry of object?.entries ?? []) records.set(idOf(entry), entry.record);
    }
    const batch = new DecodedBatch([...records.values()]);
    const { summary, problems, unfinished } = await deliver(batch, mappings, this.sink, deadline);
    const untouched: QuarantineObject[] = [];
    const placed = new Set<string>();
    let quarantined = 0;
    for (const object of objects) {
      const left = object.entries.flatMap((entry) => {
        const id = idOf(entry);
        const record = records.get(id) as QuarantineEntry['record'];
        const found = unfinished.has(record) ? entry.problems : (problems.get(record) ?? []);
        // What another mapping refused is said only once if it was written in part, so it is not forgotten.
        const earlier = settled(entry).filter(
          ({ mapping }) => !found.some((each) => each.mapping === mapping),
        );
        // A record that was delivered twice need only be kept once.
        const still = placed.has(id) ? earlier : [...earlier, ...found];
        if (!still.length) return [];
        placed.add(id);
        return [expire({ ...entry, problems: still })];
      });
      const [waiting, bad] = [left.filter(isWaiting), left.filter((entry) => !isWaiting(entry))];
      const hasNews = waiting.flatMap(settled).length > object.entries.flatMap(settled).length;
      if (waiting.length === object.entries.length && !hasNews) {
        untouched.push(object);
        continue;
      }
      if (bad.length) await this.quarantine.keepBad(this.sink.name, bad);
      if (waiting.length) await this.admit(waiting);
      quarantined += bad.length;
      await this.quarantine.store.delete(object.key);
      gone.push(object.key);
    }
    await this.list.remove(gone);
    for (const [dueAt, same] of groupBy(untouched, (object) => nextTry(object.entries))) {
      const names = same.map(({ key }) => key);
      await this.list.postpone(names, dueAt);
    }
    return { ...emptySummary(), applied: summary.applied, quarantined, waiting: summary.waiting };
  }
}

const settled = ({ problems }: QuarantineEntry) => problems.filter(({ waiting }) => !waiting);
const ageOf = ({ since }: QuarantineEntry) => (Date.now() - Date.parse(since)) / 1000;

function nextTry(entries: readonly QuarantineEntry[]): number {
  const age = entries.reduce((youngest, entry) => Math.min(youngest, ageOf(entry)), GIVE_UP_SECONDS);
  return nowSeconds() + (age < EAGER_SECONDS ? 0 : Math.min(Math.ceil(age / 10), LONGEST_PAUSE_SECONDS));
}

function expire(entry: QuarantineEntry): QuarantineEntry {
  if (ageOf(entry) < GIVE_UP_SECONDS) return entry;
  return {
    ...entry,
    problems: entry.problems.map(({ waiting, ...problem }) =>
      waiting ? { ...problem, reason: `${problem.reason}; it waited a day` } : problem,
    ),
  };
}
