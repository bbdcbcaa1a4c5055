import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { onTestFinished } from 'vitest';

let instance: Promise<DuckDBInstance> | undefined;

/** The last statement's rows, with 64-bit integers, decimals and times as text. */
export async function duckdb(sql: string) {
  instance ??= DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' });
  const connection = await (await instance).connect();
  try {
    return (await connection.runAndReadAll(`SET TimeZone = 'UTC'; ${sql}`)).getRowObjectsJson();
  } finally {
    connection.closeSync();
  }
}

/** A folder that lasts until the test ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'tailrace-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
