import { checkDepth, type Value } from './value.js';

// https://www.postgresql.org/docs/current/arrays.html#ARRAYS-IO
const TOKEN = /\s*(?:([{},])|"((?:[^"\\]|\\.)*)"|([^{}",\\\s](?:[^{}",\\]*[^{}",\\\s])?))/sy;

/** PostgreSQL's text for an array, such as `{red,"dark blue",NULL}`. Undefined for any other text. */
export function parseArray(text: string): Value[] | undefined {
  const open: Value[][] = [];
  let expects: 'item' | 'item or end' | 'comma or end' = 'item';
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(text); token; token = TOKEN.exec(text)) {
    const [, mark, quoted, bare = ''] = token;
    if (mark === '}') {
      const list = expects === 'item' ? undefined : open.pop();
      if (!list || open.length === 0) return TOKEN.lastIndex === text.length ? list : undefined;
      open.at(-1)?.push(list);
    } else if ((mark === ',') !== (expects === 'comma or end')) return undefined;
    else if (mark === '{') checkDepth(open.push([]));
    else if (!mark)
      open.at(-1)?.push(quoted?.replace(/\\(.)/gs, '$1') ?? (/^null$/i.test(bare) ? null : bare));
    expects = mark === '{' ? 'item or end' : mark === ',' ? 'item' : 'comma or end';
  }
  return undefined;
}
