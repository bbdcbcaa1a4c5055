import { fold, snakeCase } from '../../mapping/names.js';

/** Leaves room for a number within both engines' limits. */
const MAX_BYTES = 56;

/** Gives snake-case names that both engines hold, each once. A mapping's own name must be `ascii`. */
export function namer(reserved: readonly string[] = [], { ascii = false } = {}): (wanted: string) => string {
  const taken = new Set(reserved.map(fold));
  return (wanted) => {
    const spaced = snakeCase(wanted);
    const words = ascii
      ? spaced
          .normalize('NFKD')
          .replace(/\p{M}/gu, '')
          .match(/[a-z\d]+/g)
      : spaced.normalize().match(/(?:(?![\u{10000}-\u{10ffff}])[\p{L}\p{M}\d])+/gu);
    let stem = words?.join('_').slice(0, MAX_BYTES) ?? 'unnamed';
    while (Buffer.byteLength(stem) > MAX_BYTES) stem = stem.slice(0, -1);
    let name = stem;
    for (let number = 2; taken.has(fold(name)); number++) name = `${stem}_${number}`;
    taken.add(fold(name));
    return name;
  };
}
