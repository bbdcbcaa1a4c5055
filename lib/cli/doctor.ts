import { Command } from 'commander';
import type { Finding } from '../operations/doctor/finding.js';
import { type LocationOptions, locationsOf, required } from './support/locations.js';
import { dbOption, jsonOption, lakeOption, mappingsOption, stackOption } from './support/options.js';
import { report } from './support/output.js';
import { limitOption, SAMPLE_INPUTS } from './support/sample-options.js';

export function doctorCommand(): Command {
  return new Command('doctor')
    .description('Lists every problem with a set-up, each with its fix. Exits 1 if any is an error.')
    .argument('[input...]', SAMPLE_INPUTS)
    .addOption(mappingsOption())
    .addOption(dbOption())
    .addOption(lakeOption())
    .addOption(stackOption())
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      '\nExamples:\n  tailrace doctor --stack Tailrace\n  tailrace doctor --mappings orders.yaml --db postgres://localhost/shop events.json',
    )
    .action(doctor);
}

async function doctor(
  inputs: string[],
  options: LocationOptions & { limit?: number },
  command: Command,
): Promise<void> {
  const locations = await locationsOf(options);
  const mappings = required(command, locations, 'mappings');
  const { diagnose } = await import('../operations/doctor/doctor.js');
  const findings = await diagnose({ ...locations, mappings, inputs, limit: options.limit });
  const total = (level: Finding['level']) => findings.filter((finding) => finding.level === level).length;
  const [errors, warnings] = [total('error'), total('warning')];
  const blocks = findings.map(
    ({ level, subject, problem, fix }) => `${level}: ${subject}: ${problem}${fix && `\n  fix: ${fix}`}`,
  );
  const verdict = errors + warnings ? `Errors: ${errors}. Warnings: ${warnings}.` : 'No problem was found.';
  report(options, { errors, warnings, findings }, [...blocks, verdict].join('\n\n'));
  if (errors) process.exitCode = 1;
}
