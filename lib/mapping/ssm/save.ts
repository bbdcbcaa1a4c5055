import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { SetupError } from '../../event/errors.js';
import { isMappingFile, loadMappings } from '../load.js';
import { withoutDefaults } from './parameter.js';
import { compareMappings, type StoredMapping } from './stored.js';

/** A broken parameter is given as it is, so that it can be mended. */
export function storedAsYaml(stored: readonly StoredMapping[]): string {
  const documentOf = ({ mapping, text }: StoredMapping) =>
    mapping ? stringify(withoutDefaults(mapping)) : `${text}\n`;
  return stored.map(documentOf).join('---\n');
}

/**
 * Writes one file, or a file a mapping in a folder, and gives those that it wrote. A file that
 * already means the same keeps its comments; any other is replaced only with `overwrite`.
 */
export async function saveMappings(
  stored: readonly StoredMapping[],
  location: string,
  overwrite: boolean,
): Promise<string[]> {
  const planned = isMappingFile(location)
    ? [{ file: location, contents: stored }]
    : stored.map((each) => ({ file: fileIn(location, each.name), contents: [each] }));
  const due = [];
  for (const each of planned) if (!(await holds(each.file, each.contents))) due.push(each);
  const edited = due.map(({ file }) => file).filter((file) => existsSync(file));
  if (edited.length > 0 && !overwrite) {
    throw new SetupError(
      `SSM differs from ${edited.join(', ')}`,
      'see how with "tailrace mappings diff", or replace with --force',
    );
  }
  for (const { file, contents } of due) {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, file.toLowerCase().endsWith('.json') ? asJson(contents) : storedAsYaml(contents));
  }
  return due.map(({ file }) => file);
}

function fileIn(folder: string, name: string): string {
  const existing = ['yml', 'json']
    .map((ending) => join(folder, `${name}.${ending}`))
    .find((file) => existsSync(file));
  return existing ?? join(folder, `${name}.yaml`);
}

function asJson(stored: readonly StoredMapping[]): string {
  const settings = stored.map(({ mapping, text }) => (mapping ? withoutDefaults(mapping) : text));
  return `${JSON.stringify(settings.length === 1 ? settings[0] : settings, null, 2)}\n`;
}

async function holds(file: string, stored: readonly StoredMapping[]): Promise<boolean> {
  try {
    return compareMappings(await loadMappings(file), stored).every(({ state }) => state === 'same');
  } catch (error) {
    if (error instanceof SetupError) return false;
    throw error;
  }
}
