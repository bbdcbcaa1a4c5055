import type { RedriveOptions } from '../operations/quarantine/redrive.js';
import { type QuarantineOptions, withQuarantineOptions } from './quarantine.js';
import { TailraceCommand } from './support/command.js';
import { locationsOf, mappingsOf } from './support/locations.js';
import { count, observed, report } from './support/output.js';

export function redriveCommand(): TailraceCommand {
  return withQuarantineOptions(new TailraceCommand('redrive').takes('mappings', 'db', 'lake'))
    .description(
      'Writes quarantined records, and those that Lambda gave up on, again. Exits 1 if any remain.',
    )
    .option('--dry-run', 'count what would be tried, and change nothing')
    .option('--force', 'also try records older than the pruned tombstones, which may revive a deleted row')
    .examples('redrive --stack Tailrace --table Orders --dry-run')
    .action(redriveRecords);
}

async function redriveRecords(
  options: QuarantineOptions & RedriveOptions,
  command: TailraceCommand,
): Promise<void> {
  const locations = await locationsOf(options);
  const mappings = await mappingsOf(command, locations, { writes: true });
  const { withRunner } = await import('../operations/destinations.js');
  const { redrive } = await import('../operations/quarantine/redrive.js');
  const result = await observed('records', (observer) =>
    withRunner(locations, mappings, observer.onNotice, (runner, database) =>
      redrive(locations, runner, database, options, observer),
    ),
  );
  const { redriven, stillFailing, beforeHorizon, withoutSink } = result;
  const lines = [
    `${count(redriven)} ${options.dryRun ? 'would be tried' : 'redriven'}.`,
    stillFailing && `${count(stillFailing)} failed again and are kept; see tailrace quarantine list.`,
    beforeHorizon &&
      `${count(beforeHorizon)} are older than the pruned tombstones and are kept; run verify --repair instead, or pass --force.`,
    withoutSink && `${count(withoutSink)} are kept because no mapping, --db or --lake takes them.`,
  ];
  report(options, result, lines.filter(Boolean).join('\n'));
  if (!options.dryRun && stillFailing + beforeHorizon + withoutSink > 0) process.exitCode = 1;
}
