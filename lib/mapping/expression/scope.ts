import type { Struct, Value } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { fold } from '../names.js';
import { descend, findColumn, stepsOf } from '../path.js';

/** What a mapping says about how rows are read. */
export interface Reading {
  readonly timeZone?: string;
  readonly absent?: 'null' | 'unchanged';
  readonly sourceColumns?: readonly string[];
  /** The columns that only an expression which names them may read. */
  withholds?(name: string): boolean;
}

/** One image of a row, and what its missing columns mean. */
export class Scope {
  constructor(
    readonly image: Struct,
    /** A column that the image lacks is unknown, and not null. */
    readonly isPartial: boolean,
    readonly event?: WAEvent,
    readonly reading: Reading = {},
    /** The event before masks dropped any column, which is what `data[n]` counts in. */
    private readonly numbered = event,
  ) {}

  /** The row that an event carries: the new one, or for a delete the old. */
  static of(event: WAEvent, reading: Reading = {}, numbered = event): Scope {
    const { format } = event.table;
    const isPartial =
      event.op === 'delete'
        ? !format.wholeBeforeImages
        : event.op === 'update' && (reading.absent ?? format.absent) === 'unchanged';
    return new Scope(event.image, isPartial, event, reading, numbered);
  }

  /** An update's old row. */
  get before(): Scope | undefined {
    const { event } = this;
    return event?.beforeImage && this.over(event.beforeImage, !event.table.format.wholeBeforeImages);
  }

  /** Another image of the same event. */
  over(image: Struct, isPartial = this.isPartial): Scope {
    return new Scope(image, isPartial, this.event, this.reading, this.numbered);
  }

  /** Column names in the source's order. */
  get columns(): readonly string[] {
    return this.reading.sourceColumns ?? this.numbered?.columns ?? Object.keys(this.image);
  }

  get timeZone(): string {
    return this.reading.timeZone ?? 'UTC';
  }

  /** Whether the image lacks any column only because it is unchanged or unknown. */
  get hasGaps(): boolean {
    return this.isPartial || Boolean(this.event?.fields.unchanged?.length);
  }

  /** Whether some column is known to be among the gaps. One that a mask dropped is not. */
  get lacksColumns(): boolean {
    const sent = (this.image === this.event?.image && this.numbered?.image) || this.image;
    return this.hasGaps && this.columns.some((name) => !Object.hasOwn(sent, name) && this.isUnknown(name));
  }

  /** Whether a column, if the image lacks it, is unknown. */
  isUnknown(name: string): boolean {
    return (
      this.isPartial || (this.event?.fields.unchanged?.some((each) => fold(each) === fold(name)) ?? false)
    );
  }

  /** Undefined when the image lacks the column, whatever that means. */
  find(name: string): Value | undefined {
    return findColumn(this.image, name, this.event?.table.format.exactNames ?? false);
  }

  /** Undefined when the column is unknown. */
  read(name: string): Value | undefined {
    const value = this.find(name);
    return value !== undefined || this.isUnknown(name) ? value : null;
  }

  /** {@link read} for a column's exact name, or else a dotted path. */
  readPath(path: string): Value | undefined {
    const whole = this.find(path);
    if (whole !== undefined) return whole;
    const [root = path, ...steps] = stepsOf(path);
    const start = this.read(root);
    return start === undefined ? undefined : (descend(start, steps) ?? null);
  }
}
