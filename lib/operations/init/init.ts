import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { weaknessesOf } from '../../decode/weaknesses.js';
import { groupBy } from '../../event/collections.js';
import { keyText } from '../../event/digest.js';
import { messageOf, SetupError, within } from '../../event/errors.js';
import { toJson } from '../../event/json.js';
import { Temporal } from '../../event/temporal.js';
import { formatType } from '../../event/type-name.js';
import { describeValue, field, isNumeric, type Value } from '../../event/value.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { parseMappings } from '../../mapping/load.js';
import { fold } from '../../mapping/names.js';
import { proposeSchema } from '../../mapping/propose.js';
import { validateMapping } from '../../mapping/validate.js';
import type { Engine } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { withDefinition } from '../../sinks/sql/target/source-schema.js';
import { Targets } from '../../sinks/sql/target/targets.js';
import { emptyDatabase } from '../../sinks/sql/transports/driver.js';
import { byTable, type Sample } from '../sample.js';
import { type Entity, findEntities } from './entities.js';
import { namer } from './names.js';
import { mappingsText, type Outline, type OutlineColumn } from './text.js';

/** A first mapping for each table or entity in the sample, and the tables for them. */
async function makeStarter(sample: Sample, engine: Engine, schemaPath: string) {
  const changes = sample.events.filter(({ op }) => op !== 'truncate');
  if (!changes.length) {
    const [reason] = sample.undecodable;
    if (reason) throw new SetupError(within('no record could be read', reason));
    throw new SetupError('the input holds no rows', 'give a sample with some inserts or updates');
  }
  const [nameTable, nameMapping] = [namer(), namer([], { ascii: true })];
  const outlines = byTable(changes).flatMap((given) => {
    const { table, events } = withDefinition(given, given.events.at(-1)?.fields.definition);
    const entities = findEntities(table, events);
    return (entities.length ? entities : [{ name: table.name, events }]).map((entity) => ({
      name: nameMapping(entity.name),
      table: nameTable(entity.name),
      events: entity.events,
      keyIsDefined: table.key !== given.table.key,
      ...outlineOf(engine, table, entity),
    }));
  });
  const mappings = mappingsText(outlines, schemaPath);

  const targets = new Targets(emptyDatabase(engine), {});
  const ddl: string[] = [];
  for (const [index, mapping] of parseMappings(mappings, 'the proposed mappings').entries()) {
    const events = outlines[index]?.events ?? [];
    ddl.push(...(await targets.locate({ mapping, events, table: (events[0] as WAEvent).table })).ddl);
  }
  const schema = ddl.map((statement) => `${statement};\n`).join('\n');
  const weaknesses = [...new Set(changes.flatMap(weaknessesOf).map(messageOf))];
  return { mappings, schema, outlines, weaknesses };
}

function outlineOf(
  engine: Engine,
  table: SourceTable,
  entity: Partial<Entity> & Pick<Entity, 'events'>,
): Omit<Outline, 'name' | 'table'> {
  const { keyTemplates, where, events } = entity;
  const source = qualifiedName(table);
  const proposal = proposeSchema(
    validateMapping({ name: 'sample', source, keyTemplates, where, sql: {} }),
    events,
  );
  const names = proposal.columns.map((column) => column.name);
  const nameColumn = namer(names);
  const alike = groupBy(names, fold);
  const columns = proposal.columns.map(({ name: from, type }): OutlineColumn => {
    const twins = alike.get(fold(from))?.filter((name) => name !== from) ?? [];
    // MySQL cannot have two columns that differ only in case.
    const clash = twins.find((name) => engine === 'mysql' && name.toLowerCase() === from.toLowerCase());
    const values = events.map(({ image }) => field(image, from) ?? null).filter((value) => value !== null);
    const isMixed = !table.types && new Set(values.map(describeValue)).size > 1;
    const isSecond = clash !== undefined && names.indexOf(clash) < names.indexOf(from);
    const isRenamed = isSecond || dialectOf({ engine }).nameProblem(from) !== undefined;
    return {
      name: isRenamed ? nameColumn(from) : from,
      from: isRenamed || twins.length ? from : undefined,
      type: formatType(type),
      isNeeded: isRenamed || isMixed || clash !== undefined,
      hint: table.types ? undefined : isMixed ? 'the sample has values of several kinds' : hintFor(values),
    };
  });
  // An item whose whole key is fixed has no field to be keyed by.
  const fixedKey = keyTemplates && !proposal.key ? Object.keys(keyTemplates) : [];
  columns.unshift(...fixedKey.map((key) => ({ name: key, type: 'string', isNeeded: true })));

  const statedKey = fixedKey.length ? fixedKey : proposal.key;
  const key = (statedKey ?? guessKey(table, names, events))?.map(
    (part) => columns.find(({ from }) => from === part)?.name ?? part,
  );
  const log = key ? undefined : { operation: nameColumn('operation'), position: nameColumn('position') };
  const keyIsGuessed = key && !statedKey;
  return { source, keyTemplates, where, columns, key, keyIsGuessed, log, positional: table.positional };
}

function hintFor(values: readonly Value[]): string | undefined {
  const kinds = new Set(
    values.map((value) => {
      if (isNumeric(value)) return /^-?\d{1,18}$/.test(String(value)) ? 'long' : undefined;
      return typeof value === 'string' ? Temporal.parse(value)?.kind : undefined;
    }),
  );
  const [kind] = kinds;
  return kinds.size === 1 && kind ? `every sampled value fits ${kind}` : undefined;
}

/** Only a column that is named as the table's id, and that the sample does not contradict. */
function guessKey(table: SourceTable, names: readonly string[], events: readonly WAEvent[]) {
  const stem = fold(table.name);
  const ids = ['id', `${stem}id`, `${stem.replace(/ies$/, 'y').replace(/s$/, '')}id`];
  const key = names.find((name) => ids.includes(fold(name)) && tellsRowsApart(name, events));
  return key === undefined ? undefined : [key];
}

function tellsRowsApart(name: string, events: readonly WAEvent[]): boolean {
  const inserted = new Map<string, string>();
  return events.every((event) => {
    const value = field(event.image, name) ?? null;
    if (value === null) return false;
    const key = keyText([value]);
    if (event.op === 'delete') inserted.delete(key);
    if (event.op === 'update' && event.beforeImage) {
      const old = field(event.beforeImage, name) ?? value;
      if (keyText([old]) !== key) inserted.delete(keyText([old]));
    }
    if (event.op !== 'insert' && event.op !== 'snapshot') return true;
    const row = toJson(event.image);
    if (!inserted.has(key)) inserted.set(key, row);
    return inserted.get(key) === row;
  });
}

/** Writes mappings.yaml and schema.sql into `out`. The sample is read only if neither is there. */
export async function writeStarter(
  read: () => Promise<Sample>,
  { engine, out }: { engine: Engine; out: string },
) {
  const files = { mappings: join(out, 'mappings.yaml'), schema: join(out, 'schema.sql') };
  const taken = Object.values(files).find((file) => existsSync(file));
  if (taken)
    throw new SetupError(`${taken} already exists`, 'move it away, or choose another folder with --out');

  const sample = await read();
  const starter = await makeStarter(sample, engine, jsonSchemaFrom(out));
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
