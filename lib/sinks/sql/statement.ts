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
  const parts = [texts[0] ?? ''];
  const values: string[] = [];
  inserts.forEach((insert, index) => {
    const piece = typeof insert === 'string' ? new Statement(['', ''], [insert]) : insert;
    const [first, ...rest] = piece.parts;
    parts.push(`${parts.pop()}${first}`, ...rest);
    parts.push(`${parts.pop()}${texts[index + 1] ?? ''}`);
    values.push(...piece.values);
  });
  return new Statement(parts, values);
}

/** SQL text of our own, or a name that has been quoted. Never a value. */
export function raw(text: string): Statement {
  return new Statement([text]);
}

export function join(pieces: readonly (string | Statement)[], separator = ', '): Statement {
  return sql(['', ...pieces.slice(1).map(() => separator)], ...pieces);
}
