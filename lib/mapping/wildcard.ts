export const ANY_RUN = Symbol('any run of characters');
export const ANY_ONE = Symbol('any one character');

/** One character or wildcard an element. */
export type Wildcards = readonly (string | typeof ANY_RUN | typeof ANY_ONE)[];

/** Serves globs and LIKE. A regular expression could take exponential time over the same pattern. */
export function fitsWildcards(text: string, pattern: Wildcards): boolean {
  const characters = [...text];
  let next = 0;
  let lastRun = -1;
  let runEnd = 0;
  for (let at = 0; at < characters.length; ) {
    if (pattern[next] === ANY_RUN) {
      lastRun = next++;
      runEnd = at;
    } else if (pattern[next] === ANY_ONE || pattern[next] === characters[at]) {
      next++;
      at++;
    } else if (lastRun < 0) return false;
    else {
      next = lastRun + 1;
      at = ++runEnd;
    }
  }
  while (pattern[next] === ANY_RUN) next++;
  return next === pattern.length;
}

/** In a glob, `*` stands for any run of characters and `?` for one. */
export function fitsGlob(text: string, glob: string): boolean {
  return fitsWildcards(
    text,
    [...glob].map((each) => (each === '*' ? ANY_RUN : each === '?' ? ANY_ONE : each)),
  );
}
