import { coercerFor } from '../../../event/coerce.js';
import { SetupError } from '../../../event/errors.js';
import type { Value } from '../../../event/value.js';
import { compile, type Projection } from '../../../mapping/compile.js';
import { matchName, suggest } from '../../../mapping/names.js';
import { proposeSchema } from '../../../mapping/propose.js';
import type { Mapping } from '../../../mapping/settings.js';
import type { Route } from '../../sink.js';
import type { Syntax } from '../dialect.js';
import { displayName, type Table, type Target, type TargetColumn } from '../table.js';
import type { TableLayout } from '../write/edit.js';
import { type OwnRole, ownColumns, sqlSettings } from './own-columns.js';

export interface OwnCell {
  readonly role: OwnRole;
  readonly index: number;
  readonly fit: (value: Value) => Value;
}

/** A mapping fitted to one table. The mapped columns come first, and Tailrace's own after them. */
export class Binding {
  readonly mapping: Mapping;
  readonly projection: Projection;
  readonly columns: readonly TargetColumn[];
  readonly mappedCount: number;
  readonly own: readonly OwnCell[];
  readonly encoders: readonly ((value: Exclude<Value, null>) => string)[];
  /** One row's key. In log mode, what identifies the source row, where that is known. */
  readonly rowKey: readonly number[];
  /** The mapped columns of `rowKey`. */
  readonly mappedKey: readonly number[];
  /** `rowKey` less the columns that come from a list's element. */
  readonly key: readonly number[];

  constructor(route: Route, table: Table, syntax: Syntax, hashKey: Uint8Array | undefined) {
    const { mapping } = route;
    this.mapping = mapping;
    const own = ownColumns(sqlSettings(mapping)).map(({ role, name }) => ({
      role,
      column: columnNamed(table, name),
    }));
    const mapped = table.columns.filter((column) => !own.some((each) => each.column === column));
    const key = keyOf(route, table);
    const inOrder = [...mapped, ...own.map((each) => each.column)];

    this.mappedCount = mapped.length;
    this.columns = [
      ...mapped,
      ...own.map(({ role, column }) => ({ ...column, isRowIndex: role === 'rowIndex' })),
    ];
    this.own = own.map(({ role, column }, place) => ({
      role,
      index: mapped.length + place,
      fit: coercerFor(column.type, { timeZone: mapping.timeZone }),
    }));
    this.encoders = this.columns.map(syntax.encoder);
    this.rowKey = key.map((column) => inOrder.indexOf(column));
    this.mappedKey = this.rowKey.filter((index) => index < mapped.length);
    const keyNames = this.mappedKey.map((index) => mapped[index]?.name as string);
    this.projection = compile(mapping, { columns: mapped, key: keyNames }, { hashKey });
    this.key = this.rowKey.filter((index) => !this.projection.elementColumns.has(index));
    this.#checkKey(table);
  }

  layoutOver(target: Target): TableLayout {
    const { mode, batchSize = Number.POSITIVE_INFINITY } = sqlSettings(this.mapping);
    const childKey = this.mapping.explode && mode === 'replicate' ? this.rowKey : undefined;
    return {
      mapping: this.mapping.name,
      target,
      columns: this.columns,
      mode,
      key: this.key,
      childKey,
      batchSize,
    };
  }

  #checkKey(table: Table): void {
    const { mode, softDelete } = sqlSettings(this.mapping);
    if (mode === 'log') return;
    const name = displayName(table);
    if (!this.rowKey.length) {
      throw new SetupError(
        `"${name}" has no primary key, and the records do not name theirs`,
        'set keyColumns',
      );
    }
    if (this.mapping.explode && (!this.key.length || this.key.length === this.rowKey.length)) {
      throw new SetupError(
        `the key of "${name}" must hold both the parent's key and the element's index or key`,
        'set keyColumns',
      );
    }
    if (this.mapping.explode && softDelete) {
      throw new SetupError('a child table cannot keep its deleted rows', 'remove softDelete or explode');
    }
  }
}

function keyOf({ mapping, events }: Route, table: Table): TargetColumn[] {
  const stated = mapping.keyColumns ?? (sqlSettings(mapping).mode === 'replicate' ? table.key : undefined);
  if (stated) return stated.map((name) => columnNamed(table, name));
  const names = table.columns.map((column) => column.name);
  const sourceKey = proposeSchema(mapping, events).key ?? [];
  return sourceKey.every((name) => matchName(name, names))
    ? sourceKey.map((name) => columnNamed(table, name))
    : [];
}

function columnNamed(table: Table, name: string): TargetColumn {
  const names = table.columns.map((column) => column.name);
  const found = table.columns[names.indexOf(matchName(name, names) ?? '')];
  if (found) return found;
  throw new SetupError(
    `"${displayName(table)}" has no column "${name}"`,
    suggest(name, names, 'add it, or change the mapping'),
  );
}
