import { Command } from 'commander';
import { messageOf } from '../event/errors.js';
import { openLakeTables } from '../operations/lake-tables.js';
import { jsonOption, lakeOption, mappingsOption } from './support/options.js';
import { report, warn } from './support/output.js';

export function viewsCommand(): Command {
  return new Command('views')
    .description("Print DuckDB SQL that defines the lake's _current and _history views.")
    .addOption(mappingsOption())
    .addOption(lakeOption().makeOptionMandatory())
    .addOption(jsonOption())
    .addHelpText('after', '\nExample:\n  tailrace views --lake ./lake | duckdb lake.db')
    .action(async (options: { mappings?: string; lake: string; json?: boolean }) => {
      const { duckdbViews } = await import('../sinks/lake/duckdb-views.js');
      const { noKeyNotice } = await import('../sinks/lake/table.js');
      const { store, tables } = await openLakeTables(options);
      for (const table of tables) if (!table.key) warn(messageOf(noKeyNotice(table)));
      const views = duckdbViews(store.location, tables);
      report(options, views, views.map(({ sql }) => sql).join('\n\n'));
    });
}
