import { BadRecord, SetupError } from '../../event/errors.js';
import type { Schema, Type } from '../../event/schema.js';
import { formatType, parseType } from '../../event/type-name.js';
import { field } from '../../event/value.js';
import type { SourceTable, WAEvent } from '../../event/wa-event.js';
import { matchName, type Projection } from '../../mapping/compile.js';
import { fold } from '../../mapping/names.js';
import type { MappedRow, RowChange } from '../../mapping/row-change.js';
import { selectorOf } from '../../mapping/select.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Route } from '../sink.js';
import { MAX_COLUMNS, proposalFor } from './proposal.js';
import { type LakeTable, withColumns } from './table.js';

/** How one route's events fit a prefix: what its table must gain, and which events it cannot take. */
export class LakePlan {
  /** The stored table itself, when it needs nothing. */
  readonly table: LakeTable;
  readonly #projection: Projection;
  readonly #mapping: Mapping;
  readonly #source: SourceTable;
  readonly #key: readonly { name: string; index: number }[];
  /** Why a column can take no value, by its index. */
  readonly #conflicts = new Map<number, string>();
  readonly #overflow: readonly string[];
  readonly #keyConflict: string | undefined;
  #followsSourceKey: boolean | undefined;

  constructor(stored: LakeTable, route: Route, compile: (schema: Schema) => Projection) {
    const { mapping, table: source } = route;
    this.#mapping = mapping;
    this.#source = source;
    const proposal = proposalFor(route);
    const storedName = namerFor(stored, route, proposal);
    const added = proposal.columns.filter(({ name }) => storedName(name) === undefined);
    const excess = added.splice(MAX_COLUMNS - stored.columns.length).map(({ name }) => name);
    this.#overflow = [...excess, ...proposal.refused.filter((name) => storedName(name) === undefined)];
    const table = added.length > 0 ? withColumns(stored, added) : stored;
    const indexOf = (name: string) => table.columns.findIndex((column) => column.name === name);
    for (const { name, type } of proposal.columns) {
      const index = indexOf(storedName(name) ?? name);
      const held = table.columns[index]?.type;
      if (!held || !conflicts(held, type, mapping.columns?.[name]?.type)) continue;
      const reason = `column "${name}": the prefix holds it as ${formatType(held)}, not ${formatType(type)}; map it under a new name, or use a new prefix`;
      this.#conflicts.set(index, reason);
    }

    const storedKey = stored.key && [...stored.key, ...(stored.elementKey ?? [])];
    const proposedKey = proposal.key?.map((name) => storedName(name) ?? name);
    const key = storedKey ?? proposedKey;
    if (storedKey && proposedKey && storedKey.toSorted().join() !== proposedKey.toSorted().join()) {
      this.#keyConflict = `the prefix "${stored.prefix}" is keyed by (${storedKey.join(', ')}), not (${proposedKey.join(', ')}); set keyColumns to that, or use a new prefix`;
    }
    this.#checkSetUp(stored);
    const isWhole = key?.every((name) => indexOf(name) >= 0);
    this.#projection = compile({ columns: table.columns, key: isWhole ? key : undefined });
    const isElement = (name: string) => this.#projection.elementColumns.has(indexOf(name));
    const parentKey = key?.filter((name) => !isElement(name)) ?? [];
    this.#key = parentKey.map((name) => ({ name, index: indexOf(name) }));
    const gainsKey = !storedKey && isWhole && parentKey.length > 0;
    this.table = gainsKey ? { ...table, key: parentKey, elementKey: key?.filter(isElement) } : table;
    // Old keys come in the order of the schema's key, and must begin with the parent's.
    if (gainsKey && mapping.explode) {
      this.#projection = compile({
        columns: table.columns,
        key: [...parentKey, ...(this.table.elementKey ?? [])],
      });
    }
  }

  /** Undefined when the event is left out. Throws `BadRecord`. */
  changeOf(event: WAEvent): RowChange | undefined {
    const change = this.#projection.apply(event);
    if (!change || change.op === 'truncate') return change;
    if (this.#keyConflict) throw new BadRecord(this.#keyConflict);
    const missing = this.#key.find(({ index }) => (change.row[index] ?? null) === null);
    if (missing) {
      if (change.op === 'delete' && this.#wasNeverWritten(event)) return undefined;
      throw new BadRecord(
        `key column "${missing.name}" has no value`,
        'have the source send it, in old images too, or change keyColumns',
      );
    }
    if (change.op !== 'delete') this.#checkValues(change);
    return change;
  }

  /** An update's old key, where it is known and could differ. Throws `BadRecord`. */
  oldKeyOf(change: RowChange): MappedRow | undefined {
    if (change.op !== 'update' || !this.table.key) return undefined;
    const sourceKey = this.#source.key?.map(fold);
    this.#followsSourceKey ??= this.#key.every(({ index }) =>
      this.#projection.sourcesOf(index).every((name) => sourceKey?.includes(fold(name)) ?? true),
    );
    // A DynamoDB item's own key never changes.
    if (this.#followsSourceKey && sourceKey && this.#source.format.exactNames) return undefined;
    if (!this.#followsSourceKey && !change.event.beforeImage) {
      throw new BadRecord(
        "the key is not made from the source's key, so an update needs its old row",
        'have the source send before images',
      );
    }
    const oldKey = this.#projection.keyBefore(change);
    return this.#key.every((_, place) => (oldKey?.[place] ?? null) !== null) ? oldKey : undefined;
  }

  #checkSetUp({ prefix, features, revision }: LakeTable): void {
    const { name, keyColumns = [], columns = {}, otherColumns, explode } = this.#mapping;
    const fail = (problem: string) => new SetupError(`mapping "${name}": ${problem}`);
    if (this.#keyConflict && keyColumns.length > 0) throw fail(this.#keyConflict);
    if (revision > 0 && features.includes('elements') !== Boolean(explode)) {
      throw fail(
        `the prefix "${prefix}" was written ${explode ? 'without' : 'with'} explode; use a new prefix`,
      );
    }
    const filled = [...Object.keys(columns), ...(explode ? [explode.index] : [])];
    const unfilled = keyColumns.find((column) => matchName(column, filled) === undefined);
    if (unfilled && otherColumns === 'ignore')
      throw fail(`nothing fills the key column "${unfilled}"; add it under columns`);
  }

  /** A delete with no key is of another kind of row, unless the source only left its old values out. */
  #wasNeverWritten(event: WAEvent): boolean {
    if (event.op !== 'delete' || selectorOf(this.#mapping).matches(event) === false) return true;
    const { key } = event.table;
    return Boolean(
      key && Object.entries(event.image).some(([name, value]) => value !== null && !key.includes(name)),
    );
  }

  #checkValues({ event, row, children = [] }: RowChange): void {
    for (const [index, reason] of this.#conflicts) {
      if ([row, ...children].some((cells) => (cells[index] ?? null) !== null)) throw new BadRecord(reason);
    }
    if (this.#overflow.some((name) => field(event.image, name) !== undefined)) {
      throw new BadRecord(
        `the prefix would pass ${MAX_COLUMNS} columns`,
        'list the ones to keep, and set restColumn for the others',
      );
    }
  }
}

/** Finds the stored column that a proposed one is. Two spellings are two columns where both are in use. */
function namerFor(stored: LakeTable, { mapping, table }: Route, proposal: Schema) {
  const names = new Set(stored.columns.map(({ name }) => name));
  const proposed = new Set(proposal.columns.map(({ name }) => name));
  return (name: string): string | undefined => {
    if (names.has(name)) return name;
    if (table.format.exactNames && !Object.hasOwn(mapping.columns ?? {}, name)) return undefined;
    return [...names].find((other) => fold(other) === fold(name) && !proposed.has(other));
  };
}

/** Other differences are settled value by value. These would round, or ignore the mapping, unnoticed. */
function conflicts(held: Type, proposed: Type, declared: string | undefined): boolean {
  if (declared) return formatType(parseType(declared)) !== formatType(held);
  if (held.kind === 'float') return proposed.kind === 'double';
  if (held.kind !== 'decimal' || proposed.kind !== 'decimal' || !held.precision) return false;
  return (proposed.scale ?? 0) > (held.scale ?? 0);
}
