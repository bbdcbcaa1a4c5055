import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { stringify } from 'yaml';
import { orError, SetupError } from '../../event/errors.js';
import { isMappingFile, loadMappings, parseMappings } from '../load.js';
import type { Mapping } from '../settings.js';
import { readParameters } from './client.js';
import { withoutDefaults } from './parameter.js';

/** A parameter's mapping, or why it has none. */
export interface StoredMapping {
  readonly name: string;
  readonly parameter: string;
  readonly text: string;
  readonly mapping?: Mapping;
  readonly problem?: string;
}

interface MappingDifference {
  readonly setting: string;
  readonly local?: unknown;
  readonly remote?: unknown;
}

export interface Comparison {
  readonly name: string;
  readonly state: 'same' | 'changed' | 'only local' | 'only in SSM' | 'broken in SSM';
  readonly differences: readonly MappingDifference[];
}

/** Unlike a handler, the tools go on past a broken parameter, since they are how it is mended. */
export async function readStored(path: string): Promise<StoredMapping[]> {
  return (await readParameters(path)).flatMap(({ name: parameter, text }): StoredMapping[] => {
    const parsed = orError(SetupError, () => parseMappings(text, `ssm:${parameter}`));
    return parsed instanceof SetupError
      ? [{ name: posix.basename(parameter), parameter, text, problem: parsed.message }]
      : parsed.map((mapping) => ({ name: mapping.name, parameter, text, mapping }));
  });
}

/** Compares meaning, so that comments, order and written-out defaults make no difference. */
export function compareMappings(mappings: Mapping[], stored: readonly StoredMapping[]): Comparison[] {
  const locals = new Map(mappings.map((mapping) => [mapping.name, mapping]));
  const remotes = new Map(stored.map((each) => [each.name, each]));
  return [...new Set([...locals.keys(), ...remotes.keys()])].sort().map((name): Comparison => {
    const [local, remote] = [locals.get(name), remotes.get(name)];
    if (!remote) return { name, state: 'only local', differences: [] };
    if (!remote.mapping) return { name, state: 'broken in SSM', differences: [] };
    if (!local) return { name, state: 'only in SSM', differences: [] };
    const differences = differencesOf(local, remote.mapping, []);
    return { name, state: differences.length > 0 ? 'changed' : 'same', differences };
  });
}

function differencesOf(local: unknown, remote: unknown, path: readonly string[]): MappingDifference[] {
  if (isGroup(local) && isGroup(remote)) {
    const names = new Set([...Object.keys(local), ...Object.keys(remote)]);
    return [...names].flatMap((name) => differencesOf(local[name], remote[name], [...path, name]));
  }
  return JSON.stringify(local) === JSON.stringify(remote) ? [] : [{ setting: path.join('.'), local, remote }];
}

function isGroup(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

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
export async function saveMappings(stored: readonly StoredMapping[], location: string, overwrite = false) {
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
  const others = ['yml', 'json'].map((ending) => join(folder, `${name}.${ending}`));
  return others.find((file) => existsSync(file)) ?? join(folder, `${name}.yaml`);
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
