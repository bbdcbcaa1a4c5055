import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tailraceProgram } from '../../lib/cli/program.js';
import type { LocalAws } from '../../lib/testing/index.js';
import { invoke } from '../support/cli.js';
import { duckdb, scratchFolder } from '../support/duckdb.js';

/** A copy of the stand-in's lake in a folder, where DuckDB can read it. */
export function lakeFolder(aws: LocalAws) {
  const folder = scratchFolder();
  for (const { key, body } of aws.objects(aws.env.TAILRACE_LAKE_BUCKET)) {
    mkdirSync(dirname(join(folder, key)), { recursive: true });
    writeFileSync(join(folder, key), body);
  }
  return folder;
}

/** Defines the views that `tailrace views` prints, for these prefixes or all, and gives a way to query them. */
export async function lakeViews(folder: string, prefixes?: readonly string[]) {
  const { json } = await invoke(tailraceProgram, 'views', '--lake', folder, '--json');
  const wanted = json.filter(({ prefix }) => prefixes?.includes(prefix) ?? true);
  await duckdb(wanted.map(({ sql }) => sql).join('\n'));
  return async (sql: string) => (await duckdb(sql)).map((row) => Object.values(row));
}
