import { Decimal } from '../../event/decimal.js';
import { keyText } from '../../event/digest.js';
import { RULES, ruleOf, withImprint } from '../../event/order.js';
import { justAfter, sortable } from '../../event/position.js';
import { SECONDS_PER_DAY, Temporal } from '../../event/temporal.js';
import type { Operation } from '../../event/wa-event.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import { fileType, type RowRole } from './columns.js';
import { type Owners, ownersOf, PLAIN_OWNER } from './owners.js';
import { type Feature, hasFormat1, type LakeTable } from './table.js';

/** One partition's share of a batch. */
export interface DayRows {
  readonly rows: MappedRow[];
  /** What tells each row from every other, and so names the file. */
  readonly eventIds: string[];
}

interface Part {
  readonly op: Operation;
  /** Tells the rows of one change apart, after its id. */
  readonly suffix?: string;
  readonly role?: RowRole;
  readonly unchanged?: readonly number[];
  readonly known?: number;
}

const FEATURES_OF_RULES: Readonly<Record<string, readonly Feature[]>> = {
  [RULES.log]: ['witnesses'],
  [RULES.arrival]: ['witnesses', 'arrivals'],
  [RULES.images]: ['witnesses', 'images'],
  [RULES.load]: ['witnesses', 'loads'],
  [RULES.snapshot]: ['witnesses', 'loads'],
};

/** Gathers one source's changes as the rows of lake files, by the day on which they were made. */
export class ChangeRows {
  readonly features = new Set<Feature>();
  readonly #days = new Map<number, DayRows>();
  readonly #ids = new Set<string>();
  /** Of the change that is being added. */
  #id = '';
  /** Tells this delivery of the change from any that the views must see as well. */
  #copy = '';
  #formerId: string | undefined;
  #owners: Owners = { after: PLAIN_OWNER, before: PLAIN_OWNER };
  /** Of two copies of one snapshot, the later has the newer mapping's columns, and must rank higher. */
  readonly #writtenAt = sortable(Date.now());
  readonly #key: readonly number[];
  readonly #elementKey: readonly number[];
  /** Numbers that are stored as text, where `2.20` and `2.2` must be one key. */
  readonly #textKey: readonly number[];

