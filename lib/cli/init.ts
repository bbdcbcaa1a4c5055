import { dynamoTableOf, LOCAL, namesSqlTables } from '../operations/locations.js';
import type { Engine } from '../sinks/sql/database.js';
import { engineOption, SAMPLE_INPUTS, TailraceCommand } from './support/command.js';
import { sampleOf } from './support/locations.js';
import { formatTable, report } from './support/output.js';

interface Options {
  readonly engine: Engine;
  readonly out: string;
  readonly parquet?: boolean;
  readonly limit?: number;
  readonly json?: boolean;
}

export function initCommand(): TailraceCommand {
  return new TailraceCommand('init')
    .description(
      'Writes mappings.yaml and schema.sql from sample events, a stream, a table or a whole schema.',
    )
    .argument('<input...>', SAMPLE_INPUTS)
    .addOption(engineOption('the engine that schema.sql is for'))
    .option('--out <folder>', 'where to write the two files', '.')
    .option('--parquet', 'also write the lake, with an Iceberg table for each replica')
    .takes('limit', 'json')
    .examples(
      'init events.json',
      'init dynamodb://Orders --engine mysql',
      "init 'postgres://localhost/shop#public.*'",
    )
    .action(init);
}

async function init(inputs: string[], options: Options): Promise<void> {
  const { writeStarter } = await import('../operations/init/init.js');
  const { files, mappings, warnings } = await writeStarter(
    () => sampleOf(inputs, { ...options, catalogueOnly: true }),
    options,
  );
  const rows = mappings.map(({ key, keyIsGuessed, ...cells }) => {
    const known = key && `${key.join(', ')}${keyIsGuessed ? ' (a guess: check it)' : ''}`;
    return [...Object.values(cells), known ?? 'not known: set keyColumns for a replica'];
  });
  // A shell would expand the star of a schema.
  const next = `--mappings ${files.mappings} ${inputs.map((input) => (/[#*?&]/.test(input) ? `'${input}'` : input)).join(' ')}`;
  const isTable = inputs.some((input) => dynamoTableOf(input) !== undefined || namesSqlTables(input));
  const load = isTable ? `backfill --db ${LOCAL.db}` : 'run';
  const text = [
    `Wrote ${files.mappings} and ${files.schema}.`,
    formatTable(['mapping', 'source', 'mode', 'columns', 'key'], rows),
    warnings.map((warning) => `warning: ${warning}`).join('\n'),
    `Next:\n  tailrace plan ${next}\n  tailrace ${load} ${next}`,
  ];
  report(options, { files, mappings, warnings }, text.filter(Boolean).join('\n\n'));
}
