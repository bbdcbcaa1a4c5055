import { distance } from 'fastest-levenshtein';
import { groupBy } from '../event/collections.js';
import { type Diagnosis, SetupError } from '../event/errors.js';
import { memoize } from '../event/memoize.js';

/** A name without its case and underscores, so that `tradeDate` and `TRADE_DATE` agree. */
export const fold = memoize((name: string) => name.replaceAll('_', '').toLowerCase());

/** `placedAt`, `PlacedAt` and `placed-at` all give `placed_at`. A name with no letter or digit stays as it is. */
export function snakeCase(name: string): string {
  const spaced = name.replace(/(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, ' ');
  return (
    spaced
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}_]+/gu)
      ?.join('_') ?? name
  );
}

/** The name that the mapping's `naming` gives a new column. One that it declares keeps its spelling. */
export function styledName(
  { naming, columns = {}, restColumn }: { naming?: string; columns?: object; restColumn?: string },
  name: string,
): string {
  return naming === 'snake_case' && !Object.hasOwn(columns, name) && name !== restColumn
    ? snakeCase(name)
    : name;
}

/** The exact name, else the one that differs only in case and underscores. Two of those are an error. */
export function matchName(name: string, candidates: Iterable<string>): string | undefined {
  const folded = fold(name);
  const alike: string[] = [];
  for (const candidate of candidates) {
    if (candidate === name) return name;
    if (fold(candidate) === folded) alike.push(candidate);
  }
  if (alike.length > 1) throw new SetupError(ambiguity(name, alike));
  return alike[0];
}

/** {@link matchName} for many names among the same candidates. */
export function nameMatcher(candidates: Iterable<string>): (name: string) => string | undefined {
  const alike = groupBy(candidates, fold);
  return (name) => matchName(name, alike.get(fold(name)) ?? []);
}

export function ambiguity(name: string, alike: readonly string[]): Diagnosis {
  return {
    problem: `"${name}" matches both "${alike[0]}" and "${alike[1]}"`,
    remedy: 'name the one you mean under columns',
  };
}

/** The candidate that `name` is most likely a misspelling of, if any is close. */
export function nearestName(name: string, candidates: Iterable<string>): string | undefined {
  const folded = fold(name);
  let nearest: string | undefined;
  let least = Math.max(2, Math.floor(folded.length / 3)) + 1;
  for (const candidate of candidates) {
    const edits = distance(folded, fold(candidate));
    if (edits < least && edits < folded.length) [nearest, least] = [candidate, edits];
  }
  return nearest;
}

/** The end of a message about an unknown name: the nearest known one, else `otherwise`. */
export function suggest(name: string, candidates: Iterable<string>, otherwise: string): string {
  const nearest = nearestName(name, candidates);
  return nearest === undefined ? otherwise : `did you mean "${nearest}"?`;
}

/** `owner` is what lacks the column, as a message names it. */
export function missingColumn(owner: string, name: string, names: Iterable<string>): Diagnosis {
  const remedy = suggest(name, names, 'add it, or take it out of the mapping');
  return { problem: `${owner} has no column "${name}"`, remedy };
}
