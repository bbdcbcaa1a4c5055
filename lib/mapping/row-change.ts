import { digest, keyText } from '../event/digest.js';
import { BadRecord, SetupError } from '../event/errors.js';
import type { Mark } from '../event/order.js';
import type { Position } from '../event/position.js';
import { positionOf } from '../event/position.js';
import { Temporal } from '../event/temporal.js';
import { field } from '../event/value.js';
import type { Operation, WAEvent } from '../event/wa-event.js';
import { qualifiedName } from '../event/wa-event.js';
import type { Scope } from './expression/scope.js';
import { type Masker, maskerOf } from './mask/masker.js';
import type { Tokenise } from './mask/rules.js';
import type { MappedRow, RowReader } from './row-reader.js';
import type { FilterVerdict } from './select.js';
import type { Mapping } from './settings.js';

/** What all the changes of one projection and wire format share. */
export interface ChangeContext {
  readonly reader: RowReader;
  readonly identities: Identities;
}

/**
 * What one event means for one target, once a mapping has been applied. Every sink takes these.
 * Ids and old values are worked out only when asked for, and asking never throws `BadRecord`.
 */
export class RowChange {
  /** The event's position, in the era that the mapping's `restartedAt` gives it. */
  position: Position;
  /** Indexes of the columns that keep their value. Any other undefined column is null. */
  unchanged: readonly number[] | undefined;
  /** For an update that changed the target's key: a row that holds just the key that it had. */
  oldKey: MappedRow | undefined;
  /**
   * For a mapping that explodes a list: one whole row for each element, which together replace the
   * parent's earlier ones. `row` and `before` then hold just the parent's columns. For a delete,
   * the elements of the old list, where the source gave it.
   */
  children: readonly MappedRow[] | undefined;
  /** For an update that explodes a list: the rows of the old list, where the source gave it. */
  childrenBefore: readonly MappedRow[] | undefined;
  /**
   * Under a filter, what the record shows of a row that it leaves alone in part, or removes.
   * - `passes`, `undecided`: a partial image, which may only change a row that the filter has let in.
   * - `leaves`: the row fails the filter now, and may or may not have passed it before.
   * - `mayBeOut`: a delete that does not show whether its row passed.
   * - `wasOut`: a delete whose row failed the filter; or a new row that fails it, given as its key alone.
   * For all but `passes`, no value may be written unless the row is known to have been let in.
   */
  filter: FilterVerdict | undefined;
  /**
   * Where two source keys could give this target key, text that tells which one this row has, and
   * had before an update. Empty where the target's key says it all.
   */
  owner = '';
  ownerBefore = '';
  /** The target's key can change while the source's stays, and this feed may not say what it was. */
  needsLookup = false;
  /** Other records of this feed leave `filter` in doubt, so a target must note which rows it has let in. */
  feedLeavesDoubt = false;
  /** Where only arrival orders the feed; see `Imprints`. */
  imprint: string | undefined;
  /** A later truncate of the source has removed the row. */
  isTruncated = false;
  #id: string | undefined;
  #before: MappedRow | undefined;
  #hidesBefore = false;

  constructor(
    /** As it was decoded. Its values are not masked, so sinks must write none of them. */
    readonly event: WAEvent,
    /** A row that leaves the mapping's filter is a delete, whatever the event was. */
    readonly op: Operation,
    /** The new row; for a delete, the old values that the source gave. */
    readonly row: MappedRow,
    private readonly context: ChangeContext,
    /** The event with its columns named, before masking. */
    private readonly named: WAEvent,
    /** The event's own row, masked. */
    private readonly scope: Scope,
  ) {
    this.position = context.identities.positionOf(event);
  }

  /** The source's row is still there, and the filter keeps it out. */
  get isKeptOut(): boolean {
    return this.op === 'delete' && this.event.op !== 'delete';
  }

  get mark(): Mark {
    return markAt(this.position, this.event);
  }

  /**
   * A delete of this change's row that holds `key` and no other value. With `later`, it stands for a
   * later change, of which only the place is known.
   */
  asDeleteOf(key: MappedRow, later?: Mark): RowChange {
    const time = later?.seconds ? new Temporal('timestamp', later.seconds) : this.event.time;
    const moved = (event: WAEvent) => (later ? event.with({ time, beforeImage: undefined }) : event);
    const bare = new RowChange(moved(this.event), 'delete', key, this.context, moved(this.named), this.scope);
    bare.position = later?.position ?? this.position;
    bare.owner = this.owner;
    bare.ownerBefore = later ? this.owner : this.ownerBefore;
    bare.needsLookup = this.needsLookup;
    if (later) bare.#id = digest(later.position + keyText(key));
    else if (this.op === 'delete') bare.imprint = this.imprint;
    return bare;
  }

  /** For an update from a key that has been erased: leaves only the new row. */
  forgetOldRow(): void {
    this.#hidesBefore = true;
    this.oldKey = this.childrenBefore = this.#before = this.imprint = undefined;
    this.ownerBefore = this.owner;
  }

  /** The event's id, taken after masking and in the position's era. */
  id(): string {
    this.#id ??= this.context.identities.idOf(this.named, this.scope.event as WAEvent);
    return this.#id;
  }

