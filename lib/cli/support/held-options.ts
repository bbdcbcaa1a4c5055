import { type Command, InvalidArgumentError } from 'commander';
import { Temporal } from '../../event/temporal.js';
import type { EntryFilter } from '../../operations/quarantine/objects.js';
import type { LocationOptions } from './locations.js';
import { jsonOption, quarantineOption, stackOption } from './options.js';

export type QuarantineOptions = LocationOptions & EntryFilter;

/** The options that say where held records are, and which of them are meant. */
export function withQuarantineOptions(command: Command): Command {
  return command
    .addOption(quarantineOption())
    .option('--failures <location>', "Lambda's failure destination, if it is not the quarantine")
    .addOption(stackOption())
    .option('--table <name>', 'only this source table, or glob')
    .option(
      '--since <time>',
      'only records set aside from this time on, in ISO 8601 (UTC by default)',
      instant,
    )
    .option('--until <time>', 'only records set aside before this time', instant)
    .addOption(jsonOption());
}

function instant(text: string): Date {
  const time = Temporal.parse(text);
  if (!time || time.kind === 'time')
    throw new InvalidArgumentError('Write it as 2025-03-01 or 2025-03-01T12:00:00Z.');
  return new Date(Number(time.toEpoch('milliseconds')));
}
