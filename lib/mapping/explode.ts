import { BadRecord } from '../event/errors.js';
import { describeValue, isList, isStruct, type Struct } from '../event/value.js';
import type { Scope } from './expression/scope.js';
import { fold } from './names.js';
import { opened } from './path.js';
import type { ExplodeSettings } from './settings.js';

/**
 * One image for each element of the list: the parent's columns, the element and its index, and the
 * element's own fields where the parent has none of that name. Undefined when the list is unknown.
 */
export function elementsOf(
  scope: Scope,
  explode: ExplodeSettings,
  onHidden?: (path: string) => void,
): Struct[] | undefined {
  const found = scope.readPath(explode.from);
  if (found === undefined) return undefined;
  const list = opened(found);
  if (list === null) return [];
  if (!isList(list)) {
    throw new BadRecord(
      `explode: "${explode.from}" is ${describeValue(list)}, not a list`,
      'mend the source, or leave such rows out with where',
    );
  }
  const parentNames = new Set(Object.keys(scope.image).map(fold));
  return list.map((element, index) => {
    const fields = Object.entries(isStruct(element) ? element : {}).filter(([name]) => {
      if (parentNames.has(fold(name))) onHidden?.(`${explode.as}.${name}`);
      return !parentNames.has(fold(name));
    });
    return { ...scope.image, ...Object.fromEntries(fields), [explode.as]: element, [explode.index]: index };
  });
}
