import { digest, keyPart, keyText } from './digest.js';
import type { Diagnosis } from './errors.js';
import type { Sending } from './imprint.js';
import { toJson } from './json.js';
import { writtenNames } from './key-order.js';
import { type Position, positionOf } from './position.js';
import type { Conventions, Type } from './schema.js';
import type { Temporal } from './temporal.js';
import { field, type Struct, type Value } from './value.js';

export type Operation = 'insert' | 'update' | 'delete' | 'snapshot' | 'truncate';

/** What holds for every event of one wire format. */
export interface Format {
  readonly name: string;
  /** What an update means by leaving a column out. */
  readonly absent: 'null' | 'unchanged';
  /** Before images hold the whole row, so a column that one leaves out was null. */
  readonly wholeBeforeImages?: boolean;
  /** A row may leave out the columns that are null. */
  readonly omitsNulls?: boolean;
  /** The source's log may be set to leave unchanged columns out. One that became null is among the old values. */
  readonly mayOmitUnchanged?: boolean;
  /** Begins the names of columns that the service adds for its own use. */
  readonly ownPrefix?: string;
  /** Tables and columns are matched by their exact names; relational names match in any case. */
  readonly exactNames?: boolean;
  /** Rows are documents: they have no fixed columns or order, and one's key never changes. */
  readonly hasItems?: boolean;
  /** A row takes the place of whichever has its key in the target, wherever that came from. */
  readonly replacesRows?: boolean;
  /** A change's time may be earlier than that of the change before it; see `Mark`. */
  readonly clockMayRunBack?: boolean;
  /** An update may say of a large value only that it is unchanged. */
  readonly omitsLargeValues?: boolean;
  /** The source's log leaves out what its foreign keys' cascades do. */
  readonly omitsCascades?: boolean;
  /** Whether a delete and the insert that follows it are the halves of one update of the key. */
  readonly isKeyChange?: (removed: WAEvent, added: WAEvent) => boolean;
  readonly conventions: Conventions;
}

/** The table that an event came from, and what the wire says about it. */
export interface SourceTable {
  readonly format: Format;
  readonly schema?: string;
  readonly name: string;
  readonly key?: readonly string[];
  /** Column types in table order, where the wire declares them. */
  readonly types?: ReadonlyMap<string, Type>;
  /** The wire gave no column names, so the images are keyed "0", "1" and so on. */
  readonly positional?: boolean;
  /** The record did not name its table, and `name` is what stood in the name's place. */
  readonly anonymous?: boolean;
}

/** What a message that changes no row says of a table. */
export interface TableDefinition {
  readonly table: SourceTable;
  readonly columns: readonly string[];
  readonly types?: ReadonlyMap<string, Type>;
}

export interface EventFields {
  readonly table: SourceTable;
  readonly op: Operation;
  /** The row after the change; for a delete, what the source gave of the deleted row. */
  readonly image: Struct;
  /** An update's old values, where the source gave any. */
  readonly beforeImage?: Struct;
  /** The stream is set to send no old rows, though its format can. */
  readonly omitsOldRows?: boolean;
  /** A delete's `image` is the whole old row, even if that is only its key. */
  readonly hasOldRow?: boolean;
  /** Columns left out of `image` that the source marked as unchanged, whatever the format's default. */
  readonly unchanged?: readonly string[];
  /** This update holds only the columns that it set, whatever the format's default. */
  readonly isPartial?: boolean;
  /** Columns whose null in `image` may stand for a value that was not sent. */
  readonly blanks?: readonly string[];
  /** Columns whose values could not be read, and why. They are null in `image`, and must not be used. */
  readonly unreadable?: ReadonlyMap<string, Diagnosis>;
  /** Columns that were taken for old values by their names: each with its name in `beforeImage`, and its value. */
  readonly takenForOld?: readonly (readonly [name: string, oldName: string, value: Value])[];
  /** When the source's numbering began, in epoch milliseconds. */
  readonly era?: number;
  /** The order within the era, tie-breakers included; see `positionOf`. */
  readonly offset: string;
  /**
   * With the table, era, key and operation, tells this change from every other, and stays the same
   * when the producer sends it again. The offset by default.
   */
  readonly identity?: string;
  /** Other changes of the row may have the same identity, so the id covers the images too. */
  readonly identityIsShared?: boolean;
  /** Format 1 did not find this record's key, and the ids that it logged must stay. */
  readonly idIgnoresKey?: boolean;
  /** The key's values in one text, where the feed gives those and not the key's columns. */
  readonly keyValues?: string;
  /** What a message of the same batch said of the table. */
  readonly definition?: TableDefinition;
  /** Tells apart changes that are alike in all that the id covers. Format 1 did not count it. */
  readonly repeat?: string;
  /** An instant: when the change was made, or the nearest time that the record gives. */
  readonly time?: Temporal;
  /** `time` stays the same when the producer sends the change again, so it can show that positions have restarted. */
  readonly timeIsCommit?: boolean;
  /** Given where only arrival orders the change, so that it gets an imprint. */
  readonly sending?: Sending;
  /** DynamoDB's time to live removed the row. */
  readonly expired?: boolean;
  /** The JSON that it was read from, where only that keeps the order of the image's columns. */
  readonly message?: string;
  /** The format's own metadata. A function, because few events are asked for it. */
  readonly details?: () => Struct;
}

