import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { messageOf, SetupError } from '../../event/errors.js';
import type { Engine } from '../../sinks/sql/database.js';
import type { Sample } from '../sample.js';
import { makeStarter } from './init.js';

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
