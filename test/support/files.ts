import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toText } from '../../lib/event/json.js';
import { formatType } from '../../lib/event/type-name.js';
import { scratchFolder } from './duckdb.js';

/** A path in a folder that lasts until the test ends. With `content`, the file is written. */
export function scratchFile(name, content?) {
  const path = join(scratchFolder(), name);
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

/** A stream's rows, with each value as text. */
export async function textRows(stream) {
  return (await stream.collect()).map((row) =>
    row.values.map((value) => (value === null ? null : toText(value))),
  );
}

export async function typeNames(stream) {
  const { columns } = await stream.schema();
  return Object.fromEntries(columns.map(({ name, type }) => [name, formatType(type)]));
}
