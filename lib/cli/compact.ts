import { Command } from 'commander';
import { openLakeTables } from './support/lake-tables.js';
import { jsonOption, lakeOption, mappingsOption } from './support/options.js';
import { count, progress, report, warn } from './support/output.js';

export function compactCommand(): Command {
  return new Command('compact')
    .description("Merge the lake's small files and drop repeated changes.")
    .addOption(mappingsOption())
    .addOption(lakeOption().makeOptionMandatory())
    .addOption(jsonOption())
    .addHelpText('after', '\nExample:\n  tailrace compact --mappings ssm:/tailrace --lake s3://my-lake')
    .action(async (options: { mappings?: string; lake: string; json?: boolean }) => {
      const { compact } = await import('../sinks/lake/compact.js');
      const { store, tables } = await openLakeTables(options);
      const bar = progress('files merged');
      const result = await compact(store, tables, { onProgress: bar.update }).finally(bar.done);
      const { filesMerged, filesWritten, rowsWritten, repeatsDropped, failures } = result;
      const summary = `Merged ${count(filesMerged)} files into ${count(filesWritten)}: ${count(rowsWritten)} rows written, ${count(repeatsDropped)} repeats dropped.`;
      report(options, result, filesMerged > 0 || failures.length > 0 ? summary : 'Nothing to merge.');
      for (const failure of failures) warn(`error: ${failure}`);
      if (failures.length > 0) process.exitCode = 1;
    });
}
