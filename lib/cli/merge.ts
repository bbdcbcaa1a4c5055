import type { Mapping } from '../mapping/settings.js';
import type { Locations } from '../operations/locations.js';
import { LOCAL } from '../operations/locations.js';
import type { MergeReport } from '../sinks/lake/iceberg/merger.js';
import { TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import { count, formatTable, observed, report, warn } from './support/output.js';

export function mergeCommand(): TailraceCommand {
  return new TailraceCommand('merge')
    .description('Brings the Iceberg tables up to date with the lake, as a stack does each minute.')
    .takes('mappings', 'lake', 'stack')
    .option('--rebuild', "empty the tables, and fill them again from the lake's files")
    .takes('only', 'json')
    .examples('merge --mappings orders.yaml --lake ./lake')
    .action(async (options: LocationOptions & { rebuild?: boolean }, command: TailraceCommand) => {
      const locations = await locationsOf(options);
      const lake = locations.lake ?? (options.stack ? command.misuse('the stack has no lake') : LOCAL.lake);
      const mappings = locations.mappings === undefined ? undefined : await mappingsOf(command, locations);
      const result = await mergeLake(
        { ...locations, lake },
        mappings?.filter(({ isSkipped }) => !isSkipped),
        options.rebuild,
      );
      const nothing = `${lake} has no Iceberg table. Set parquet: { iceberg: true } in a mapping, and write some changes.`;
      report(options, result, mergeLines(result).join('\n') || nothing);
    });
}

/** For a command that has just written to a lake. A stack's own merger sees to the stack's. */
export async function mergeAfterwards(
  locations: LocationOptions,
  mappings: readonly Mapping[],
  options: LocationOptions,
): Promise<string[]> {
  const { lake } = locations;
  if (
    lake === undefined ||
    (options.stack && !options.lake) ||
    !mappings.some(({ parquet }) => parquet?.iceberg)
  )
    return [];
  const { tables } = await mergeLake({ ...locations, lake }, mappings);
  return tables.flatMap(({ prefix, name, metadata }) =>
    metadata ? `Iceberg table of ${prefix}: ${name ?? metadata}` : [],
  );
}

async function mergeLake(
  { lake, glueDatabase }: Locations & { lake: string },
  mappings: readonly Mapping[] | undefined,
  rebuild?: boolean,
): Promise<MergeReport> {
  const store = (await import('../files/file.js')).openStore(lake);
  const { merge } = await import('../sinks/lake/iceberg/merger.js');
  const database =
    glueDatabase ?? (lake.startsWith('s3://') ? process.env.TAILRACE_GLUE_DATABASE : undefined);
  const options = { mappings, onlyTheirs: mappings !== undefined, glueDatabase: database, rebuild };
  const result = await observed('changes merged', (observer) => merge(store, { ...options, ...observer }));
  for (const failure of result.failures) warn(`error: ${failure}`);
  if (result.failures.length > 0) process.exitCode = 1;
  return result;
}

function mergeLines({ tables }: MergeReport): string[] {
  const rows = tables.map(({ prefix, applied, waiting, refused, name, metadata }) => [
    prefix,
    ...[applied, waiting, refused].map(count),
    name ?? metadata,
  ]);
  return rows.length ? [formatTable(['prefix', 'applied', 'waiting', 'refused', 'table'], rows)] : [];
}
