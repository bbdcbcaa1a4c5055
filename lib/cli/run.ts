import { Command } from 'commander';
import { LOCAL } from '../operations/locations.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import {
  dbOption,
  jsonOption,
  lakeOption,
  mappingsOption,
  quarantineOption,
  stackOption,
} from './support/options.js';
import { count, observed, report, summaryLines } from './support/output.js';

const MAX_REASONS_SHOWN = 10;

export function runCommand(): Command {
  return new Command('run')
    .description('Applies event files, or follows a live stream until Ctrl-C.')
    .argument(
      '<input...>',
      'files of Lambda events or of one message a line, - for standard input, dynamodb://Table or kinesis://Stream',
    )
    .addOption(mappingsOption())
    .addOption(dbOption())
    .addOption(lakeOption())
    .addOption(quarantineOption())
    .addOption(stackOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      `
Locations that are not given are kept under .tailrace/ in this folder.

Example:
  tailrace run --mappings orders.yaml --db postgres://localhost/shop events.json`,
    )
    .action(runInputs);
}

async function runInputs(inputs: string[], options: LocationOptions, command: Command): Promise<void> {
  const locations = { ...(options.stack ? {} : LOCAL), ...(await locationsOf(options)) };
  if (inputs.length > 1 && inputs.some((input) => /^(?:dynamodb|kinesis):\/\//.test(input))) {
    command.error('error: a live stream must be the only input', { exitCode: 2 });
  }
  const mappings = await mappingsOf(command, locations);
  const { withRunner } = await import('../operations/destinations.js');
  const { run } = await import('../operations/run/run.js');
  const { summaries, reasons, kept } = await observed('records', (observer) =>
    withRunner(locations, mappings, observer.onNotice, async (runner) => ({
      ...(await run(inputs, runner, observer)),
      kept: runner.quarantine.store.location,
    })),
  );
  const shown = reasons
    .slice(0, MAX_REASONS_SHOWN)
    .map(({ reason, records }) => `  ${count(records)} × ${reason}`);
  report(options, summaries, [...summaryLines(summaries, 'records', kept), ...shown].join('\n'));
}
