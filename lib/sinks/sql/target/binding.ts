import { coercerFor } from '../../../event/coerce.js';
import { SetupError } from '../../../event/errors.js';
import type { Value } from '../../../event/value.js';
import type { SourceTable, WAEvent } from '../../../event/wa-event.js';
import { maskerOf } from '../../../mapping/mask/masker.js';
import { Projection } from '../../../mapping/projection.js';
import { proposeSchema } from '../../../mapping/propose.js';
import { expandName } from '../../../mapping/route.js';
import { restartsOf } from '../../../mapping/row-change.js';
import type { Mapping } from '../../../mapping/settings.js';
import type { Slot } from '../../../mapping/slots.js';
import { pick } from '../../state/change.js';
import type { Dialect } from '../dialect.js';
import {
  displayName,
  parseTableName,
  refersToItself,
  type Table,
  type TableName,
  type TargetColumn,
} from '../table.js';
import type { TableLayout } from '../write/edit.js';
import type { OwnRole } from './columns.js';
import { columnNamed, missingColumns, ownColumns, sqlSettings } from './columns.js';
import { inSourceSpelling } from './naming.js';

/** A mapping fitted to one table. The mapped columns come first, and Tailrace's own after them. */
export class Binding implements TableLayout {
  readonly projection: Projection;
  readonly columns: readonly TargetColumn[];
  readonly mappedCount: number;
  readonly own: readonly {
    readonly role: OwnRole;
    readonly index: number;
    readonly fit: (value: Value) => Value;
  }[];
  readonly encoders: readonly ((value: Exclude<Value, null>) => string)[];
  readonly mode: TableLayout['mode'];
  readonly batchSize: number;
  readonly rowByRow: boolean;
  /** One row's key. In log mode, what identifies the source row, where that is known. */
  readonly rowKey: readonly number[];
  readonly key: readonly number[];
  readonly childKey: readonly number[] | undefined;
  /** The place of the row index, if there is one. */
  readonly rowIndex: number | undefined;
  readonly restarts: readonly number[];
  readonly markColumn: number | undefined;
  readonly updatesKeys: boolean;
  readonly triesInserts: boolean;
  readonly isFiltered: boolean;
  /** The mapped columns that a record can give a value. */
  readonly fillable: ReadonlySet<number>;
  /** Those whose source a mask drops. */
  readonly dropped: ReadonlySet<number>;

  constructor(
    readonly mapping: Mapping,
    readonly target: TableLayout['target'],
    events: readonly WAEvent[],
    dialect: Dialect,
    hashKey: Uint8Array | undefined,
  ) {
    const settings = sqlSettings(mapping);
    this.mode = settings.mode;
    this.batchSize = settings.batchSize ?? Number.POSITIVE_INFINITY;
    this.rowByRow = settings.transaction === 'rowByRow';
    const own = ownColumns(settings).map(({ role, name }) => ({ role, column: columnNamed(target, name) }));
    const mapped = target.columns.filter((column) => !own.some((each) => each.column === column));
    const key = targetKeyOf(mapping, target, events);
    this.mappedCount = mapped.length;
    this.columns = [
      ...mapped,
      ...own.map(({ role, column }) => ({ ...column, isOwn: true, isRowIndex: role === 'rowIndex' })),
    ];
    this.own = own.map(({ role, column }, place) => ({
      role,
      index: mapped.length + place,
      fit: coercerFor(column.type, { timeZone: mapping.timeZone }),
    }));
    this.rowIndex = this.ownIndex('rowIndex');
    this.encoders = this.columns.map(dialect.encoder);
    this.projection = new Projection(mapping, inSourceSpelling(mapping, mapped, key), {
      hashKey,
      isLog: this.mode === 'log',
      grows: settings.create,
    });
    this.rowKey = key.map((name) => this.columns.findIndex((column) => column.name === name));
    this.key = this.rowKey.filter((index) => !this.projection.isElement(index));
    this.childKey = mapping.explode && this.mode === 'replicate' ? this.rowKey : undefined;
    const slots = [...this.projection.slots.values()];
    const isDropped = ({ declared, reads: [path] }: Slot) =>
      !declared?.expression && path !== undefined && maskerOf(mapping).covering(path)?.mask.method === 'drop';
    this.dropped = new Set(slots.filter(isDropped).map(({ index }) => index));
    this.fillable = new Set(
      slots.flatMap(({ index, declared }) => (declared || !this.dropped.has(index) ? index : [])),
    );
    this.isFiltered = mapping.where !== undefined;
    this.restarts = restartsOf(mapping);
    this.markColumn = this.ownIndex('deleted') ?? this.ownIndex('deletedAt');
    // Children that do not follow by themselves need the old row and the new to be there together.
    this.updatesKeys =
      (!target.referenced || Boolean(target.cascadesKey || this.childKey)) &&
      !settings.softDelete &&
      pick(this.columns, this.key).every(({ isFixed, isRowIndex }) => !isFixed && !isRowIndex);
    // Elsewhere a second statement would cost a call. Rows that refer to each other must share one.
    this.triesInserts =
      dialect.atomicRequests &&
      !this.childKey &&
      !target.hasTriggers &&
      !refersToItself(target) &&
      Boolean(target.key?.every((name) => key.includes(name)));
    if (this.mode === 'replicate') this.#checkKey();
  }

  /** The place of the row index, if it is part of the key. */
  get keyedRowIndex(): number | undefined {
    return this.key.find((index) => index === this.rowIndex);
  }

  ownIndex(role: OwnRole): number | undefined {
    return this.own.find((each) => each.role === role)?.index;
  }

  nameOf(index: number): string {
    return this.columns[index]?.name as string;
  }

  #checkKey(): void {
    const name = displayName(this.target);
    if (!this.rowKey.length) {
      throw new SetupError(
        `"${name}" has no primary key, and the records do not name theirs`,
        'set keyColumns',
      );
    }
    if (this.childKey && (!this.key.length || this.key.length === this.rowKey.length)) {
      throw new SetupError(
        `the key of "${name}" must hold both the parent's key and the element's index or key`,
        'set keyColumns',
      );
    }
    if (this.childKey && sqlSettings(this.mapping).softDelete) {
      throw new SetupError('a child table cannot keep its deleted rows', 'remove softDelete or explode');
    }
  }
}

/** The mapping's key, else a replica's primary key, else the source's if the table has all its columns. */
export function targetKeyOf(mapping: Mapping, table: Table, events: readonly WAEvent[]): string[] {
  const stated = mapping.keyColumns ?? (sqlSettings(mapping).mode === 'replicate' ? table.key : undefined);
  // The first rows may all be ones that the filter leaves out.
  const names = stated ?? proposeSchema({ ...mapping, where: undefined }, events).key ?? [];
  return stated || !missingColumns(table, names).length
    ? names.map((name) => columnNamed(table, name).name)
    : [];
}

/** The template is split first, so that a dot in a source's name stays part of that name. */
export function tableNameOf(template: string, source: SourceTable): TableName {
  const { schema, name } = parseTableName(template);
  return { schema: expandName(schema ?? '', source) || undefined, name: expandName(name, source) };
}
