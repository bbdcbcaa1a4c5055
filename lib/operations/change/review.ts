import type { Diagnosis } from '../../event/errors.js';
import { conflictsAmong } from '../../mapping/conflicts.js';
import type { Mapping } from '../../mapping/settings.js';
import { type Comparison, compareMappings, type StoredMapping } from '../../mapping/ssm/stored.js';
import { type Consequence, consequencesOf, isRenamed } from './consequences.js';
import { refusalsOf } from './refusals.js';

export interface Review {
  readonly changes: readonly (Comparison & { readonly consequences: readonly Consequence[] })[];
  /** Why the mappings that would then be stored cannot run together. */
  readonly conflicts: readonly Diagnosis[];
  /** What the targets cannot follow, as far as is known of them. */
  readonly refusals: readonly Diagnosis[];
}

/** What pushing `mappings` would come to, with the stored ones in `removed` gone. */
export async function reviewChanges(
  mappings: Mapping[],
  stored: readonly StoredMapping[],
  removed: readonly StoredMapping[],
  places: Parameters<typeof refusalsOf>[1],
): Promise<Review> {
  const isLocal = (name: string) => mappings.some((each) => each.name === name);
  const storedAs = (name: string) => stored.find((each) => each.name === name)?.mapping;
  const remoteOnly = stored.flatMap(({ name, mapping }) => (mapping && !isLocal(name) ? mapping : []));
  const staying = remoteOnly.filter(({ name }) => !removed.some((each) => each.name === name));
  const revisions = mappings.map((next) => ({
    next,
    old: storedAs(next.name) ?? remoteOnly.find((each) => isRenamed(each, next)),
  }));
  const resulting = [...mappings, ...staying];
  const changes = compareMappings(mappings, stored).map((comparison) => {
    const { name, state } = comparison;
    const { old = storedAs(name), next } = revisions.find((each) => each.next.name === name) ?? {};
    const isReplaced = !next && revisions.some((each) => each.old === old);
    const isMoot = isReplaced || state === 'same' || state === 'broken in SSM';
    return { ...comparison, consequences: isMoot ? [] : consequencesOf(old, next, resulting) };
  });

  const twins = revisions.flatMap(({ old, next }) => (old && staying.includes(old) ? [{ old, next }] : []));
  const conflicts = [
    ...twins.map(({ old, next }) => ({
      problem: `"${old.name}" is still in SSM, and would write the same rows to the same place as "${next.name}"`,
      remedy: `if it was renamed, push with --prune; to have both, put "${old.name}" among the files too`,
    })),
    ...conflictsAmong(resulting.filter((each) => !twins.some(({ old }) => old === each))),
  ];
  const isChanged = (name: string) => changes.some((each) => each.name === name && each.state !== 'same');
  const refusals = await refusalsOf(
    revisions.filter(({ next }) => isChanged(next.name)),
    places,
  );
  return { changes, conflicts, refusals };
}
