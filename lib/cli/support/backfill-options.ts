import { type Command, Option } from 'commander';
import { DEFAULT_READ_CAPACITY } from '../../operations/backfill/request.js';
import { dbOption, jsonOption, mappingsOption, positiveInteger, stackOption } from './options.js';

/** What `backfill` and `verify` both take. */
export function withSourceOptions(command: Command): Command {
  return command
    .argument('<source>', "dynamodb://Table, an export's folder or s3:// prefix, or DATABASE#TABLE")
    .addOption(mappingsOption())
    .addOption(dbOption())
    .addOption(stackOption())
    .addOption(
      new Option('--read-capacity <units>', "a scan's cap, in read capacity units a second")
        .argParser(positiveInteger)
        .default(DEFAULT_READ_CAPACITY),
    )
    .option(
      '--key <attributes>',
      "a full export's key, such as pk,sk, when its table cannot be reached",
      (text) => text.split(',').map((name) => name.trim()),
    )
    .option(
      '--force',
      'write from an export older than the pruned tombstones, which may revive a deleted row',
    )
    .addOption(jsonOption());
}
