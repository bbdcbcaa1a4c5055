import { SetupError } from '../../event/errors.js';
import { parseMappings } from '../load.js';
import type { Mapping } from '../settings.js';
import { gatherMappings } from '../validate.js';
import { readParameters, type SsmParameter, ssmClient } from './client.js';

const FRESH_MS = 60_000;

/**
 * Reads the mappings under an SSM path at most once a minute. An outage or a broken edit is told to
 * `onProblem`, and the last good version is kept. With no good version it throws `SetupError`, since
 * going on without a mapping would acknowledge its records. An unedited mapping stays the same
 * object, as does an unedited list, so callers may cache by them.
 */
export function cachedMappings(path: string, onProblem: (message: string) => void): () => Promise<Mapping[]> {
  const client = ssmClient();
  const lastGood = new Map<string, { text: string; mappings: Mapping[] }>();
  let current: Mapping[] | undefined;
  let expires = 0;
  let refreshing: Promise<Mapping[]> | undefined;

  function mappingsOf({ name, text }: SsmParameter): Mapping[] {
    const known = lastGood.get(name);
    if (known?.text === text) return known.mappings;
    try {
      const mappings = parseMappings(text, `ssm:${name}`);
      lastGood.set(name, { text, mappings });
      return mappings;
    } catch (error) {
      return keep(known?.mappings, error);
    }
  }

  function keep(mappings: Mapping[] | undefined, error: unknown): Mapping[] {
    const { message } = error as Error;
    onProblem(mappings ? `${message}\nThe last good version stays in use.` : message);
    if (!mappings) throw error;
    return mappings;
  }

  function adopt(parameters: readonly SsmParameter[]): Mapping[] {
    const previous = current;
    // Should this fail, the earlier list is known to lack a mapping, so no outage may bring it back.
    current = undefined;
    const names = new Set(parameters.map(({ name }) => name));
    for (const name of lastGood.keys()) if (!names.has(name)) lastGood.delete(name);
    if (names.size === 0) {
      throw new SetupError(`there are no mappings in ssm:${path}`, 'add some with "tailrace mappings push"');
    }
    const mappings = gatherMappings(parameters, mappingsOf);
    const isSame =
      previous?.length === mappings.length && previous.every((each, at) => each === mappings[at]);
    return isSame ? previous : mappings;
  }

  async function refresh(): Promise<Mapping[]> {
    try {
      current = await readParameters(path, client).then(adopt, (outage) => keep(current, outage));
      expires = Date.now() + FRESH_MS;
      return current;
    } finally {
      refreshing = undefined;
    }
  }

  return async () => {
    if (current && Date.now() < expires) return current;
    refreshing ??= refresh();
    return refreshing;
  };
}
