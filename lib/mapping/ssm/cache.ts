import { SetupError } from '../../event/errors.js';
import type { Mapping } from '../settings.js';
import { gatherMappings, validateMapping } from '../validate.js';
import { readParameters, type SsmParameter, ssmClient } from './client.js';

const FRESH_MS = 60_000;
const LONGEST_BACKOFF_MS = 30_000;

export interface MappingListener {
  /** A parameter is not valid, which someone must mend. */
  readonly brokenMapping: (message: string) => void;
  /** SSM did not answer. Throttling is ordinary, since an account's readers share one limit. */
  readonly mappingsUnread: (message: string) => void;
}

/**
 * Reads the mappings under an SSM path at most once a minute. An outage or a broken edit is told to
 * `listener`, and the last good version is kept. With no good version it throws `SetupError`, since
 * going on without a mapping would acknowledge its records. An unedited mapping stays the same
 * object, as does an unedited list, so callers may cache by them.
 */
export function cachedMappings(path: string, listener: MappingListener): () => Promise<Mapping[]> {
  const client = ssmClient();
  const lastGood = new Map<string, { text: string; mappings: Mapping[] }>();
  let current: Mapping[] | undefined;
  let failures = 0;
  let latest: Promise<Mapping[]> | undefined;
  let expires = 0;

  function mappingsOf({ name, text }: SsmParameter, parse: Parser): Mapping[] {
    const known = lastGood.get(name);
    if (known?.text === text) return known.mappings;
    try {
      const mappings = parse(text, `ssm:${name}`);
      lastGood.set(name, { text, mappings });
      return mappings;
    } catch (error) {
      return keep(known?.mappings, error, listener.brokenMapping);
    }
  }

  function keep(mappings: Mapping[] | undefined, error: unknown, tell: (message: string) => void): Mapping[] {
    const { message } = error as Error;
    tell(mappings ? `${message}\nThe last good version stays in use.` : message);
    if (!mappings) throw error;
    return mappings;
  }

  async function adopt(parameters: readonly SsmParameter[]): Promise<Mapping[]> {
    const parse = await parserFor(parameters);
    const previous = current;
    // Should this fail, the earlier list is known to lack a mapping, so no outage may bring it back.
    current = undefined;
    const names = new Set(parameters.map(({ name }) => name));
    for (const name of lastGood.keys()) if (!names.has(name)) lastGood.delete(name);
    if (names.size === 0) {
      throw new SetupError(`there are no mappings in ssm:${path}`, 'add some with "tailrace mappings push"');
    }
    const mappings = gatherMappings(parameters, (parameter) => mappingsOf(parameter, parse));
    const isSame =
      previous?.length === mappings.length && previous.every((each, at) => each === mappings[at]);
    return isSame ? previous : mappings;
  }

  async function refresh(): Promise<Mapping[]> {
    expires = Number.POSITIVE_INFINITY;
    try {
      current = await readParameters(path, client).then(adopt, (outage) =>
        keep(current, outage, listener.mappingsUnread),
      );
      failures = 0;
      expires = Date.now() + FRESH_MS;
      return current;
    } catch (error) {
      // The failure is kept too, for 0, 1, 3, 7… seconds, so that a held batch does not call SSM at each try.
      expires = Date.now() + Math.min((2 ** failures++ - 1) * 1000, LONGEST_BACKOFF_MS);
      throw error;
    }
  }

  return () => {
    if (!latest || Date.now() >= expires) latest = refresh();
    return latest;
  };
}

type Parser = (text: string, origin: string) => Mapping[];

/** Loading the YAML parser is a tenth of a cold start, and only a parameter that was edited by hand needs it. */
async function parserFor(parameters: readonly SsmParameter[]): Promise<Parser> {
  if (!parameters.every(isAsPushed)) return (await import('../load.js')).parseMappings;
  return (text, origin) => [validateMapping(JSON.parse(text), origin)];
}

/** Such JSON repeats no key and has no number that a double would alter, so every parser reads it alike. */
function isAsPushed({ text }: SsmParameter): boolean {
  try {
    return text.startsWith('{') && JSON.stringify(JSON.parse(text)) === text;
  } catch {
    return false;
  }
}