const OPERATION_NAMES = {
  insert: 'INSERT',
  update: 'UPDATE',
  delete: 'DELETE',
  snapshot: 'SELECT',
  truncate: 'TRUNCATE',
} as const satisfies Record<Operation, string>;

export function qualifiedName({ schema, name }: Pick<SourceTable, 'schema' | 'name'>): string {
  return schema ? `${schema}.${name}` : name;
}

/** Whether two relational names differ only in case, or in how much of the schema they give. */
export function mayBeOneTable(a: string, b: string): boolean {
  const [x, y] = [`.${a.toLowerCase()}`, `.${b.toLowerCase()}`];
  return x.endsWith(y) || y.endsWith(x);
}

let made = 0;

/** One change to one row, whatever format it came in. Values are exact and not yet coerced. */
export class WAEvent {
  readonly table: SourceTable;
  readonly op: Operation;
  readonly image: Struct;
  readonly beforeImage: Struct | undefined;
  readonly time: Temporal | undefined;
  #ordinal = made++;
  #id: string | undefined;
  #columns: readonly string[] | undefined;

  constructor(readonly fields: EventFields) {
    this.table = fields.table;
    this.op = fields.op;
    this.image = fields.image;
    this.beforeImage = fields.beforeImage;
    this.time = fields.time;
  }

  with(changes: Partial<EventFields>): WAEvent {
    const event = new WAEvent({ ...this.fields, ...changes });
    event.#ordinal = this.#ordinal;
    return event;
  }

  /** Events are numbered as they are decoded, so this tells which of a batch's arrived first. */
  get ordinal(): number {
    return this.#ordinal;
  }

  get position(): Position {
    return positionOf(this.fields.era ?? 0, this.fields.offset);
  }

  /** The same for every delivery of this change, and for no other change. */
  get id(): string {
    if (this.#id) return this.#id;
    const { era = 0, offset, identity = offset, repeat } = this.fields;
    const key = this.fields.idIgnoresKey ? undefined : this.table.key;
    let text = keyText([qualifiedName(this.table), era, identity, this.op]);
    if (key) for (const name of key) text += keyPart(field(this.image, name));
    if (!key?.length || this.fields.identityIsShared)
      text += keyText([toJson(this.image), toJson(this.beforeImage ?? null)]);
    this.#id = digest(repeat ? text + keyPart(repeat) : text);
    return this.#id;
  }

  /** Whether the feed that this came from gives the whole old row with every update and delete. */
  get feedHasOldRows(): boolean {
    return Boolean(this.table.format.wholeBeforeImages && !this.fields.omitsOldRows);
  }

  /** Column names in the source's order, as far as the wire tells it. */
  get columns(): readonly string[] {
    this.#columns ??= [
      ...new Set([
        ...(this.table.types?.keys() ?? []),
        ...(this.fields.message ? writtenNames(this.image, this.fields.message) : Object.keys(this.image)),
        ...(this.fields.unchanged ?? []),
        ...Object.keys(this.beforeImage ?? {}),
      ]),
    ];
    return this.#columns;
  }

  /** `image` by column number. An absent column is null; `IS_PRESENT` tells the two apart. */
  get data(): Value[] {
    return this.#byNumber(this.image);
  }

  /** `beforeImage` by column number. */
  get before(): Value[] | null {
    return this.beforeImage ? this.#byNumber(this.beforeImage) : null;
  }

  get metadata(): Struct {
    return {
      TableName: qualifiedName(this.table),
      OperationName: OPERATION_NAMES[this.op],
      TimeStamp: this.time ?? null,
      ...this.fields.details?.(),
    };
  }

  #byNumber(image: Struct): Value[] {
    return this.columns.map((name) => field(image, name) ?? null);
  }
}
