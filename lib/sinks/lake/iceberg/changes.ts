import { groupBy } from '../../../event/collections.js';
import { memoize } from '../../../event/memoize.js';
import { imprintIn, type Mark, withoutImprint } from '../../../event/order.js';
import type { Temporal } from '../../../event/temporal.js';
import type { Struct } from '../../../event/value.js';
import { type Operation, type SourceTable, WAEvent } from '../../../event/wa-event.js';
import type { Cells, Change, Edit, Owner } from '../../state/change.js';
import { ANY_OWNER, rowOrigin } from '../../state/owner.js';
import { fileSchema, OWN_COLUMNS, placeOf } from '../columns.js';
import { inEra, restartsIn } from '../eras.js';
import { BACKFILLED, NAMED, PLAIN_OWNER } from '../owners.js';
import { arrivalOf } from '../rank.js';
import type { Row, Shape } from './shape.js';

/** A change as a reduction takes it, with the lake's rows that it was made from. */
export interface LakeChange extends Change {
  readonly id: string;
  readonly rows: readonly Row[];
  /** The rows' `tailrace_owner`, unless their key says it all. */
  readonly ownerName?: string;
}

/** A change's place in the history of one source table. */
export interface SourceMark extends Mark {
  readonly source: string;
}

type OwnColumn = (typeof OWN_COLUMNS)[number]['name'];

/** The lake's writers have already applied whatever depends on the wire format. */
const LAKE: SourceTable = { name: '', format: { name: 'lake', absent: 'null', conventions: {} } };
const eventsLike = (beforeImage?: Struct) =>
  memoize((op) => new WAEvent({ table: LAKE, op: op as Operation, image: {}, beforeImage, offset: '' }));
/** The views take a change with its whole key at its word, as a replica does one that has an old image. */
const [SURE, UNSURE] = [eventsLike({}), eventsLike()];
/** What the lake adds to a snapshot's position, to rank its copies. */
const WRITTEN_AT = /000d\d{13}$/;
const OWNER_KINDS = [NAMED, PLAIN_OWNER, BACKFILLED];
const PLAIN = ownerOf(PLAIN_OWNER, PLAIN_OWNER);

/** Reads the rows of a prefix's files back as the changes that `ChangeRows` made them from. */
export class ChangeReader {
  readonly #at: Record<OwnColumn, number>;
  readonly #places: ReadonlyMap<string, number>;
  readonly #hasImprints: boolean;

  constructor(readonly shape: Shape) {
    const { columns } = shape.table;
    const schema = fileSchema(columns);
    const places = OWN_COLUMNS.map(({ name }) => [name, placeOf(schema, name)]);
    this.#hasImprints = shape.table.features.includes('arrivals');
    this.#at = Object.fromEntries(places);
    this.#places = new Map(columns.map(({ field }, index) => [field, index]));
  }

