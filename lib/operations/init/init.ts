import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { weaknessesOf } from '../../decode/weaknesses.js';
import { messageOf, SetupError, within } from '../../event/errors.js';
import type { SourceTable, WAEvent } from '../../event/wa-event.js';
import { parseMappings } from '../../mapping/load.js';
import type { Engine } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { withDefinition } from '../../sinks/sql/target/source-schema.js';
import { Targets } from '../../sinks/sql/target/targets.js';
import { emptyDatabase } from '../../sinks/sql/transports/driver.js';
import { blankRow } from '../../sources/sql-table.js';
import { byTable, type Sample } from '../sample.js';
import { findEntities } from './entities.js';
import { namer } from './names.js';
import { draftsOf } from './outline.js';
import { mappingsText } from './text.js';

export interface StarterOptions {
  readonly engine: Engine;
  readonly out: string;
  /** The mappings also write the lake. */
  readonly parquet?: boolean;
}

/** A first mapping for each table or entity in the sample, and the tables for them. */
async function makeStarter(sample: Sample, { engine, out, parquet }: StarterOptions) {
  const described = sample.catalogue.map(({ table }) => blankRow(table));
  const changes = [...sample.events.filter(({ op }) => op !== 'truncate'), ...described];
  if (!changes.length) {
    const [reason] = sample.undecodable;
    if (reason) throw new SetupError(within('no record could be read', reason));
    throw new SetupError('the input holds no rows', 'give a sample with some inserts or updates');
  }
  const [nameTable, nameMapping] = [namer(), namer([], { ascii: true })];
  const outlines = byTable(changes).flatMap((given) => {
    const { table, events } = withDefinition(given, given.events.at(-1)?.fields.definition);
    const entities = findEntities(table, events);
    const engineOfSource = sample.catalogue.find((each) => each.table === given.table)?.engine;
    return (entities.length ? entities : [{ name: table.name, events }]).flatMap((entity) =>
      draftsOf(engine, table, entity).map((draft) => {
        const name = draft.explode ? `${entity.name} ${draft.explode}` : entity.name;
        return {
          name: nameMapping(name),
          table: (engineOfSource && sameTableName(table, engineOfSource, engine)) ?? nameTable(name),
          events: entity.events,
          keyIsDefined: table.key !== given.table.key,
          ...draft,
        };
      }),
    );
  });
  const mappings = mappingsText(outlines, jsonSchemaFrom(out), parquet);

  const targets = new Targets(emptyDatabase(engine), {});
  // Each table of a new schema would make it.
  const ddl = new Set<string>();
  for (const [index, mapping] of parseMappings(mappings, 'the proposed mappings').entries()) {
    const events = outlines[index]?.events ?? [];
    const located = await targets.locate({ mapping, events, table: (events[0] as WAEvent).table });
    for (const statement of located.ddl) ddl.add(statement);
  }
  const schema = Array.from(ddl, (statement) => `${statement};\n`).join('\n');
  const weaknesses = [...new Set(changes.flatMap(weaknessesOf).map(messageOf))];
  return { mappings, schema, outlines, weaknesses };
}

/** A SQL table keeps its name, so that a copy of its schema can be the target. MySQL's schemas are databases. */
function sameTableName(
  { schema = 'public', name }: SourceTable,
  from: Engine,
  to: Engine,
): string | undefined {
  const parts = from === 'postgres' && to === 'postgres' && schema !== 'public' ? [schema, name] : [name];
  const isUsable = (part: string) => !/\.|\$\{/.test(part) && !dialectOf({ engine: to }).nameProblem(part);
  return parts.every(isUsable) ? parts.join('.') : undefined;
}

/** Writes mappings.yaml and schema.sql into `out`. The sample is read only if neither is there. */
export async function writeStarter(read: () => Promise<Sample>, options: StarterOptions) {
  const { out } = options;
  const files = { mappings: join(out, 'mappings.yaml'), schema: join(out, 'schema.sql') };
  const taken = Object.values(files).find((file) => existsSync(file));
  if (taken)
    throw new SetupError(`${taken} already exists`, 'move it away, or choose another folder with --out');

  const sample = await read();
  const starter = await makeStarter(sample, options);
  await mkdir(out, { recursive: true });
  await writeFile(files.mappings, starter.mappings, { flag: 'wx' });
  await writeFile(files.schema, starter.schema, { flag: 'wx' });

  const mappings = starter.outlines.map(({ name, source, key, keyIsGuessed = false, columns, log }) => {
    return { name, source, mode: log ? 'log' : 'replicate', columns: columns.length, key, keyIsGuessed };
  });
  const total = sample.undecodable.length.toLocaleString('en-US');
  const unread = sample.undecodable
    .slice(0, 1)
    .map((first) => `${total} of the records could not be read: ${messageOf(first)}`);
  return { files, mappings, warnings: [...unread, ...starter.weaknesses] };
}

/** The path from a folder to the JSON Schema that this package ships. */
function jsonSchemaFrom(folder: string): string {
  const root = dirname(createRequire(import.meta.url).resolve('tailrace/package.json'));
  return relative(folder, join(root, 'dist/mapping.schema.json')).replaceAll(sep, '/');
}
