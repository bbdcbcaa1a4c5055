import { conversionsFor } from '../../event/conversions.js';
import { BadRecord } from '../../event/errors.js';
import { memoizeWeakly } from '../../event/memoize.js';
import type { Type } from '../../event/schema.js';
import type { Struct, Value } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { fold, matchName } from '../names.js';
import { descend, findColumn, stepsOf } from '../path.js';

/** What a mapping says about how rows are read. */
export interface Reading {
  readonly timeZone?: string;
  readonly absent?: 'null' | 'unchanged';
  readonly sourceColumns?: readonly string[];
  /** The columns that only an expression which names them may read. */
  withholds?(name: string): boolean;
}

/** Whether the event is an update that leaves alone every column that it lacks. */
export function isPartialUpdate({ op, fields, table }: WAEvent, { absent }: Reading): boolean {
  return (
    op === 'update' && (absent ?? (fields.isPartial ? 'unchanged' : table.format.absent)) === 'unchanged'
  );
}

const foldedSet = memoizeWeakly((names: readonly string[]) => new Set(names.map(fold)));

function withoutBlanks(image: Struct, blanks: readonly string[]): Struct {
  const isBlank = new Set(blanks);
  return Object.fromEntries(Object.entries(image).filter(([name]) => !isBlank.has(name)));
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
    const isPartial =
      event.op === 'delete' ? !event.table.format.wholeBeforeImages : isPartialUpdate(event, reading);
    const { blanks } = event.fields;
    const image = blanks && isPartial ? withoutBlanks(event.image, blanks) : event.image;
    return new Scope(image, isPartial, event, reading, numbered);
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
    const unchanged = this.event?.fields.unchanged;
    return this.isPartial || (unchanged !== undefined && foldedSet(unchanged).has(fold(name)));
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

  /** {@link read}, in the form that the source's type has as a `type`: bits as a number, say. */
  readAs(name: string, type: Type): Value | undefined {
    const value = this.read(name);
    const types = this.event?.table.types;
    // As text it would sort before every other time.
    if (
      typeof value === 'string' &&
      value[0] === '+' &&
      /^date|^timestamp/.test(types?.get(name)?.kind ?? '')
    )
      throw new BadRecord('a time after the year 9999 cannot be compared', 'mend it at the source');
    const conversions = conversionsFor(types);
    const convert = conversions?.get(
      Object.hasOwn(this.image, name) ? name : (matchName(name, conversions.keys()) ?? name),
    );
    return convert && value !== undefined ? convert(value, type) : value;
  }

  /** {@link read} for a column that goes into a document or that a path leads into, as `x` does into a point. */
  readDocument(name: string): Value | undefined {
    const types = this.event?.table.types;
    const column = types && (types.has(name) ? name : matchName(name, types.keys()));
    return column && types.get(column)?.readFrom ? this.readAs(column, { kind: 'json' }) : this.read(name);
  }

  /** {@link read} for a column's exact name, or else a dotted path. */
  readPath(path: string): Value | undefined {
    const whole = this.find(path);
    if (whole !== undefined) return whole;
    const [root = path, ...steps] = stepsOf(path);
    const start = this.readDocument(root);
    return start === undefined ? undefined : (descend(start, steps) ?? null);
  }
}
