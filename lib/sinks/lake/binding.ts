import { groupBy } from '../../event/collections.js';
import type { Diagnosis } from '../../event/errors.js';
import { BadRecord, SetupError } from '../../event/errors.js';
import type { Column, Schema, Type } from '../../event/schema.js';
import { formatType, parseType } from '../../event/type-name.js';
import { field } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { isPartialUpdate } from '../../mapping/expression/scope.js';
import { fold, matchName, styledName } from '../../mapping/names.js';
import type { Projection } from '../../mapping/projection.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import type { RowChange } from '../../mapping/row-change.js';
import { missingKey } from '../../mapping/row-change.js';
import type { Mapping } from '../../mapping/settings.js';
import type { LakeColumn } from './columns.js';
import { hasFormat1, type LakeTable, withColumns } from './table.js';

const MAX_COLUMNS = 1000;

/** A route fitted to a prefix: what its table must gain, and which changes it cannot take. */
export class LakeBinding {
  /** The stored table itself, when it needs nothing. */
  readonly table: LakeTable;
  readonly projection: Projection;
  /** Why a column can take no value, by its index. */
  readonly #conflicts = new Map<number, Diagnosis>();
  readonly #key: readonly { readonly name: string; readonly index: number }[];
  readonly #overflow: readonly string[];
  readonly #keyConflict: Diagnosis | undefined;

