import { readdirSync, readFileSync } from 'node:fs';

export const PAGES = ['README.md', ...readdirSync('docs').map((name) => `docs/${name}`)];
export const textOf = (page: string) => readFileSync(page, 'utf8');

export function blocks(language: string, pages = PAGES) {
  const fenced = RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms');
  return pages.flatMap((page) =>
    Array.from(textOf(page).matchAll(fenced), ([, code], index) => ({ page, index, code })),
  );
}
