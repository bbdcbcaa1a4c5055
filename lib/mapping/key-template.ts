import { SetupError } from '../event/errors.js';

/** Such as `ORDER#{date}#{id}`. */
export interface KeyTemplate {
  readonly fields: readonly string[];
  /** The text of each field, or undefined when the key does not fit. */
  split(key: string): string[] | undefined;
}

/**
 * A field runs to the text that follows it, and holds none of the template's separators, so that
 * `ORDER#{id}` does not take `ORDER#1#LINE#2`. A field written `{name*}` may hold them.
 */
export function parseKeyTemplate(template: string): KeyTemplate {
  const [prefix = '', ...pieces] = template.split(/\{([^{}*]+\*?)\}/);
  const parts = pieces.flatMap((piece, at) =>
    at % 2 ? [] : { name: piece.replace('*', ''), isFree: piece.endsWith('*'), suffix: pieces[at + 1] ?? '' },
  );
  if ([prefix, ...parts.map(({ suffix }) => suffix)].some((literal) => /[{}]/.test(literal))) {
    throw new SetupError('write each field as {name}, as in ORDER#{date}#{id}');
  }
  if (parts.slice(0, -1).some(({ suffix }) => !suffix)) {
    throw new SetupError(
      'two fields touch, so nothing shows where the first ends',
      'put a separator between them',
    );
  }
  const separators = ['#', '|'].filter((separator) => template.includes(separator));

  function split(key: string): string[] | undefined {
    if (!key.startsWith(prefix)) return undefined;
    const values: string[] = [];
    let start = prefix.length;
    for (const { isFree, suffix } of parts) {
      const isLast = values.length === parts.length - 1;
      const end = isLast ? key.length - suffix.length : key.indexOf(suffix, start);
      if (end < start || !key.startsWith(suffix, end)) return undefined;
      const value = key.slice(start, end);
      if (!isFree && separators.some((separator) => value.includes(separator))) return undefined;
      values.push(value);
      start = end + suffix.length;
    }
    return start === key.length ? values : undefined;
  }

  return { fields: parts.map(({ name }) => name), split };
}