  constructor(stored: LakeTable, route: Route, project: (schema: Schema) => Projection) {
    const { mapping } = route;
    const proposal = proposalFor(route);
    const storedName = namerFor(stored, route, proposal);
    const added = proposal.columns.filter(({ name }) => storedName(name) === undefined);
    const excess = added.splice(MAX_COLUMNS - stored.columns.length).map(({ name }) => name);
    this.#overflow = [...excess, ...proposal.refused.filter((name) => storedName(name) === undefined)];
    const styled = (name: string) => styledName(mapping, name);
    const table = added.length > 0 ? withColumns(stored, added, route.table.format.name, styled) : stored;
    const places = new Map(table.columns.map(({ name }, index) => [name, index]));
    const indexOf = (name: string) => places.get(name) ?? -1;
    for (const { name, type } of proposal.columns) {
      const index = indexOf(storedName(name) ?? name);
      const held = table.columns[index]?.type;
      if (!held || !conflicts(held, type, mapping.columns?.[name]?.type)) continue;
      this.#conflicts.set(index, {
        problem: `column "${name}": the prefix holds it as ${formatType(held)}, not ${formatType(type)}`,
        remedy: 'map it under a new name, or use a new prefix',
      });
    }

    const storedKey = stored.key && [...stored.key, ...(stored.elementKey ?? [])];
    const proposedKey = proposal.key?.map((name) => storedName(name) ?? name);
    const key = storedKey ?? proposedKey;
    if (storedKey && proposedKey && storedKey.toSorted().join() !== proposedKey.toSorted().join()) {
      this.#keyConflict = {
        problem: `the prefix "${stored.prefix}" is keyed by (${storedKey.join(', ')}), not (${proposedKey.join(', ')})`,
        remedy: 'set keyColumns to that, or use a new prefix',
      };
      if (mapping.keyColumns) throw new SetupError(this.#keyConflict);
    }
    checkSetUp(mapping, stored);
    const isWhole = key?.every((name) => indexOf(name) >= 0);
    const columns = table.columns.map((column) => ({
      ...column,
      storedName: column.field,
      isExact: column.format === route.table.format.name && !key?.includes(column.name),
    }));
    this.projection = project({ columns, key: isWhole ? key : undefined });
    const isElement = (name: string) => this.projection.isElement(indexOf(name));
    const parentKey = key?.filter((name) => !isElement(name)) ?? [];
    const gainsKey = !storedKey && isWhole && parentKey.length > 0;
    this.table = gainsKey ? { ...table, key: parentKey, elementKey: key?.filter(isElement) } : table;
    this.#key = parentKey.map((name) => ({ name, index: indexOf(name) }));
  }

  /** Throws `BadRecord` for a change that the prefix cannot hold. */
  check(change: RowChange): void {
    const { op } = change;
    if (op === 'truncate') return;
    if (this.#keyConflict) throw new BadRecord(this.#keyConflict);
    this.#checkKey(change);
    if (op !== 'delete' && (this.#conflicts.size || this.#overflow.length)) this.#checkColumns(change);
  }

  #checkColumns({ event, row, children = [] }: RowChange): void {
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

  /** The views can find a row by its source's key, unless it was written before owners were. */
  #checkKey({ event, op, row, unchanged, needsLookup }: RowChange): void {
    const isFound = needsLookup && !hasFormat1(this.table);
    if (needsLookup && !isFound && event.op === 'update' && !event.beforeImage) {
      throw new BadRecord(
        `the update has no old image, and the older rows of "${this.table.prefix}" can be found only by their own key`,
        'have the source send before images, or use a new prefix',
      );
    }
    for (const { name, index } of this.#key) {
      const mayLack = isFound && (op === 'delete' || unchanged?.includes(index));
      if ((row[index] ?? null) === null && !mayLack) throw missingKey(name);
    }
  }
}

function checkSetUp(
  { keyColumns = [], columns = {}, otherColumns, explode }: Mapping,
  stored: LakeTable,
): void {
  if (stored.revision > 0 && stored.features.includes('elements') !== Boolean(explode)) {
    throw new SetupError(
      `the prefix "${stored.prefix}" was written ${explode ? 'without' : 'with'} explode`,
      'use a new prefix',
    );
  }
  const filled = [...Object.keys(columns), ...(explode ? [explode.index] : [])];
  const unfilled = keyColumns.find((column) => matchName(column, filled) === undefined);
  if (unfilled && otherColumns === 'ignore') {
    throw new SetupError(`nothing fills the key column "${unfilled}"`, 'add it under columns');
  }
}

/**
 * Finds the stored column that a proposed one is. A backfill or the mapping may spell a name in another
 * way, but two spellings from one feed are two columns, unless they are the key's.
 */
function namerFor(stored: LakeTable, { mapping, events, table: { format } }: Route, proposal: Schema) {
  const alike = groupBy(stored.columns, ({ name }) => fold(name));
  const proposed = new Set(proposal.columns.map(({ name }) => name));
  return (name: string): string | undefined => {
    const candidates = alike.get(fold(name)) ?? [];
    if (candidates.some((column) => column.name === name)) return name;
    const isDeclared = Object.hasOwn(mapping.columns ?? {}, name);
    if (format.exactNames && !isDeclared) return undefined;
    const isRespelt = (column: LakeColumn) => {
      if (isDeclared || (proposal.key?.includes(name) && stored.key?.includes(column.name))) return true;
      return column.format !== format.name && !events.some(({ image }) => Object.hasOwn(image, column.name));
    };
    return candidates.find((column) => !proposed.has(column.name) && isRespelt(column))?.name;
  };
}

/** Other differences are settled value by value. These would round, or ignore the mapping, unnoticed. */
function conflicts(held: Type, proposed: Type, declared: string | undefined): boolean {
  if (declared) return formatType(parseType(declared)) !== formatType(held);
  if (held.kind === 'float') return proposed.kind === 'double';
  if (held.kind !== 'decimal' || proposed.kind !== 'decimal' || !held.precision) return false;
  return (proposed.scale ?? 0) > (held.scale ?? 0);
}

interface Proposal extends Schema {
  /** Columns that only an item wider than the limit has. They must not use up its neighbours' room. */
  readonly refused: readonly string[];
}

export function updatesArePartial({ mapping, table, events }: Route): boolean {
  const isUsual = (mapping.absent ?? table.format.absent) === 'unchanged';
  return isUsual || events.some((event) => isPartialUpdate(event, mapping));
}

/** The columns and key that a route's events need in the lake. */
function proposalFor(route: Route): Proposal {
  const { mapping, events } = route;
  const whole = proposeSchema(mapping, events);
  const narrow = () => events.filter((event) => event.columns.length <= MAX_COLUMNS);
  const { columns, key } = whole.columns.length > MAX_COLUMNS ? proposeSchema(mapping, narrow()) : whole;
  const names = new Set(columns.map(({ name }) => name));
  const isOther = ({ name }: Column) => !names.has(name);
  return {
    columns: [...columns, ...(updatesArePartial(route) ? nulledColumns(route).filter(isOther) : [])],
    key,
    refused: whole.columns.filter(isOther).map(({ name }) => name),
  };
}

/**
 * A null shows no type, so it is not proposed a column. But a partial update that sets one must be
 * told from one that leaves it alone, so it gets a text column, which holds whatever comes later.
 */
function nulledColumns({ mapping, events }: Route): readonly Column[] {
  const examples = new Map<string, WAEvent>();
  for (const event of events) {
    if (event.op !== 'update') continue;
    for (const name in event.image) if (event.image[name] === null) examples.set(name, event);
  }
  if (examples.size === 0) return [];
  const asText = [...examples].map(([name, event]) => event.with({ image: { ...event.image, [name]: '' } }));
  return proposeSchema({ ...mapping, where: undefined }, asText).columns;
}
