import { SetupError } from '../../event/errors.js';
import { parseMappings } from '../parse.js';
import type { Mapping } from '../settings.js';
import type { Parameter } from './client.js';

/** A parameter's mapping, or why it has none. */
export interface StoredMapping {
  readonly name: string;
  readonly parameter: string;
  readonly text: string;
  readonly mapping?: Mapping;
  readonly problem?: string;
}

export interface MappingDifference {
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
export function readStored(parameters: readonly Parameter[]): StoredMapping[] {
  return parameters.flatMap(({ name: parameter, text }): StoredMapping[] => {
    try {
      return parseMappings(text, `ssm:${parameter}`).map((mapping) => ({
        name: mapping.name,
        parameter,
        text,
        mapping,
      }));
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      return [
        { name: parameter.slice(parameter.lastIndexOf('/') + 1), parameter, text, problem: error.message },
      ];
    }
  });
}

/** Compares meaning, so that comments, order and spelt-out defaults make no difference. */
export function compareMappings(
  mappings: readonly Mapping[],
  stored: readonly StoredMapping[],
): Comparison[] {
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
