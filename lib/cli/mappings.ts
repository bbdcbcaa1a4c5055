import { Command, Option } from 'commander';
import { SetupError } from '../event/errors.js';
import type { Mapping } from '../mapping/settings.js';
import type { Comparison } from '../mapping/ssm/stored.js';
import { jsonOption, mappingsOption } from './support/options.js';
import { formatTable, report, warn } from './support/output.js';

const DEFAULT_PATH = '/tailrace/mappings';

interface Options {
  readonly mappings?: string;
  readonly path: string;
  readonly force?: boolean;
  readonly json?: boolean;
}

/** The locations of a command, wherever on its line they were given. */
interface Places {
  readonly local?: string;
  readonly path: string;
  /** The local one, or else a usage error. */
  needLocal(): string;
  /** The one location that the command reads: SSM unless a local one is given. */
  readonly either: string;
}

export function mappingsCommand(): Command {
  return new Command('mappings')
    .description('check mappings, and move them between files and Parameter Store')
    .addCommand(subcommand('validate', 'check mappings and report every problem', 'mappings/', validate))
    .addCommand(
      subcommand('push', 'write mappings to Parameter Store', `mappings/ ssm:${DEFAULT_PATH}`, push),
    )
    .addCommand(
      subcommand(
        'pull',
        'save the mappings of Parameter Store, or print them',
        `ssm:${DEFAULT_PATH} mappings/`,
        pull,
      ).option('--force', 'replace files that differ'),
    )
    .addCommand(
      subcommand('list', 'list mappings, with their sources and targets', `ssm:${DEFAULT_PATH}`, list),
    )
    .addCommand(
      subcommand('diff', 'compare files with Parameter Store; exits 1 if they differ', 'mappings/', diff),
    )
    .addHelpText('after', '\nExample:\n  tailrace mappings push mappings/');
}

function subcommand(
  name: string,
  description: string,
  example: string,
  run: (places: Places, options: Options) => Promise<void>,
): Command {
  return new Command(name)
    .description(description)
    .argument('[locations...]', 'a file or folder, ssm:/path, or one of each')
    .addOption(mappingsOption())
    .addOption(
      new Option('--path <path>', 'the path in Parameter Store')
        .env('TAILRACE_MAPPINGS_PATH')
        .default(DEFAULT_PATH),
    )
    .addOption(jsonOption())
    .addHelpText('after', `\nExample:\n  tailrace mappings ${name} ${example}`)
    .action((locations: string[], options: Options, command: Command) =>
      run(placesOf(locations, options, command), options),
    );
}

function placesOf(locations: readonly string[], options: Options, command: Command): Places {
  const misuse = (message: string) => command.error(`error: ${message}`, { exitCode: 2 });
  const given = options.mappings ? [options.mappings, ...locations] : locations;
  const remotes = given.filter((location) => location.startsWith('ssm:'));
  const locals = given.filter((location) => !remotes.includes(location));
  if (locals.length > 1) misuse('give one file, or the folder that holds them all');
  if (remotes.length > 1) misuse('give one ssm:/path');
  if (given.length === 0 && command.name() === 'validate') misuse('name a file, a folder or ssm:/path');
  const [local] = locals;
  const path = (remotes[0] ?? options.path).replace(/^ssm:/, '');
  return {
    local,
    path,
    either: local ?? `ssm:${path}`,
    needLocal: () => local ?? misuse('name the file or folder of mappings'),
  };
}

async function load(location: string): Promise<Mapping[]> {
  const { loadMappings } = await import('../mapping/load.js');
  return loadMappings(location);
}

async function readStored(path: string) {
  const [ssm, stored] = await Promise.all([
    import('../mapping/ssm/client.js'),
    import('../mapping/ssm/stored.js'),
  ]);
  return stored.readStored(await ssm.readParameters(path));
}

async function validate({ either }: Places, options: Options): Promise<void> {
  const mappings = await load(either);
  const { parameterValue } = await import('../mapping/ssm/parameter.js');
  for (const mapping of mappings) {
    try {
      parameterValue(mapping);
    } catch (error) {
      warn(`warning: ${(error as Error).message}`);
    }
  }
  const names = mappings.map(({ name }) => name);
  report(options, { valid: names }, `Valid: ${names.join(', ')}`);
}

const PUSHED = {
  same: 'unchanged',
  changed: 'updated',
  'broken in SSM': 'updated',
  'only local': 'created',
  'only in SSM': 'only in SSM, and left there',
} satisfies Record<Comparison['state'], string>;

async function push({ needLocal, path }: Places, options: Options): Promise<void> {
  const mappings = await load(needLocal());
  const { pushMappings } = await import('../mapping/ssm/push.js');
  const results = (await pushMappings(mappings, path)).map(({ name, state }) => ({
    name,
    result: PUSHED[mappings.some((mapping) => mapping.name === name) ? state : 'only in SSM'],
  }));
  report(options, results, formatTable(['Mapping', 'Result'], results.map(Object.values)));
}

async function pull({ local, path }: Places, options: Options): Promise<void> {
  const stored = await readStored(path);
  if (stored.length === 0)
    throw new SetupError(`there are no mappings in ssm:${path}`, 'check the path and the region');
  const { saveMappings, storedAsYaml } = await import('../mapping/ssm/save.js');
  for (const { problem } of stored) if (problem) warn(`warning: ${problem}`);
  if (local === undefined) {
    report(
      options,
      stored.map(({ mapping, text }) => mapping ?? text),
      storedAsYaml(stored).trimEnd(),
    );
    return;
  }
  const written = await saveMappings(stored, local, options.force ?? false);
  report(options, { written }, written.map((file) => `Wrote ${file}`).join('\n') || 'Already up to date.');
}

async function list({ local, path }: Places, options: Options): Promise<void> {
  const entries: { name: string; mapping?: Mapping; problem?: string }[] = local
    ? (await load(local)).map((mapping) => ({ name: mapping.name, mapping }))
    : await readStored(path);
  const rows = entries.map(({ name, mapping, problem }) => ({
    name,
    source: mapping?.source,
    sql: mapping?.sql && `${mapping.sql.table} (${mapping.sql.mode})`,
    parquet: mapping?.parquet?.prefix,
    state: problem ? 'broken' : mapping?.paused ? 'paused' : 'active',
  }));
  for (const { problem } of entries) if (problem) warn(`warning: ${problem}`);
  const table = formatTable(['Mapping', 'Source', 'SQL', 'Parquet', 'State'], rows.map(Object.values));
  report(options, rows, rows.length > 0 ? table : `There are no mappings in ssm:${path}.`);
}

async function diff({ needLocal, path }: Places, options: Options): Promise<void> {
  const mappings = await load(needLocal());
  const { compareMappings } = await import('../mapping/ssm/stored.js');
  const differing = compareMappings(mappings, await readStored(path)).filter(({ state }) => state !== 'same');
  const shown = (value: unknown) => JSON.stringify(value) ?? 'not set';
  const lines = differing.flatMap(({ name, state, differences }) => [
    `${name}: ${state}`,
    ...differences.map(
      ({ setting, local, remote }) => `  ${setting}: ${shown(remote)} in SSM, ${shown(local)} here`,
    ),
  ]);
  report(options, differing, lines.join('\n') || 'No differences.');
  if (differing.length > 0) process.exitCode = 1;
}
