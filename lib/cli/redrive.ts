import { Command } from 'commander';
import { type QuarantineOptions, withQuarantineOptions } from './support/held-options.js';
import { locationsOf, required } from './support/locations.js';
import { dbOption, lakeOption, mappingsOption } from './support/options.js';
import { count, progress, report } from './support/output.js';

interface Options extends QuarantineOptions {
  readonly dryRun?: boolean;
  readonly force?: boolean;
}

export function redriveCommand(): Command {
  return withQuarantineOptions(
    new Command('redrive').addOption(mappingsOption()).addOption(dbOption()).addOption(lakeOption()),
  )
    .description(
      'Writes quarantined records, and those that Lambda gave up on, again. Exits 1 if any remain.',
    )
    .option('--dry-run', 'count what would be tried, and change nothing')
    .option('--force', 'also try records older than the pruned tombstones, which may revive a deleted row')
    .addHelpText('after', '\nExample:\n  tailrace redrive --stack Tailrace --table Orders --dry-run')
    .action(redriveHeld);
}

async function redriveHeld(options: Options, command: Command): Promise<void> {
  const locations = await locationsOf(options);
  const source = required(command, locations, 'mappings');
  if (locations.lake === undefined) required(command, locations, 'db');
  const [{ loadMappings }, { withDestinations }, { openHeld }, { redrive }, { readHorizon }] =
    await Promise.all([
      import('../mapping/load.js'),
      import('../operations/destinations.js'),
      import('./support/open-held.js'),
      import('../operations/quarantine/redrive.js'),
      import('../sinks/sql/bookkeeping/prune.js'),
    ]);
  const mappings = await loadMappings(source);
  const meter = progress('records');
  const result = await withDestinations(locations, mappings, async ({ pipelines, database }) => {
    const horizon = database && !options.force ? await readHorizon(database) : undefined;
    const done = await redrive(
      openHeld(locations),
      pipelines,
      mappings,
      { ...options, horizon },
      meter.update,
    );
    if (options.dryRun || !done.stillFailing || !done.redriven) return done;
    // A record that came before the one it needs can land now.
    for (const pipeline of pipelines) {
      const { applied } = await pipeline.retryWaiting(mappings);
      const landed = Math.min(applied, done.stillFailing);
      done.stillFailing -= landed;
      done.redriven += landed;
    }
    return done;
  }).finally(meter.done);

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
