import { Option } from 'commander';
import { messageOf, SetupError, throwAny } from '../event/errors.js';
import type { Mapping } from '../mapping/settings.js';
import type { Consequence } from '../operations/change/consequences.js';
import type { Review } from '../operations/change/review.js';
import type { Engine } from '../sinks/sql/database.js';
import { engineOption, TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf as targetsOf } from './support/locations.js';
import { formatTable, report, warn } from './support/output.js';

const DEFAULT_PATH = '/tailrace/mappings';

interface Options extends LocationOptions {
  readonly path: string;
  readonly force?: boolean;
  readonly prune?: boolean;
  readonly engine: Engine;
}

type Locations = Awaited<ReturnType<typeof locationsOf>>;
type Action = (locations: Locations, options: Options) => Promise<void>;

export function mappingsCommand(): TailraceCommand {
  const ssm = `ssm:${DEFAULT_PATH}`;
  return new TailraceCommand('mappings')
    .description('Checks mappings, and moves them between files and Parameter Store.')
    .examples('mappings push mappings/')
    .addCommand(subcommand('validate', 'check mappings and report every problem', 'mappings/', validate))
    .addCommand(
      withTargets(subcommand('push', 'write mappings to Parameter Store', `mappings/ ${ssm}`, push)).option(
        '--force',
        'push a type or a key that the targets are not known to have',
      ),
    )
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
      withTargets(
        subcommand('diff', 'compare files with Parameter Store; exits 1 if they differ', 'mappings/', diff),
      ),
    )
    .addCommand(
      new TailraceCommand('delete')
        .description('remove mappings from Parameter Store; their tables and files stay')
        .argument('<names...>', "the mappings' names, and perhaps ssm:/path")
        .addOption(pathOption())
        .takes('stack', 'json')
        .examples(`mappings delete orders ${ssm}`)
        .action(remove),
    );
}

const pathOption = () =>
  new Option('--path <path>', 'the path in Parameter Store')
    .env('TAILRACE_MAPPINGS_PATH')
    .default(DEFAULT_PATH);

/** With these, a change is checked against the targets themselves, and not against the old mapping. */
function withTargets(command: TailraceCommand): TailraceCommand {
  return command
    .option('--prune', 'also delete the stored mappings that the files lack')
    .takes('db', 'lake', 'stack')
    .addOption(engineOption('without --db, the engine to write an ALTER for'));
}

/** The path that was given, else the stack's. */
async function pathOf(
  given: string | undefined,
  { path, stack }: Options,
  command: TailraceCommand,
): Promise<string> {
  const asksStack = stack !== undefined && command.getOptionValueSource('path') !== 'cli';
  return (given ?? ((asksStack && (await targetsOf({ stack })).mappings) || path)).replace(/^ssm:/, '');
}

function subcommand(name: string, description: string, example: string, run: Action): TailraceCommand {
  return new TailraceCommand(name)
    .description(description)
    .argument('[locations...]', 'a file or folder, ssm:/path, or one of each')
    .takes('mappings')
    .addOption(pathOption())
    .takes('json')
    .examples(`mappings ${name} ${example}`)
    .action(async (locations, options, command) =>
      run(await locationsOf(locations, options, command), options),
    );
}

/** The locations of a command, wherever on its line they were given. */
async function locationsOf(locations: readonly string[], options: Options, command: TailraceCommand) {
  const given = options.mappings ? [options.mappings, ...locations] : locations;
  const remotes = given.filter((location) => location.startsWith('ssm:'));
  const locals = given.filter((location) => !remotes.includes(location));
  if (locals.length > 1) command.misuse('give one file, or the folder that holds them all');
  if (remotes.length > 1) command.misuse('give one ssm:/path');
  if (given.length === 0 && command.name() === 'validate')
    command.misuse('name a file, a folder or ssm:/path');
  const [local] = locals;
  const path = await pathOf(remotes[0], options, command);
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
  const { conflictsAmong } = await import('../mapping/conflicts.js');
  throwAny(conflictsAmong(mappings));
  const names = mappings.map(({ name }) => name);
  report(options, { valid: names }, `Valid: ${names.join(', ')}`);
}

