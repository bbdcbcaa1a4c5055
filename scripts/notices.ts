import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../lib/event/collections.js';
import { root } from './bundle.js';

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;

/** The licence of each package that one of these bundled files comes from. Packages with the same text share it. */
export function licenceNotices(inputs: readonly string[]): string {
  const folders = new Set(inputs.flatMap((input) => input.match(PACKAGE_FOLDER) ?? []));
  const packages = [...folders].sort().map((folder) => noticeOf(join(root, folder)));
  const sections = [...groupBy(packages, ({ text }) => text)].map(
    ([text, alike]) => `${alike.map(({ title }) => title).join('\n')}\n\n${text}\n`,
  );
  return ['The files in this folder include code from these packages.\n', ...sections].join(
    `\n${'='.repeat(80)}\n\n`,
  );
}

function noticeOf(folder: string) {
  const read = (file: string) => readFileSync(join(folder, file), 'utf8').trim();
  const { name, version, license, author } = JSON.parse(read('package.json'));
  const files = readdirSync(folder);
  const licences = files.filter((file) => /^(?:licen[cs]e|notice|copying)/i.test(file)).map(read);
  // A few packages have their licence only as the last section of their README.
  const inReadme = () =>
    files
      .filter((file) => /^readme/i.test(file))
      .flatMap((file) => read(file).match(/^#+ licen[cs]e\b.*/ims) ?? []);
  const text = (licences.length > 0 ? licences : inReadme()).join('\n\n');
  return {
    title: `${name} ${version} (${license})`,
    text: text || `By ${author?.name ?? author}, under the licence named above.`,
  };
}
