import { SAMPLE_INPUTS, TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, required } from './support/locations.js';
import { report } from './support/output.js';

export function doctorCommand(): TailraceCommand {
  return new TailraceCommand('doctor')
    .description('Lists every problem with a set-up, each with its fix. Exits 1 if any is an error.')
    .argument('[input...]', SAMPLE_INPUTS)
    .takes('mappings', 'db', 'lake', 'stack', 'limit', 'json')
    .examples(
      'doctor --stack Tailrace',
      'doctor --mappings orders.yaml --db postgres://localhost/shop events.json',
    )
    .action(doctor);
}

type Options = LocationOptions & { readonly limit?: number };

async function doctor(inputs: string[], options: Options, command: TailraceCommand): Promise<void> {
  const locations = await locationsOf(options);
  const mappings = required(command, locations, 'mappings');
  const { diagnose } = await import('../operations/doctor/doctor.js');
  const findings = await diagnose({ ...locations, mappings, inputs, limit: options.limit });
  const total = (level: 'error' | 'warning') => findings.filter((finding) => finding.level === level).length;
  const [errors, warnings] = [total('error'), total('warning')];
  const blocks = findings.map(
    ({ level, subject, problem, fix }) => `${level}: ${subject}: ${problem}${fix && `\n  fix: ${fix}`}`,
  );
  const verdict = errors + warnings ? `Errors: ${errors}. Warnings: ${warnings}.` : 'No problem was found.';
  report(options, { errors, warnings, findings }, [...blocks, verdict].join('\n\n'));
  if (errors) process.exitCode = 1;
}
