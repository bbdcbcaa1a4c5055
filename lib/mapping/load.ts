import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { SetupError } from '../event/errors.js';
import { MAX_FILE_SIZE, parseMappings, tooLarge } from './parse.js';
import type { Mapping } from './settings.js';
import { gatherMappings } from './validate.js';

/** Reads a file, the YAML and JSON files of a folder, or `ssm:/path`. Finding none is an error. */
export async function loadMappings(location: string): Promise<Mapping[]> {
  const isSsm = location.startsWith('ssm:');
  const sources = isSsm ? await readSsm(location.slice('ssm:'.length)) : await readFiles(location);
  if (sources.length === 0) {
    const remedy = isSsm ? 'add some with "tailrace mappings push"' : 'add a .yaml or .json file';
    throw new SetupError(`there are no mappings in ${location}`, remedy);
  }
  return gatherMappings(sources, ({ text, origin }) => parseMappings(text, origin));
}

export function isMappingFile(name: string): boolean {
  return /\.(?:ya?ml|json)$/i.test(name);
}

async function readSsm(path: string) {
  const { readParameters } = await import('./ssm/client.js');
  return (await readParameters(path)).map(({ name, text }) => ({ text, origin: `ssm:${name}` }));
}

async function readFiles(location: string) {
  try {
    const files = (await stat(location)).isDirectory()
      ? (await readdir(location))
          .filter((name) => isMappingFile(name) && !name.startsWith('.'))
          .map((name) => join(location, name))
      : [location];
    const sources = [];
    for (const file of files.sort()) sources.push({ text: await readText(file), origin: file });
    return sources;
  } catch (error) {
    if (error instanceof SetupError) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' ? 'there is no such file or folder' : message;
    throw new SetupError(`cannot read mappings from ${location}: ${reason}`, undefined, { cause: error });
  }
}

async function readText(file: string): Promise<string> {
  if ((await stat(file)).size > MAX_FILE_SIZE) throw tooLarge(file);
  const bytes = await readFile(file);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new SetupError(`${file}: is not UTF-8`, 'save it with that encoding');
  }
}
