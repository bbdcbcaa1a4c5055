import { Command } from 'commander';
import type { Database, Engine } from '../sinks/sql/database.js';
import { type LocationOptions, locationsOf, required } from './support/locations.js';
import {
  dbOption,
  jsonOption,
  lakeOption,
  mappingsOption,
  positiveInteger,
  stackOption,
} from './support/options.js';
import { report } from './support/output.js';
import { planText } from './support/plan-text.js';
import { engineOption, limitOption, SAMPLE_INPUTS, sampleOf } from './support/sample-options.js';

interface Options extends LocationOptions {
  readonly engine: Engine;
  readonly batchSize: number;
  readonly limit?: number;
  readonly reveal?: boolean;
}

export function planCommand(): Command {
  return new Command('plan')
    .description('Shows what a run would do, and writes nothing. Exits 1 if the run would be held.')
    .argument('<input...>', SAMPLE_INPUTS)
    .addOption(mappingsOption())
    .addOption(dbOption())
    .addOption(lakeOption())
    .addOption(stackOption())
    .addOption(engineOption('without --db, the engine to plan for'))
    .option(
      '--batch-size <count>',
      'changes an invocation, for the calls and their cost',
      positiveInteger,
      5000,
    )
    .option('--reveal', "show the rows' values, after masking")
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      '\nExample:\n  tailrace plan --mappings orders.yaml --db postgres://localhost/shop events.json',
    )
    .action(plan);
}

async function plan(inputs: string[], options: Options, command: Command): Promise<void> {
  const locations = await locationsOf(options);
  const source = required(command, locations, 'mappings');
  const [{ loadMappings }, { makePlan }, { reading }, { emptyDatabase }] = await Promise.all([
    import('../mapping/load.js'),
    import('../operations/plan/plan.js'),
    import('../operations/reading.js'),
    import('../sinks/sql/inspect/empty-database.js'),
  ]);
  const mappings = await loadMappings(source);
  const sample = await sampleOf(inputs, options);
  const lake =
    locations.lake === undefined
      ? undefined
      : (await import('../files/open-store.js')).openStore(locations.lake);
  const db = mappings.some(({ sql }) => sql) ? locations.db : undefined;
  const offline = db === undefined;
  const over = (session: Database) => makePlan(sample, mappings, { ...options, session, lake, offline });
  const result = await (offline ? over(emptyDatabase(options.engine)) : reading(db, over));
  report(options, result, planText(result, offline));
  if (result.problems.length) process.exitCode = 1;
}
