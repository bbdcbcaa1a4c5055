import { Command } from 'commander';
import { LOCAL, type LocationOptions, locationsOf, required } from './support/locations.js';
import {
  dbOption,
  jsonOption,
  lakeOption,
  mappingsOption,
  quarantineOption,
  stackOption,
} from './support/options.js';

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
    .action(async (inputs: string[], options: LocationOptions, command: Command) => {
      const given = await locationsOf(options);
      const mappings = required(command, given, 'mappings');
      if (inputs.length > 1 && inputs.some((input) => /^(?:dynamodb|kinesis):\/\//.test(input))) {
        command.error('error: a live stream must be the only input', { exitCode: 2 });
      }
      const defaults = options.stack ? {} : LOCAL;
      const { runInputs } = await import('../operations/run/run.js');
      await runInputs(inputs, { ...defaults, ...given, mappings }, options);
    });
}
