import { messageOf } from '../event/errors.js';
import { LOCAL } from '../operations/locations.js';
import { TailraceCommand } from './support/command.js';
import { count, observed, report, warn } from './support/output.js';

type Options = { mappings?: string; lake: string; json?: boolean };

export function compactCommand(): TailraceCommand {
  return lakeCommand('compact', '--mappings ssm:/tailrace --lake s3://my-lake')
    .description("Merges the lake's small files and drops repeated changes.")
    .action(async (options: Options) => {
      const { compact } = await import('../sinks/lake/compact.js');
      const { store, tables } = await open(options);
      const result = await observed('files merged', (observer) => compact(store, tables, observer));
      const { filesMerged, filesWritten, rowsWritten, repeatsDropped, failures } = result;
      const summary = `Merged ${count(filesMerged)} files into ${count(filesWritten)}: ${count(rowsWritten)} rows written, ${count(repeatsDropped)} repeats dropped.`;
      report(options, result, filesMerged > 0 || failures.length > 0 ? summary : 'Nothing to merge.');
      for (const failure of failures) warn(`error: ${failure}`);
      if (failures.length > 0) process.exitCode = 1;
    });
}

export function viewsCommand(): TailraceCommand {
  return lakeCommand('views', '--lake ./lake | duckdb lake.db')
    .description("Prints DuckDB SQL that defines the lake's _current and _history views.")
    .action(async (options: Options) => {
      const { duckdbViews } = await import('../sinks/lake/duckdb-views.js');
      const { noKeyNotice } = await import('../sinks/lake/table.js');
      const { store, tables } = await open(options);
      for (const table of tables) if (!table.key) warn(messageOf(noKeyNotice(table)));
      const views = duckdbViews(store.location, tables);
      report(options, views, views.map(({ sql }) => sql).join('\n\n'));
    });
}

function lakeCommand(name: string, example: string): TailraceCommand {
  return new TailraceCommand(name)
    .takes('mappings')
    .option('--lake <location>', 'a folder or s3://bucket/prefix', LOCAL.lake)
    .takes('json')
    .examples(`${name} ${example}`);
}

async function open(options: Options) {
  return (await import('../operations/lake-tables.js')).openLakeTables(options);
}
