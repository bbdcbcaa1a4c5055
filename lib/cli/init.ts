import { Command } from 'commander';
import { LOCAL } from '../operations/locations.js';
import type { Engine } from '../sinks/sql/database.js';
import { jsonOption } from './support/options.js';
import { formatTable, report } from './support/output.js';
import { engineOption, limitOption, SAMPLE_INPUTS, sampleOf } from './support/sample-options.js';

interface Options {
  readonly engine: Engine;
  readonly out: string;
  readonly limit?: number;
  readonly json?: boolean;
}

const EXAMPLES = '\nExamples:\n  tailrace init events.json\n  tailrace init dynamodb://Orders --engine mysql';

export function initCommand(): Command {
  return new Command('init')
    .description('Writes mappings.yaml and schema.sql from sample events or a DynamoDB table.')
    .argument('<input...>', SAMPLE_INPUTS)
    .addOption(engineOption('the engine that schema.sql is for'))
    .option('--out <folder>', 'where to write the two files', '.')
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText('after', EXAMPLES)
    .action(init);
}

async function init(inputs: string[], options: Options): Promise<void> {
  const { writeStarter } = await import('../operations/init/write.js');
  const { files, mappings, warnings } = await writeStarter(() => sampleOf(inputs, options), options);
  const rows = mappings.map(({ key, keyIsGuessed, ...cells }) => {
    const known = key && `${key.join(', ')}${keyIsGuessed ? ' (a guess: check it)' : ''}`;
    return [...Object.values(cells), known ?? 'not known: set keyColumns for a replica'];
  });
  const next = `--mappings ${files.mappings} ${inputs.join(' ')}`;
  const load = inputs[0]?.startsWith('dynamodb://') ? `backfill --db ${LOCAL.db}` : 'run';
  const text = [
    `Wrote ${files.mappings} and ${files.schema}.`,
    formatTable(['mapping', 'source', 'mode', 'columns', 'key'], rows),
    warnings.map((warning) => `warning: ${warning}`).join('\n'),
    `Next:\n  tailrace plan ${next}\n  tailrace ${load} ${next}`,
  ];
  report(options, { files, mappings, warnings }, text.filter(Boolean).join('\n\n'));
}