  /** `updatesArePartial`: an update leaves alone every column that it does not name. */
  constructor(
    readonly table: LakeTable,
    readonly source: string,
    readonly options: { readonly explodes: boolean; readonly updatesArePartial: boolean },
  ) {
    const indexes = (names: readonly string[] = []) =>
      names.map((name) => table.columns.findIndex((column) => column.name === name));
    this.#key = indexes(table.key);
    this.#elementKey = indexes(table.elementKey);
    this.#textKey = this.#key.filter((index) => {
      const type = table.columns[index]?.type;
      return type?.kind === 'decimal' && fileType(type).kind === 'string';
    });
    if (options.explodes) this.features.add('elements');
    if (!hasFormat1(table)) this.features.add('format2');
  }

  get days(): Map<string, DayRows> {
    return new Map(
      [...this.#days].map(([day, rows]) => [String(new Temporal('date', day * SECONDS_PER_DAY)), rows]),
    );
  }

  /** False when the change is already here. */
  add(change: RowChange): boolean {
    const { op, row, children, childrenBefore } = change;
    if (!this.#begin(change)) return false;
    // A row that passes to another source row leaves its old owner, as it would an old key.
    const oldKey = change.oldKey ?? (this.#owners.after === this.#owners.before ? undefined : row);
    if (op === 'truncate') {
      this.features.add('truncates');
      this.#push(change, this.#blank(), { op });
    } else if (op === 'delete') this.#delete(change, children?.length ? children : [row]);
    else {
      const keepsList = this.options.explodes && !children;
      const isOpen = keepsList || (op === 'update' && this.options.updatesArePartial);
      const known = isOpen ? this.table.columns.length : undefined;
      const unchanged = keepsList ? [...row.keys()] : (change.unchanged ?? (isOpen ? [] : undefined));
      if (oldKey) this.#vacate(change, oldKey, unchanged !== undefined);
      if (!children) this.#push(change, row, { op, unchanged, known });
      else
        this.#replaceElements(change, children, oldKey ? [] : (childrenBefore ?? []), {
          op,
          unchanged,
          known,
        });
    }
    return true;
  }

  /** Notes what all the rows of a change share. */
  #begin(change: RowChange): boolean {
    const { op, position } = change;
    // The views take rows with one id for copies, so a row that has changed since it was last read needs a new one.
    this.#id = op === 'snapshot' ? change.versionId() : change.id();
    const rule = ruleOf(position);
    // Where arrival is a witness, a copy that arrived at another time has something to tell.
    this.#copy = rule ? this.#id + position : this.#id;
    if (this.#ids.size === this.#ids.add(this.#copy).size) return false;
    this.#formerId = this.features.has('format2') ? undefined : change.formerId();
    this.#owners = ownersOf(change);
    const { after, before } = this.#owners;
    if (after !== PLAIN_OWNER || before !== PLAIN_OWNER) this.features.add('owners');
    if (rule) for (const feature of FEATURES_OF_RULES[rule] ?? []) this.features.add(feature);
    return true;
  }

  #delete(change: RowChange, rows: readonly MappedRow[], suffix = ''): void {
    for (const [index, row] of rows.entries()) {
      this.#push(change, row, {
        op: 'delete',
        suffix: this.options.explodes ? `${suffix}.${index}` : suffix,
      });
    }
  }

  #vacate(change: RowChange, oldKey: MappedRow, carries: boolean): void {
    const underOldKey = (row: MappedRow) => {
      const old = [...row];
      for (const index of this.#key) old[index] = oldKey[index];
      return old;
    };
    const { before = this.#blank(), childrenBefore } = change;
    if (carries) {
      this.features.add('moves');
      this.#push(change, underOldKey(before), { op: 'delete', suffix: '.old', role: 'moved', known: 0 });
    } else
      this.#delete(change, (childrenBefore?.length ? childrenBefore : [before]).map(underOldKey), '.old');
  }

  #replaceElements(
    change: RowChange,
    children: readonly MappedRow[],
    before: readonly MappedRow[],
    part: Part,
  ): void {
    const kept = new Set(children.map((child) => textOf(child, this.#elementKey)));
    for (const [index, old] of this.#elementKey.length > 0 ? before.entries() : []) {
      if (kept.has(textOf(old, this.#elementKey))) continue;
      this.#push(change, old, { op: 'delete', suffix: `.old.${index}`, role: 'removed', known: 0 });
    }
    for (const [index, child] of children.entries()) {
      this.#push(change, child, { ...part, suffix: `.${index}`, role: 'element' });
    }
    if (children.length === 0) this.#push(change, change.row, { ...part, op: 'delete', role: 'emptied' });
  }

  #push(change: RowChange, cells: MappedRow, { op, suffix = '', role, unchanged, known }: Part): void {
    const { time } = change.event;
    const id = this.#id + suffix;
    let position = change.op === 'snapshot' ? justAfter(change.position, this.#writtenAt) : change.position;
    if (change.imprint) position = withImprint(position, change.imprint);
    const names = unchanged && this.#fieldsLacking(cells, unchanged);
    if (names) this.features.add('partial');
    const owner = suffix.startsWith('.old') ? this.#owners.before : this.#owners.after;
    const formerId = this.#formerId && this.#formerId + suffix;
    let values = 0;
    for (const cell of cells) if (cell !== undefined && cell !== null) values++;
    const row = cells.concat([
      op,
      id,
      position,
      time,
      this.source,
      names,
      known,
      role,
      owner,
      formerId,
      undefined,
      values,
    ]);
    for (const index of this.#textKey) {
      const number = row[index];
      if (number instanceof Decimal) row[index] = number.canonical();
    }
    const day = Math.floor((time?.seconds ?? Date.now() / 1000) / SECONDS_PER_DAY);
    const partition = this.#days.get(day) ?? { rows: [], eventIds: [] };
    if (partition.rows.length === 0) this.#days.set(day, partition);
    partition.rows.push(row);
    partition.eventIds.push(this.#copy + suffix);
  }

  #fieldsLacking(cells: MappedRow, indexes: readonly number[]): string[] {
    return indexes.flatMap((index) => (cells[index] === undefined && this.table.columns[index]?.field) || []);
  }

  #blank(): MappedRow {
    return this.table.columns.map(() => undefined);
  }
}

const textOf = (row: MappedRow, indexes: readonly number[]) => keyText(indexes.map((index) => row[index]));
