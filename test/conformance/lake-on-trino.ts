import pMap from 'p-map';
import { expect } from 'vitest';
import { type LocalAws, startHandler } from '../../lib/testing/index.js';
import { duckdb } from '../support/duckdb.js';
import { withTrino } from '../support/trino.js';
import type { TrinoResult } from '../support/trino-client.js';
import { lakeFolder, lakeViews } from './lake-reader.js';

const QUERIES_AT_ONCE = 3;

/** One spelling for both engines. DuckDB's times are cut to the millisecond, which is what Trino should show. */
function spelled(value: any, type: string) {
  if (value === null) return null;
  if (type === 'bigint') return String(value);
  if (type !== 'timestamp(3)') return value;
  const [seconds, fraction = ''] = value.replace('+00', '').split('.');
  return `${seconds}.${fraction.padEnd(3, '0').slice(0, 3)}`;
}

/** As objects, in an order that their values decide. */
function tidied({ columns, rows }: TrinoResult): any[] {
  return rows
    .map((row) => JSON.stringify(columns.map(({ name, type }, at) => [name, spelled(row[at], type)])))
    .sort()
    .map((row) => Object.fromEntries(JSON.parse(row)));
}

/** The rows of each `_current` and `_history` in Glue, read by Trino, once DuckDB has given the same. */
export async function viewsOnTrino(aws: LocalAws, wanted = /_(current|history)$/) {
  await lakeViews(lakeFolder(aws));
  const names = aws.glueTables().flatMap(({ Name }) => (wanted.test(Name) ? Name : []));
  expect(names).not.toEqual([]);
  const results = await withTrino(aws, (query) =>
    pMap(names, (name) => query(`SELECT * FROM "${name}"`), {
      concurrency: QUERIES_AT_ONCE,
      stopOnError: false,
    }),
  );
  const views: Record<string, any[]> = {};
  for (const [index, name] of names.entries()) {
    const { columns } = results[index];
    const onDuckdb = await duckdb(`FROM "${name}"`);
    const order = Object.keys(onDuckdb[0] ?? {}).map((column) => column.toLowerCase());
    if (onDuckdb.length > 0)
      expect(
        columns.map((column) => column.name),
        name,
      ).toEqual(order);
    views[name] = tidied(results[index]);
    expect(views[name], name).toEqual(tidied({ columns, rows: onDuckdb.map(Object.values) }));
  }
  return views;
}

/** Runs the built compactor on the stand-in's lake, and gives its report. */
export async function compactLake(aws: LocalAws): Promise<any> {
  const compactor = startHandler('compact', aws.env);
  const { response, error } = await compactor.invoke({}).finally(compactor.close);
  expect(response, error).toMatchObject({ finished: true, failures: [] });
  return response;
}