async function push({ needLocal, path }: Locations, options: Options): Promise<void> {
  const mappings = await load(needLocal());
  const { pushMappings } = await import('../mapping/ssm/push.js');
  const { reviewChanges } = await import('../operations/change/review.js');
  const places = { ...(await targetsOf(options)), engine: options.engine };
  let changes: Review['changes'] = [];
  const pushed = await pushMappings(mappings, path, {
    prune: options.prune,
    async check(stored, removed) {
      const review = await reviewChanges(mappings, stored, removed, places);
      changes = review.changes;
      const refusals = options.force ? [] : review.refusals;
      return [...review.conflicts, ...refusals, ...(refusals.length ? [{ problem: ONCE_ALTERED }] : [])];
    },
  });
  const results = pushed.map((each) => {
    const { consequences = [] } = changes.find(({ name }) => name === each.name) ?? {};
    return { ...each, consequences: each.result.startsWith('only') ? [] : consequences };
  });
  report(options, results, resultsText(results));
}

const ONCE_ALTERED =
  'Once a target has been altered, give --db, --lake or --stack to have that seen, or --force.';

async function remove(words: string[], options: Options, command: TailraceCommand): Promise<void> {
  const [remote, another] = words.filter((word) => word.startsWith('ssm:'));
  const names = words.filter((word) => word !== remote);
  if (another) command.misuse('give one ssm:/path');
  if (!names.length) command.misuse('name a mapping');
  const { deleteMappings } = await import('../mapping/ssm/push.js');
  const { consequencesOf } = await import('../operations/change/consequences.js');
  const { removed, staying } = await deleteMappings(names, await pathOf(remote, options, command));
  const others = staying.flatMap(({ mapping }) => mapping ?? []);
  const results = removed.map(({ name, mapping }) => ({
    name,
    result: 'deleted',
    consequences: consequencesOf(mapping, undefined, others),
  }));
  if (!staying.length) warn('warning: no mapping is left, so the handlers hold their streams');
  report(options, results, resultsText(results));
}

function resultsText(
  results: readonly { name: string; result: string; consequences: readonly Consequence[] }[],
): string {
  const table = formatTable(
    ['Mapping', 'Result'],
    results.map(({ name, result }) => [name, result]),
  );
  const blocks = results
    .filter(({ consequences }) => consequences.length)
    .map(({ name, consequences }) => [`${name}:`, ...consequences.flatMap(consequenceLines)].join('\n'));
  const hasCommands = results.some(({ consequences }) => consequences.some(({ command }) => command));
  const ending = hasCommands
    ? ['Handlers take up a change within a minute. Run these commands after that.']
    : [];
  return [table, ...blocks, ...ending].join('\n\n');
}

function consequenceLines({ meaning, command }: Consequence): string[] {
  return [`  - ${meaning}`, ...(command ? [`    run: ${command}`] : [])];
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
  const stored = await (await storedMappings()).readStored(path);
  const { reviewChanges } = await import('../operations/change/review.js');
  const places = { ...(await targetsOf(options)), engine: options.engine };
  const { changes, conflicts, refusals } = await reviewChanges(
    mappings,
    stored,
    options.prune ? stored : [],
    places,
  );
  const differing = changes.filter(({ state }) => state !== 'same');
  const shown = (value: unknown) => JSON.stringify(value) ?? 'not set';
  const lines = differing.flatMap(({ name, state, differences, consequences }) => [
    `${name}: ${state}`,
    ...differences.map(
      ({ setting, local, remote }) => `  ${setting}: ${shown(remote)} in SSM, ${shown(local)} here`,
    ),
    ...consequences.flatMap(consequenceLines),
  ]);
  const refused = [...conflicts, ...refusals].map((each) => `push would refuse: ${messageOf(each)}`);
  report(options, differing, [...lines, ...refused].join('\n') || 'No differences.');
  if (options.json) for (const line of refused) warn(line);
  if (differing.length > 0) process.exitCode = 1;
}
