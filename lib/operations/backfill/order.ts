import { matchName } from '../../mapping/names.js';
import { mappingsFor } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Database } from '../../sinks/sql/database.js';
import { describe } from '../../sinks/sql/describe.js';
import { retrying } from '../../sinks/sql/failure.js';
import { inDependencyOrder } from '../../sinks/sql/isolate/graph.js';
import { displayName, type ForeignKey, type Table } from '../../sinks/sql/table.js';
import { targetNameOf } from '../../sinks/sql/target/targets.js';
import type { TableSource } from '../../sources/source.js';

/** A foreign key of a target, as one source table's need of another's rows. */
export interface Reference {
  readonly from: TableSource;
  readonly to: TableSource;
  readonly mapping: Mapping;
  readonly target: Table;
  readonly key: ForeignKey;
  /** Those of its columns that can be null for a while. */
  readonly nullable: readonly string[];
}

/** Opens a cycle, by putting in its tables' rows ahead of their own load. */
export interface FirstPass {
  /** Several, where they require each other and so must be written together. */
  readonly members: readonly TableSource[];
  /** The references that are left null. */
  readonly blanked: readonly Reference[];
  /** Those that no order of writes could satisfy, if the rows too refer to each other. */
  readonly rigid: readonly Reference[];
}

/** The order in which each row finds its parents. Where the targets' foreign keys have no say, it is that of `members`. */
export async function loadOrder(
  members: readonly TableSource[],
  mappings: readonly Mapping[],
  database: Database | undefined,
): Promise<(TableSource | FirstPass)[]> {
  const references = database ? await referencesAmong(members, mappings, database) : [];
  const required = references.filter(({ nullable }) => !nullable.length);
  return parentsFirst(members, references).flatMap((cycle) => {
    const unwritten = new Set(cycle);
    const again: TableSource[] = [];
    const steps = parentsFirst(cycle, required).flatMap((group): (TableSource | FirstPass)[] => {
      const blanked = references.filter(
        ({ from, to, nullable }) => nullable.length > 0 && group.includes(from) && unwritten.has(to),
      );
      for (const member of group) unwritten.delete(member);
      if (group.length === 1 && !blanked.length) return group;
      again.push(...group);
      return [{ members: group, blanked, rigid: rigidAmong(group, required) }];
    });
    return [...steps, ...again];
  });
}

/** Tables that refer to each other in a circle come as one group. */
function parentsFirst(members: readonly TableSource[], references: readonly Reference[]): TableSource[][] {
  return inDependencyOrder(members, (member) =>
    references.flatMap(({ from, to }) => (from === member && members.includes(to) ? to : [])),
  );
}

function rigidAmong(members: readonly TableSource[], required: readonly Reference[]): Reference[] {
  const immediate = required.filter(({ from, to, key }) => from !== to && !key.isDeferrable);
  const cycle = parentsFirst(members, immediate).find(({ length }) => length > 1) ?? [];
  return immediate.filter(({ from, to }) => cycle.includes(from) && cycle.includes(to));
}

async function referencesAmong(
  members: readonly TableSource[],
  mappings: readonly Mapping[],
  database: Database,
): Promise<Reference[]> {
  const writers: Pick<Reference, 'from' | 'mapping' | 'target'>[] = [];
  for (const from of members) {
    for (const mapping of mappingsFor(from.table, mappings, 'sql')) {
      const target = await retrying(() => describe(database, targetNameOf({ mapping, table: from.table })));
      if (target) writers.push({ from, mapping, target });
    }
  }
  return writers.flatMap((writer) =>
    writer.target.foreignKeys.flatMap((key) =>
      writers
        .filter(({ target }) => displayName(target) === displayName(key.parent))
        .map(({ from: to }) => ({ ...writer, to, key, nullable: nullableIn(writer, key) })),
    ),
  );
}

function nullableIn({ mapping, target }: Pick<Reference, 'mapping' | 'target'>, key: ForeignKey): string[] {
  const isKey = (name: string) => matchName(name, mapping.keyColumns ?? []) !== undefined;
  return target.columns
    .filter(
      ({ name, notNull, generated }) => key.columns.includes(name) && !notNull && !generated && !isKey(name),
    )
    .map(({ name }) => name);
}
