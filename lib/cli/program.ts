import { createRequire } from 'node:module';
import { Command } from 'commander';
import { backfillCommand } from './backfill.js';
import { convertCommand } from './convert.js';
import { doctorCommand } from './doctor.js';
import { eraseCommand } from './erase.js';
import { initCommand } from './init.js';
import { compactCommand, viewsCommand } from './lake.js';
import { mappingsCommand } from './mappings.js';
import { mergeCommand } from './merge.js';
import { planCommand } from './plan.js';
import { quarantineCommand, redriveCommand } from './quarantine.js';
import { queryCommand } from './query.js';
import { runCommand } from './run.js';
import { statusCommand } from './status.js';
import { warn } from './support/output.js';
import { verifyCommand } from './verify.js';

const commands: (() => Command)[] = [
  initCommand,
  planCommand,
  doctorCommand,
  runCommand,
  queryCommand,
  statusCommand,
  backfillCommand,
  verifyCommand,
  quarantineCommand,
  redriveCommand,
  eraseCommand,
  mappingsCommand,
  convertCommand,
  compactCommand,
  mergeCommand,
  viewsCommand,
];

const EXAMPLE =
  '\nExample:\n  tailrace init events.json\n  tailrace run --mappings mappings.yaml events.json\n  tailrace query "SELECT * FROM orders"';

export function tailraceProgram(): Command {
  const program = new Command('tailrace')
    .description('Keeps Aurora tables and a Parquet lake in step with DynamoDB or a CDC feed on Kinesis.')
    .version(createRequire(import.meta.url)('tailrace/package.json').version)
    .addHelpText('after', EXAMPLE);
  for (const command of commands) program.addCommand(command());
  throwInsteadOfExiting(program);
  return program;
}

function throwInsteadOfExiting(command: Command): void {
  command.configureOutput({ outputError: (message) => warn(message.trimEnd()) });
  command.exitOverride().commands.forEach(throwInsteadOfExiting);
}
