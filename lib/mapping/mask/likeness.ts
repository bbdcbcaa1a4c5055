import { distance } from 'fastest-levenshtein';

// How alike two folded names are, from the closest to the loosest.

/** Any two names shorter than this are a slip apart, as `ip` is from `id`. */
const SHORTEST_NAME = 3;
const SHORTEST_WORD = 4;

/** One letter wrong, or two swapped. */
export function isSlip(a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > 1 || Math.max(a.length, b.length) < SHORTEST_NAME) return false;
  const edits = distance(a, b);
  return edits === 1 || (edits === 2 && [...a].sort().join() === [...b].sort().join());
}

/** A third of the letters wrong, or one is a part or an abbreviation of the other. */
export function resembles(a: string, b: string): boolean {
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  if (short.length < SHORTEST_NAME) return false;
  const edits = distance(a, b);
  const isAbbreviation = a[0] === b[0] && edits === long.length - short.length;
  return edits <= Math.round(short.length / 3) || isAbbreviation || long.includes(short);
}

/** They have a run of letters in common, as `cardno` and `cardnumber` do. */
export function sharesWord(a: string, b: string): boolean {
  return [...a.slice(SHORTEST_WORD - 1)].some((_, at) => b.includes(a.slice(at, at + SHORTEST_WORD)));
}
