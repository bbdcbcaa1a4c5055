import { Command } from 'commander';
import type { Calls } from '../operations/plan/calls.js';
import type { ColumnFate } from '../operations/plan/columns.js';
import type { Plan } from '../operations/plan/plan.js';
import type { TablePlan } from '../operations/plan/sql.js';
import type { Engine } from '../sinks/sql/database.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import {
  dbOption,
  jsonOption,
  lakeOption,
  mappingsOption,
  positiveInteger,
  stackOption,
} from './support/options.js';
import { count, formatTable, report } from './support/output.js';
import { engineOption, limitOption, SAMPLE_INPUTS, sampleOf } from './support/sample-options.js';

interface Options extends LocationOptions {
  readonly engine: Engine;
  readonly batchSize: number;
  readonly limit?: number;
  readonly reveal?: boolean;
}

export function planCommand(): Command {
  return new Command('plan')
    .description('Shows what a run would do, and writes nothing. Exits 1 if the run would be held.')
    .argument('<input...>', SAMPLE_INPUTS)
    .addOption(mappingsOption())
    .addOption(dbOption())
    .addOption(lakeOption())
    .addOption(stackOption())
    .addOption(engineOption('without --db, the engine to plan for'))
    .option(
      '--batch-size <count>',
      'changes an invocation, for the calls and their cost',
      positiveInteger,
      5000,
    )
    .option('--reveal', "show the rows' values, after masking")
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      '\nExample:\n  tailrace plan --mappings orders.yaml --db postgres://localhost/shop events.json',
    )
    .action(plan);
}

async function plan(inputs: string[], options: Options, command: Command): Promise<void> {
  const locations = await locationsOf(options);
  const mappings = await mappingsOf(command, locations);
  const sample = await sampleOf(inputs, options);
  const { makePlan } = await import('../operations/plan/plan.js');
  const result = await makePlan(sample, mappings, { ...options, ...locations });
  report(options, result, planText(result, locations.db === undefined));
  if (result.problems.length) process.exitCode = 1;
}

function section(title: string, body: string | undefined): string[] {
  return body ? [`${title}\n${body.replace(/^/gm, '  ')}`] : [];
}

const table = (headers: string[], rows: unknown[][] = []) => (rows.length ? formatTable(headers, rows) : '');
const script = (statements: readonly string[] = []) => statements.map((each) => `${each};`).join('\n');

function planText({ records, sql, parquet = [], bad, problems, notes }: Plan, offline: boolean): string {
  const tables = sql?.tables ?? [];
  return [
    `Records read: ${count(records)}. Nothing was written.`,
    ...section(
      offline
        ? 'Rows that would change, in empty tables (give --db to compare with yours)'
        : 'Rows that would change',
      table(
        ['table', 'mapping', 'mode', 'insert', 'update', 'delete', 'stale changes', 'left out'],
        tables.map((each) => [
          each.table,
          each.mapping,
          each.mode,
          ...[each.insert, each.update, each.delete, each.stale, each.leftOut].map(count),
        ]),
      ),
    ),
    ...tables.flatMap((each) => section(`Rows of ${each.table}`, rowsText(each))),
    ...section(
      'Changes that the lake would gain',
      table(
        ['prefix', 'mapping', 'changes', 'repeats'],
        parquet.map((each) => [each.prefix, each.mapping, count(each.changes), count(each.stale)]),
      ),
    ),
    ...section(
      'Records that would be quarantined',
      table(
        ['records', 'sink', 'mapping', 'reason'],
        bad.map((each) => [count(each.records), each.sink, each.mapping, each.reason]),
      ),
    ),
    ...tables.flatMap((each) =>
      section(`Columns: ${each.source} to the table ${each.table}`, columnsText(each.columns)),
    ),
    ...parquet.flatMap((each) =>
      section(`Columns: ${each.source} to the prefix ${each.prefix}`, columnsText(each.columns)),
    ),
    ...section('DDL needed', script(sql?.ddl)),
    ...section('Grants needed', script(sql?.grants)),
    ...section('Data API calls', sql?.calls ? callsText(sql) : ''),
    ...section('Notes', notes.join('\n')),
    ...section('Errors, each of which would hold the whole batch', problems.join('\n')),
  ].join('\n\n');
}

function rowsText({ rows = [] }: TablePlan): string {
  const names = [...new Set(rows.flatMap(({ values }) => Object.keys(values)))];
  const cell = (value: string | null | undefined) => (value === null ? 'NULL' : value);
  return table(
    ['', ...names],
    rows.map(({ kind, values }) => [kind, ...names.map((name) => cell(values[name]))]),
  );
}

function columnsText(columns: readonly ColumnFate[]): string {
  return table(
    ['source', 'target'],
    columns.map(({ source, targets, fate, masks }) => {
      const remark = fate === 'written' ? [] : [`(${[fate, ...(masks ?? [])].join(', ')})`];
      return [source, [targets.join(', '), ...remark].join(' ').trim()];
    }),
  );
}

function callsText({ batches, calls, bytes, billedRequests, dollarsPerMillionChanges }: Calls): string {
  const dollars = dollarsPerMillionChanges.toLocaleString('en-US', { maximumSignificantDigits: 2 });
  return table(
    ['batches', 'calls', 'KB', 'billed requests', 'cost of a million changes, batched like these'],
    [[...[batches, calls, Math.ceil(bytes / 1024), billedRequests].map(count), `about $${dollars}`]],
  );
}
