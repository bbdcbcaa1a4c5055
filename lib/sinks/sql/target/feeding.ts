import { SetupError } from '../../../event/errors.js';
import type { RowChange } from '../../../mapping/row-change.js';
import { displayName, type Target } from '../table.js';
import type { Binding } from './binding.js';

/** So many rows lacking a column that no row has ever had point to a misspelt name, not to bad rows. */
const TOO_MANY_TO_BE_BAD = 20;

/**
 * A record without a schema cannot say whether a column that it lacks is null, or is the target's
 * own. So a column is left to the database until some record has filled it, and is null from then on.
 */
export function withFilled(target: Target, binding: Binding, changes: readonly RowChange[]): Target {
  const more = binding.columns.slice(0, binding.mappedCount).flatMap(({ name }, index) => {
    if (target.filled.has(name)) return [];
    const fills = ({ row, children, before }: RowChange) =>
      row[index] !== undefined ||
      before?.[index] !== undefined ||
      children?.some((child) => child[index] !== undefined);
    return isFillable(binding, index) && changes.some(fills) ? [name] : [];
  });
  if (!more.length) return target;
  return {
    ...target,
    filled: new Set([...target.filled, ...more]),
    newlyFilled: [...target.newlyFilled, ...more],
  };
}

export function hasUnfilled(binding: Binding, { filled }: Target): boolean {
  return binding.columns
    .slice(0, binding.mappedCount)
    .some(({ name }, index) => !filled.has(name) && isFillable(binding, index));
}

export function isFillable({ projection, columns }: Binding, index: number): boolean {
  return projection.declared.has(index) || (projection.matchesByName && !columns[index]?.generated);
}

/** For each mapped column, whether a row that lacks it means null. */
export function fedColumns({ projection, columns, mappedCount }: Binding, target: Target): boolean[] {
  return columns
    .slice(0, mappedCount)
    .map(
      ({ name }, index) =>
        projection.declared.has(index) ||
        (target.filled.has(name) && projection.targetsOf(name).includes(index)),
    );
}

/** Throws when no record could be written, so that the stream is held and not quarantined. */
export function checkFeeding(binding: Binding, target: Target, changes: readonly RowChange[]): void {
  const { columns, projection, mappedKey, mappedCount, mapping } = binding;
  const isReplica = mapping.sql?.mode === 'replicate';
  for (const [index, { name, notNull, hasDefault, generated }] of columns.slice(0, mappedCount).entries()) {
    const isKey = isReplica && mappedKey.includes(index);
    if (
      (target.filled.has(name) && isFillable(binding, index)) ||
      !(isKey || (notNull && !hasDefault && !generated))
    )
      continue;
    const needs = ({ op, unchanged, children }: RowChange) =>
      op !== 'delete' && children?.length !== 0 && (isKey || !unchanged?.includes(index));
    if (changes.filter(needs).length < (projection.declared.has(index) ? TOO_MANY_TO_BE_BAD : 1)) continue;
    const remedy = isKey
      ? 'map it under columns, or set keyColumns'
      : 'map it under columns, or give it a default';
    throw new SetupError(
      `nothing fills the ${isKey ? 'key' : 'required'} column "${name}" of "${displayName(target)}"`,
      remedy,
    );
  }

  const source = changes[0]?.event.table;
  if (!isReplica || source?.format.name !== 'dynamodb') return;
  const loose = binding.key.find(
    (index) => index < mappedCount && projection.sourcesOf(index).some((name) => !source.key?.includes(name)),
  );
  const lacksOldImage = ({ event, row }: RowChange) =>
    event.op === 'update'
      ? !event.beforeImage
      : event.op === 'delete' &&
        row[loose ?? 0] === undefined &&
        event.metadata.StreamViewType === 'NEW_IMAGE';
  if (loose !== undefined && changes.some(lacksOldImage)) {
    throw new SetupError(
      `the key column "${columns[loose]?.name}" does not come from the source's key, so old images are needed`,
      "set the stream's view type to NEW_AND_OLD_IMAGES, or set keyColumns",
    );
  }
}
