import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { Command } from 'commander';
import { SetupError } from '../event/errors.js';
import type { Engine } from '../sinks/sql/database.js';
import { LOCAL } from './support/locations.js';
import { jsonOption } from './support/options.js';
import { count, formatTable, report } from './support/output.js';
import { engineOption, limitOption, SAMPLE_INPUTS, sampleOf } from './support/sample-options.js';

interface Options {
  readonly engine: Engine;
  readonly out: string;
  readonly limit?: number;
  readonly json?: boolean;
}

export function initCommand(): Command {
  return new Command('init')
    .description('Writes mappings.yaml and schema.sql from sample events or a DynamoDB table.')
    .argument('<input...>', SAMPLE_INPUTS)
    .addOption(engineOption('the engine that schema.sql is for'))
    .option('--out <folder>', 'where to write the two files', '.')
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      '\nExamples:\n  tailrace init events.json\n  tailrace init dynamodb://Orders --engine mysql',
    )
    .action(init);
}

async function init(inputs: string[], options: Options): Promise<void> {
  const files = { mappings: join(options.out, 'mappings.yaml'), schema: join(options.out, 'schema.sql') };
  const taken = Object.values(files).find((file) => existsSync(file));
  if (taken)
    throw new SetupError(`${taken} already exists`, 'move it away, or choose another folder with --out');

  const sample = await sampleOf(inputs, options);
  const { makeStarter } = await import('../operations/init/init.js');
  const starter = await makeStarter(sample, options.engine, jsonSchemaFrom(options.out));
  await mkdir(options.out, { recursive: true });
  await writeFile(files.mappings, starter.mappings, { flag: 'wx' });
  await writeFile(files.schema, starter.schema, { flag: 'wx' });

  const mappings = starter.outlines.map(({ name, source, key, keyIsGuessed = false, columns, log }) => ({
    name,
    source,
    mode: log ? 'log' : 'replicate',
    columns: columns.length,
    key,
    keyIsGuessed,
  }));
  const unread = sample.undecodable.length;
  const warnings = [
    ...(unread ? [`${count(unread)} of the records could not be read: ${sample.undecodable[0]}`] : []),
    ...starter.weaknesses,
  ];
  const rows = mappings.map(({ name, source, mode, columns, key, keyIsGuessed }) => [
    name,
    source,
    mode,
    columns,
    key
      ? `${key.join(', ')}${keyIsGuessed ? ' (a guess: check it)' : ''}`
      : 'not known: set keyColumns for a replica',
  ]);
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

/** The path from a folder to the JSON Schema that this package ships. */
function jsonSchemaFrom(folder: string): string {
  const root = dirname(createRequire(import.meta.url).resolve('tailrace/package.json'));
  return relative(folder, join(root, 'dist/mapping.schema.json')).replaceAll(sep, '/');
}