  /** An id that covers the row's values too, and so tells apart two reads of a row that has changed. */
  versionId(): string {
    const covering = (event: WAEvent) => event.with({ identityIsShared: true });
    return this.context.identities.idOf(covering(this.named), covering(this.scope.event as WAEvent));
  }

  /** The id that format 1 gave this change, where that is another. */
  formerId(): string | undefined {
    if (!this.event.fields.repeat) return undefined;
    const former = (event: WAEvent) => event.with({ repeat: undefined });
    return this.context.identities.idOf(former(this.named), former(this.scope.event as WAEvent));
  }

  /** A digest of the source table and the source row's key, where the wire names that key. */
  sourceKey(when: 'before' | 'after' = this.op === 'delete' ? 'before' : 'after'): string | undefined {
    return this.context.identities.sourceKeyOf(this.named, when);
  }

  /** An update's old values, where the source gave any. Undefined cells are unknown. */
  get before(): MappedRow | undefined {
    const old = this.#before || this.#hidesBefore || this.op !== 'update' ? undefined : this.scope.before;
    if (old) this.#before = this.context.reader.readBeside(old, this.row);
    return this.#before;
  }
}

export function markAt(position: Position, { fields, time, table }: WAEvent): Mark {
  const seconds = fields.timeIsCommit ? (time?.seconds ?? 0) : 0;
  // The ledger keeps 32 bits of it.
  return {
    position,
    seconds: Math.min(Math.max(seconds, 0), 2 ** 32 - 1),
    mayRunBack: table.format.clockMayRunBack,
  };
}

export function missingKey(column: string): BadRecord {
  return new BadRecord(
    `the key column "${column}" has no value`,
    'have the source send it, with before images for deletes, or change keyColumns',
  );
}

/**
 * Gives changes their positions and ids. An id is a digest of the source's key, or of the whole row
 * where no key is named. Anyone could test a guess against that, so over masked values it is keyed.
 */
export class Identities {
  private readonly restarts: readonly number[];
  private readonly masker: Masker | undefined;
  private lastEra = 0;
  private lastEraText = positionOf(0, '');

  constructor(
    mapping: Mapping,
    private readonly tokenise: Tokenise | undefined,
    private readonly source?: string,
  ) {
    this.restarts = restartsOf(mapping);
    this.masker = (mapping.mask || mapping.inherited) && maskerOf(mapping);
  }

  positionOf(event: WAEvent): Position {
    const era = this.eraOf(event);
    if (era !== this.lastEra) [this.lastEra, this.lastEraText] = [era, positionOf(era, '')];
    // Joined, because added strings stay a tree of their pieces, which each later reader would have to walk.
    return [this.lastEraText, event.fields.offset].join('');
  }

  /** Refuses an event whose id could be neither safe nor unique. */
  check(event: WAEvent): void {
    const masked = this.masker && !this.tokenise ? this.maskedKeyOf(event) : undefined;
    if (masked === undefined) return;
    throw new SetupError(
      `event ids are made from the source's key, and "${masked}" is masked`,
      'set hashKeySecret, so that they do not give it away',
    );
  }

  idOf(event: WAEvent, masked: WAEvent): string {
    const era = this.eraOf(event);
    const coversRow = !event.table.key?.length || event.fields.identityIsShared;
    const isRevealing = this.masker?.guards(event) && (coversRow || this.maskedKeyOf(event) !== undefined);
    if (!isRevealing) return idIn(event, era);
    return this.tokenise ? this.conceal(idIn(event, era)) : idIn(masked, era);
  }

  sourceKeyOf(event: WAEvent, when: 'before' | 'after'): string | undefined {
    const { table, image, beforeImage = image } = event;
    if (!table.key?.length) return undefined;
    const [first, second] = when === 'before' ? [beforeImage, image] : [image, beforeImage];
    const text = keyText([
      this.source ?? qualifiedName(table),
      ...table.key.map((name) => field(first, name) ?? field(second, name)),
    ]);
    return this.maskedKeyOf(event) === undefined ? digest(text) : this.conceal(text);
  }

  private conceal(text: string): string {
    return digest((this.tokenise as Tokenise)(text));
  }

  private maskedKeyOf({ table }: WAEvent): string | undefined {
    return this.masker && table.key?.find(this.masker.hides);
  }

  private eraOf({ fields, time }: WAEvent): number {
    let era = fields.era ?? 0;
    for (const restart of this.restarts)
      if (time && restart > era && millisecondsOf(time) >= restart) era = restart;
    return era;
  }
}

const idIn = (event: WAEvent, era: number) =>
  (era === (event.fields.era ?? 0) ? event : event.with({ era })).id;

function millisecondsOf({ seconds, nanos }: Temporal): number {
  return seconds * 1000 + Math.floor(nanos / 1e6);
}

/** The mapping's `restartedAt`, in epoch milliseconds. */
export function restartsOf({ restartedAt }: Mapping): number[] {
  return restartedAt.map((text) => millisecondsOf(Temporal.parse(text) as Temporal));
}
