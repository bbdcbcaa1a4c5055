/** SQL text with a parameter between each two parts. Parameters are always bound as text. */
export class Statement {
  constructor(
    readonly parts: readonly string[],
    readonly values: readonly string[] = [],
  ) {}

  /** The text with the driver's own placeholders, numbered from 0. */
  text(placeholder: (index: number) => string): string {
    return this.parts.reduce((text, part, index) => text + placeholder(index - 1) + part);
  }
}

/** Builds a statement: interpolated strings become parameters, and statements are spliced in. */
export function sql(texts: readonly string[], ...inserts: (string | Statement)[]): Statement {
  const [parts, values]: [string[], string[]] = [[], []];
  let part = texts[0] ?? '';
  function bind(value: string, after: string): void {
    parts.push(part);
    values.push(value);
    part = after;
  }
  for (let index = 0; index < inserts.length; index++) {
    const insert = inserts[index] as string | Statement;
    if (typeof insert === 'string') bind(insert, '');
    else {
      part += insert.parts[0];
      for (let at = 0; at < insert.values.length; at++)
        bind(insert.values[at] as string, insert.parts[at + 1] as string);
    }
    part += texts[index + 1] ?? '';
  }
  parts.push(part);
  return new Statement(parts, values);
}

/** SQL text of our own, or a name that has been quoted. Never a value. */
export function raw(text: string): Statement {
  return new Statement([text]);
}

export function join(pieces: readonly (string | Statement)[], separator = ', '): Statement {
  return sql(['', ...pieces.slice(1).map(() => separator)], ...pieces);
}
