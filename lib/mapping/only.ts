import { throwAny } from '../event/errors.js';
import { suggest } from './names.js';
import type { Mapping } from './settings.js';

/**
 * The mappings, of which just those in `only` take anything. The others stay in the list, since they
 * still pass on their masks and still keep their tables from a broader mapping.
 */
export function narrowedTo(mappings: readonly Mapping[], only: readonly string[] | undefined): Mapping[] {
  const names = mappings.map(({ name }) => name);
  throwAny(
    (only ?? [])
      .filter((name) => !names.includes(name))
      .map((name) => ({
        problem: `there is no mapping named "${name}"`,
        remedy: suggest(name, names, 'see tailrace mappings list'),
      })),
  );
  return mappings.map((each) => (!only || only.includes(each.name) ? each : { ...each, isSkipped: true }));
}
