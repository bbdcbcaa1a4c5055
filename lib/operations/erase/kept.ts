import type { StreamRecord } from '../../decode/record.js';
import { Outage, SetupError, unlessBad } from '../../event/errors.js';
import { parseJson } from '../../event/json.js';
import { keysOf, type Store } from '../../files/store.js';
import { Erasures } from '../../mapping/erasures.js';
import { RecordEraser } from '../../pipeline/erased-records.js';
import { BAD, Quarantine, type QuarantineEntry, WAITING } from '../../pipeline/quarantine.js';
import { MAX_RACES, readNote, saveNote } from '../../sinks/lake/notes.js';
import type { Sink } from '../../sinks/sink.js';
import { LAMBDA_FAILURES } from '../quarantine/entries.js';
import type { Findings, Found, Place } from './place.js';
import type { Request } from './request.js';

/** How one kind of stored object holds its records. */
interface Shelf<T = unknown> {
  readonly kind: Found['kind'];
  readonly store: Store;
  readonly prefixes: readonly string[];
  /** The object with each record as `edit` leaves it. Undefined when none is left. */
  edited(stored: T, edit: (record: StreamRecord) => StreamRecord | undefined): T | undefined;
}

function quarantineShelf(store: Store): Shelf<{ entries?: QuarantineEntry[] }> {
  return {
    kind: 'quarantine',
    store,
    prefixes: [BAD, WAITING],
    edited(stored, edit) {
      const entries = stored.entries?.map((entry) => ({
        ...entry,
        record: edit(entry.record) as StreamRecord,
      }));
      const left = entries?.filter(({ record }) => record !== undefined);
      return left?.length === 0 ? undefined : { ...stored, entries: left };
    },
  };
}

function failureShelf(store: Store): Shelf<{ payload?: string }> {
  return {
    kind: 'failures',
    store,
    prefixes: [LAMBDA_FAILURES],
    edited(stored, edit) {
      if (!stored.payload) return stored;
      const event = parsePayload(stored.payload);
      const Records = event.Records.map(edit).filter((record) => record !== undefined);
      return Records.length ? { ...stored, payload: JSON.stringify({ ...event, Records }) } : undefined;
    },
  };
}

function parsePayload(text: string): { Records: StreamRecord[] } {
  const event = unlessBad(() => parseJson(text)) && JSON.parse(text);
  if (!Array.isArray(event?.Records))
    throw new SetupError('its records cannot be read', 'look through it yourself, or delete it');
  return event;
}

/** The raw records in quarantine, and in Lambda's failure destination. */
export class KeptPlace implements Place {
  readonly name = 'the quarantine';

  constructor(
    readonly quarantine: Store,
    readonly failures: Store,
    readonly request: Request,
    /** They list the objects that wait. */
    readonly sinks: readonly Sink[],
  ) {}

  survey(findings: Findings): Promise<void> {
    return this.#sweep(findings, false);
  }

  record(): Promise<void> {
    const { request } = this;
    return new Quarantine(this.quarantine).erasures.add(
      request.subjects.flatMap((subject) => request.erasuresOf(subject)),
    );
  }

  remove(findings: Findings): Promise<void> {
    return this.#sweep(findings, true);
  }

  async #sweep(findings: Findings, removes: boolean): Promise<void> {
    const { request } = this;
    const subjects = new Map(
      request.subjects.flatMap((subject) =>
        request
          .erasuresOf(subject)
          .map(
            (erasure) =>
              [removes ? erasure : { ...erasure, until: Number.POSITIVE_INFINITY }, subject] as const,
          ),
      ),
    );
    const erasures = new Erasures([...subjects.keys()]);
    let doubts = 0;
    for (const shelf of [quarantineShelf(this.quarantine), failureShelf(this.failures)] as Shelf[]) {
      const { kind, store, prefixes } = shelf;
      if (kind === 'quarantine' || store !== this.quarantine) findings.add(kind, store.location, 0);
      for (const key of (await Promise.all(prefixes.map((prefix) => keysOf(store, prefix)))).flat()) {
        await findings.noting(`${store.location}/${key}`, async () => {
          const { erasers, changed } = await this.#edit(shelf, key, erasures, removes);
          if (changed) findings.add(kind, store.location, changed);
          doubts += erasers.filter(({ isInDoubt }) => isInDoubt).length;
          for (const [erasure, seconds] of erasers.flatMap(({ taken }) => [...taken]))
            subjects.get(erasure)?.seenAt(seconds);
        });
      }
    }
    if (doubts)
      findings.notes.add(
        `${doubts} of the kept records cannot be read well enough to tell, and stay; see tailrace quarantine show --reveal.`,
      );
  }

  /** An object that has gone needs nothing: whoever replaced it has left out what is erased. */
  async #edit({ store, edited }: Shelf, key: string, erasures: Erasures, removes: boolean) {
    for (let race = 0; race < MAX_RACES; race++) {
      const { value: stored, version } = await readNote(store, key);
      const erasers: RecordEraser[] = [];
      let changed = 0;
      const value =
        stored &&
        edited(stored, (record) => {
          const eraser = new RecordEraser(record, erasures);
          const left = eraser.surviving();
          erasers.push(eraser);
          if (left !== record) changed++;
          return left;
        });
      if (changed && removes && !value) {
        await store.delete(key);
        if (key.startsWith(WAITING))
          for (const { waitingList } of this.sinks) await waitingList?.remove([key]);
      } else if (changed && removes && !(await saveNote(store, key, { value, version }))) continue;
      return { erasers, changed };
    }
    throw new Outage('it keeps changing', 'erase again');
  }
}
