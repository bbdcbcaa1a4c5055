import { BadRecord } from '../event/errors.js';
import type { Position } from '../event/position.js';
import type { Operation, WAEvent } from '../event/wa-event.js';
import type { Scope } from './expression/scope.js';
import type { Identities } from './identity.js';
import type { MappedRow, RowChange } from './row-change.js';
import type { Pass, RowReader } from './row-reader.js';
import type { Slot } from './slots.js';

/** What all the changes of one projection and wire format share. */
export interface Context {
  readonly reader: RowReader;
  readonly identities: Identities;
  readonly keySlots: readonly (Slot | undefined)[];
}

const OLD_KEY: Pass = { keysOnly: true, mustFit: 'key', defaults: 'all' };

/** A `RowChange` that works out its ids and old values only when asked. Asking never throws `BadRecord`. */
export class Change implements RowChange {
  readonly position: Position;
  unchanged: readonly number[] | undefined;
  children: readonly MappedRow[] | undefined;
  childrenBefore: readonly MappedRow[] | undefined;
  readonly #context: Context;
  /** The event with its columns named, before masking. */
  readonly #named: WAEvent;
  /** The event's own row, masked. */
  readonly #scope: Scope;
  #id: string | undefined;
  #before: MappedRow | undefined;

  constructor(
    readonly event: WAEvent,
    readonly op: Operation,
    readonly row: MappedRow,
    context: Context,
    named: WAEvent,
    scope: Scope,
  ) {
    this.position = context.identities.positionOf(event);
    this.#context = context;
    this.#named = named;
    this.#scope = scope;
  }

  id(): string {
    this.#id ??= this.#context.identities.idOf(this.#named, this.#scope.event as WAEvent);
    return this.#id;
  }

  sourceKey(): string | undefined {
    return this.#context.identities.sourceKeyOf(this.#named, this.op !== this.event.op);
  }

  get before(): MappedRow | undefined {
    const old = this.#before || this.op !== 'update' ? undefined : this.#scope.before;
    if (old) this.#before = this.#context.reader.readBeside(old, this.row);
    return this.#before;
  }

  keyBefore(): MappedRow | undefined {
    const old = this.op === 'update' ? this.#scope.before : undefined;
    if (!old) return undefined;
    const { reader, keySlots } = this.#context;
    let cells: MappedRow;
    try {
      cells = reader.read(old, OLD_KEY);
    } catch (error) {
      // The target cannot hold a row under a key that does not fit it.
      if (error instanceof BadRecord) return undefined;
      throw error;
    }
    const key = keySlots.map((slot) => slot && cells[slot.index]);
    if (!old.isPartial) return key;
    if (key.every((cell) => cell === undefined || cell === null)) return undefined;
    return key.map((cell, at) => (cell === undefined ? this.row[keySlots[at]?.index ?? -1] : cell));
  }
}