  isTruncate(row: Row): boolean {
    return row[this.#at._op] === 'truncate';
  }

  /** The same for the rows of one delivery of one change, and for no others. */
  deliveryOf(row: Row): string {
    return `${this.#idOf(row)} ${row[this.#at._position]}`;
  }

  /** The rows of each change, in order of arrival. */
  group(rows: readonly Row[]): Row[][] {
    const distinct = (own: Row[]) => [...new Map(own.map((row) => [row[this.#at._event_id], row])).values()];
    return Array.from(groupBy(rows, (row) => this.deliveryOf(row)).values(), (own) =>
      own.length > 1 ? distinct(own) : own,
    );
  }

  markOf(row: Row): SourceMark {
    const at = this.#at;
    const [source, resent] = [row[at._source_table] as string, row[at.tailrace_resent] as string | null];
    let position = row[at._position] as string;
    if (this.#hasImprints) position = withoutImprint(position);
    if (row[at._op] === 'snapshot' || row[at._row_role] === 'emptied')
      position = position.replace(WRITTEN_AT, '');
    // Compaction keeps a change's first copy, and a replica would have ended with its last.
    if (resent && row[at._op] !== 'snapshot' && !this.isTruncate(row))
      position = position.replace(`zy${arrivalOf(position)}`, `zy${resent}`);
    const mark = { source, position, seconds: (row[at._event_time] as Temporal | null)?.seconds ?? 0 };
    return this.shape.restarts.length ? inEra(mark, restartsIn(this.shape.table, source)) : mark;
  }

  /** Undefined for rows that say nothing by themselves. Its edit's key is empty where they lack part of that. */
  changeOf(rows: readonly Row[], { source, position, seconds }: SourceMark): LakeChange | undefined {
    const { shape } = this;
    const at = this.#at;
    const isOld = (row: Row) => (row[at._event_id] as string).includes('.old');
    const old = rows.find((row) => isOld(row) && row[at._row_role] !== 'removed');
    const own = rows.filter((row) => !isOld(row));
    const first = own[0] ?? old;
    if (!first) return undefined;
    const role = first[at._row_role];
    const op = (role === 'emptied' ? 'update' : first[at._op]) as Operation;
    const id = this.#idOf(first);
    const withSource = (row: Row) => row.with(shape.sourceAt, source);
    const editOf = (kind: Edit['kind'], cells: Cells): Edit => ({
      key: shape.keyOf(cells),
      kind,
      position,
      cells,
    });

    let edit: Edit;
    let vacates: Edit | undefined;
    let carries: Change['carries'];
    if (op === 'delete') edit = editOf('delete', shape.keyCellsOf(withSource(first)));
    else {
      const cells = shape.cellsOf(own.map(withSource), role === 'emptied' ? 0 : own.length);
      const kept = this.#keptBy(first);
      for (const index of kept ?? []) cells[index] = undefined;
      const left = old && editOf('delete', shape.keyCellsOf(withSource(old)));
      if (left?.key && left.key !== shape.keyOf(cells)) vacates = left;
      carries = kept && { columns: kept.filter((index) => !shape.key.includes(index)), id };
      edit = editOf(kept && !vacates ? 'patch' : 'put', cells);
    }

    const after = first[at.tailrace_owner] as string | null;
    const before = old ? (old[at.tailrace_owner] as string | null) : after;
    const isNamed = after && before && !after.startsWith(PLAIN_OWNER);
    return {
      id,
      rows,
      event: (edit.key ? SURE : UNSURE)(op),
      edit,
      vacates,
      carries,
      committedAt: seconds,
      owner: after === PLAIN_OWNER && before === after ? PLAIN : ownerOf(after, before),
      imprint: this.#hasImprints ? imprintIn(first[at._position] as string) : undefined,
      ownerName: after && after !== PLAIN_OWNER ? after : undefined,
      removal: op === 'delete' ? 'deleted' : undefined,
      lookup: isNamed ? { row: sourceRowKey(after), before: sourceRowKey(before), remove } : undefined,
    };
  }

  #idOf(row: Row): string {
    const id = row[this.#at._event_id] as string;
    return id.includes('.') ? id.slice(0, id.indexOf('.')) : id;
  }

  /** The cells that a partial image leaves alone. Undefined for a whole one. */
  #keptBy(row: Row): number[] | undefined {
    const { sourceAt, explodes } = this.shape;
    const names = row[this.#at._unchanged] as string[] | null;
    if (!names) return undefined;
    const kept = names.flatMap((name) => this.#places.get(name) ?? []);
    for (let index = (row[this.#at._known_columns] as number | null) ?? sourceAt; index < sourceAt; index++)
      kept.push(index);
    return explodes && row[this.#at._row_role] === null ? [...kept, sourceAt + 1] : kept;
  }
}

const remove = (old: Edit): Edit => ({ ...old, kind: 'delete' });

/** The ledger's key for the entry that says where a source row is. No key of the table begins like it. */
const sourceRowKey = (owner: string) => `@${owner.slice(1)}`;
export const isSourceRowKey = (key: string) => key.startsWith('@');

/** Each kind of owner names rows in its own way, so only owners of one kind can be told apart. */
function ownerOf(after: string | null, before: string | null): Owner {
  if (!after || !before) return ANY_OWNER;
  const table = OWNER_KINDS.indexOf(after.charAt(0)) + 1;
  return {
    origin: rowOrigin(table, after.slice(1)),
    before: rowOrigin(table, before.slice(1)),
    table,
    hasAliases: true,
  };
}
