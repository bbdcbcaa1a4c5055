import { keyText } from '../../event/digest.js';
import { BadRecord } from '../../event/errors.js';
import type { Struct } from '../../event/value.js';
import { type Operation, type SourceTable, WAEvent } from '../../event/wa-event.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Row } from '../row.js';
import { type Clock, sourceTable } from '../sql/events.js';
import type { LiveChange, LiveTable } from './live-table.js';

/** The column in which events carry a row's index. It is their source key. */
export const ROW_INDEX = '(row index)';

/** Turns a live table's updates, given in order, into events. */
export class LiveEvents {
  readonly #table: SourceTable;
  readonly #clock: Clock;
  /** The source columns that make the target's key. None where the row index does, or in log mode. */
  readonly #keyColumns: readonly string[];
  readonly #owners = new Map<string, number>();

  constructor({ name, schema }: LiveTable, { keyColumns = [], columns = {} }: Mapping, clock: Clock) {
    const index = { name: ROW_INDEX, type: { kind: 'long' } } as const;
    this.#table = sourceTable(name, { columns: [...schema.columns, index], key: [ROW_INDEX] });
    this.#clock = clock;
    const sources = keyColumns.map((column) => columns[column]?.from);
    this.#keyColumns = sources.every((source) => source !== undefined) ? sources : [];
  }

  /** Every key is given up before any is taken, so rows may trade keys within an update. */
  of(changes: readonly LiveChange[]): WAEvent[] {
    const events: WAEvent[] = [];
    const stays = ({ before, after }: LiveChange) =>
      before && after && this.#keyOf(before) === this.#keyOf(after);
    for (const change of changes) {
      if (!change.before || stays(change)) continue;
      this.#owners.delete(this.#keyOf(change.before));
      events.push(this.#event('delete', change.index, change.before));
    }
    for (const change of changes) {
      const { index, before, after } = change;
      if (!after) continue;
      this.#claim(index, after);
      events.push(
        stays(change) ? this.#event('update', index, after, before) : this.#event('insert', index, after),
      );
    }
    return events;
  }

  #keyOf(row: Row): string {
    return keyText(this.#keyColumns.map((name) => row.get(name)));
  }

  /** The sink would let the second row replace the first. */
  #claim(index: number, row: Row): void {
    if (this.#keyColumns.length === 0) return;
    const key = this.#keyOf(row);
    const owner = this.#owners.get(key) ?? index;
    if (owner !== index) {
      throw new BadRecord(
        `rows ${owner} and ${index} of "${this.#table.name}" have the same ${this.#keyColumns.join(', ')}`,
        'modify the first, or choose other keyColumns',
      );
    }
    this.#owners.set(key, index);
  }

  #event(op: Operation, index: number, row: Row, before?: Row): WAEvent {
    const imageOf = (each: Row): Struct => ({ ...each.toObject(), [ROW_INDEX]: index });
    const images = { image: imageOf(row), beforeImage: before && imageOf(before) };
    return new WAEvent({ table: this.#table, op, ...images, ...this.#clock() });
  }
}
