import { Option } from 'commander';
import { SetupError } from '../event/errors.js';
import type { Mapping } from '../mapping/settings.js';
import { TailraceCommand } from './support/command.js';
import { formatTable, report, warn } from './support/output.js';

const DEFAULT_PATH = '/tailrace/mappings';

interface Options {
  readonly mappings?: string;
  readonly path: string;
  readonly force?: boolean;
  readonly json?: boolean;
}

type Locations = ReturnType<typeof locationsOf>;
type Action = (locations: Locations, options: Options) => Promise<void>;

export function mappingsCommand(): TailraceCommand {
  const ssm = `ssm:${DEFAULT_PATH}`;
  return new TailraceCommand('mappings')
    .description('check mappings, and move them between files and Parameter Store')
    .examples('mappings push mappings/')
    .addCommand(subcommand('validate', 'check mappings and report every problem', 'mappings/', validate))
    .addCommand(subcommand('push', 'write mappings to Parameter Store', `mappings/ ${ssm}`, push))
    .addCommand(
      subcommand(
        'pull',
        'save the mappings of Parameter Store, or print them',
        `${ssm} mappings/`,
        pull,
      ).option('--force', 'replace files that differ'),
    )
    .addCommand(subcommand('list', 'list mappings, with their sources and targets', ssm, list))
    .addCommand(
      subcommand('diff', 'compare files with Parameter Store; exits 1 if they differ', 'mappings/', diff),
    );
}

function subcommand(name: string, description: string, example: string, run: Action): TailraceCommand {
  const path = new Option('--path <path>', 'the path in Parameter Store');
  return new TailraceCommand(name)
    .description(description)
    .argument('[locations...]', 'a file or folder, ssm:/path, or one of each')
    .takes('mappings')
    .addOption(path.env('TAILRACE_MAPPINGS_PATH').default(DEFAULT_PATH))
    .takes('json')
    .examples(`mappings ${name} ${example}`)
    .action((locations, options, command) => run(locationsOf(locations, options, command), options));
}

/** The locations of a command, wherever on its line they were given. */
function locationsOf(locations: readonly string[], options: Options, command: TailraceCommand) {
  const given = options.mappings ? [options.mappings, ...locations] : locations;
  const remotes = given.filter((location) => location.startsWith('ssm:'));
  const locals = given.filter((location) => !remotes.includes(location));
  if (locals.length > 1) command.misuse('give one file, or the folder that holds them all');
  if (remotes.length > 1) command.misuse('give one ssm:/path');
  if (given.length === 0 && command.name() === 'validate')
    command.misuse('name a file, a folder or ssm:/path');
  const [local] = locals;
  const path = (remotes[0] ?? options.path).replace(/^ssm:/, '');
  return { local, path, needLocal: () => local ?? command.misuse('name the file or folder of mappings') };
}

const load = async (location: string) => (await import('../mapping/load.js')).loadMappings(location);
const storedMappings = () => import('../mapping/ssm/stored.js');

async function validate({ local, path }: Locations, options: Options): Promise<void> {
  const mappings = await load(local ?? `ssm:${path}`);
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

async function push({ needLocal, path }: Locations, options: Options): Promise<void> {
  const mappings = await load(needLocal());
  const { pushMappings } = await import('../mapping/ssm/push.js');
  const results = await pushMappings(mappings, path);
  report(options, results, formatTable(['Mapping', 'Result'], results.map(Object.values)));
}

async function pull({ local, path }: Locations, options: Options): Promise<void> {
  const { readStored, saveMappings, storedAsYaml } = await storedMappings();
  const stored = await readStored(path);
  if (stored.length === 0)
    throw new SetupError(`there are no mappings in ssm:${path}`, 'check the path and the region');
  for (const { problem } of stored) if (problem) warn(`warning: ${problem}`);
  if (local === undefined) {
    const mappings = stored.map(({ mapping, text }) => mapping ?? text);
    return report(options, mappings, storedAsYaml(stored).trimEnd());
  }
  const written = await saveMappings(stored, local, options.force);
  report(options, { written }, written.map((file) => `Wrote ${file}`).join('\n') || 'Already up to date.');
}

async function list({ local, path }: Locations, options: Options): Promise<void> {
  const entries: { name: string; mapping?: Mapping; problem?: string }[] = local
    ? (await load(local)).map((mapping) => ({ name: mapping.name, mapping }))
    : await (await storedMappings()).readStored(path);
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

async function diff({ needLocal, path }: Locations, options: Options): Promise<void> {
  const mappings = await load(needLocal());
  const { compareMappings, readStored } = await storedMappings();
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
