import type { Calls } from '../operations/plan/calls.js';
import type { Plan, PlanOptions } from '../operations/plan/plan.js';
import type { TablePlan } from '../operations/plan/sql.js';
import { engineOption, positiveInteger, SAMPLE_INPUTS, TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf, sampleOf } from './support/locations.js';
import { count, formatTable, report } from './support/output.js';

type Options = LocationOptions & PlanOptions & { readonly limit?: number };

const COUNTS = ['insert', 'update', 'delete', 'stale', 'leftOut'] as const;

export function planCommand(): TailraceCommand {
  return new TailraceCommand('plan')
    .description('Shows what a run would do, and writes nothing. Exits 1 if the set-up is wrong.')
    .argument('<input...>', SAMPLE_INPUTS)
    .takes('mappings', 'db', 'lake', 'stack')
    .addOption(engineOption('without --db, the engine to plan for'))
    .option(
      '--batch-size <count>',
      'changes an invocation, for the calls and their cost',
      positiveInteger,
      5000,
    )
    .option('--reveal', "show the rows' values, after masking")
    .takes('limit', 'json')
    .examples('plan --mappings orders.yaml --db postgres://localhost/shop events.json')
    .action(plan);
}

async function plan(inputs: string[], options: Options, command: TailraceCommand): Promise<void> {
  const locations = await locationsOf(options);
  const mappings = await mappingsOf(command, locations);
  const sample = await sampleOf(inputs, options);
  const { makePlan } = await import('../operations/plan/plan.js');
  const result = await makePlan(sample, mappings, { ...options, ...locations });
  report(options, result, planText(result, locations.db === undefined));
  if (result.problems.length) process.exitCode = 1;
}

/** Empty without a body. */
const section = (title: string, body: string) => body && `${title}\n${body.replace(/^/gm, '  ')}`;
const table = (headers: string[], rows: unknown[][]) => (rows.length ? formatTable(headers, rows) : '');
const script = (statements: readonly string[] = []) => statements.map((each) => `${each};`).join('\n');

function planText({ records, sql, parquet = [], bad, problems, notes }: Plan, offline: boolean): string {
  const tables = sql?.tables ?? [];
  const caveat = offline ? ', in empty tables (give --db to compare with yours)' : '';
  const changed = table(
    ['table', 'mapping', 'mode', 'insert', 'update', 'delete', 'stale changes', 'left out'],
    tables.map((each) => [each.table, each.mapping, each.mode, ...COUNTS.map((name) => count(each[name]))]),
  );
  const gained = parquet.map((each) => [each.prefix, each.mapping, count(each.changes), count(each.stale)]);
  const refused = bad.map((each) => [count(each.records), each.sink, each.mapping, each.reason]);
  const sections = [
    `Records read: ${count(records)}. Nothing was written.`,
    section(`Rows that would change${caveat}`, changed),
    ...tables.map((each) => section(`Rows of ${each.table}`, rowsText(each))),
    section('Changes that the lake would gain', table(['prefix', 'mapping', 'changes', 'repeats'], gained)),
    section('Records that would be quarantined', table(['records', 'sink', 'mapping', 'reason'], refused)),
    ...tables.map((each) => columnsSection(each, `the table ${each.table}`)),
    ...parquet.map((each) => columnsSection(each, `the prefix ${each.prefix}`)),
    section('DDL needed', script(sql?.ddl)),
    section('Grants needed', script(sql?.grants)),
    section('Data API calls', sql?.calls ? callsText(sql) : ''),
    section('Notes', notes.join('\n')),
    section('Errors, each of which would hold the batch or go against its mapping', problems.join('\n')),
  ];
  return sections.filter(Boolean).join('\n\n');
}

function rowsText({ rows = [] }: TablePlan): string {
  const names = [...new Set(rows.flatMap(({ values }) => Object.keys(values)))];
  const cell = (value: string | null | undefined) => (value === null ? 'NULL' : value);
  return table(
    ['', ...names],
    rows.map(({ kind, values }) => [kind, ...names.map((name) => cell(values[name]))]),
  );
}

function columnsSection(plan: Pick<TablePlan, 'source' | 'columns'>, target: string): string {
  const rows = plan.columns.map(({ source, targets, fate, masks }) => {
    const remark = fate === 'written' ? '' : `(${[fate, ...(masks ?? [])].join(', ')})`;
    return [source, `${targets.join(', ')} ${remark}`.trim()];
  });
  return section(`Columns: ${plan.source} to ${target}`, table(['source', 'target'], rows));
}

function callsText({ batches, calls, bytes, billedRequests, dollarsPerMillionChanges }: Calls): string {
  const dollars = dollarsPerMillionChanges.toLocaleString('en-US', { maximumSignificantDigits: 2 });
  return table(
    ['batches', 'calls', 'KB', 'billed requests', 'cost of a million changes, batched like these'],
    [[...[batches, calls, Math.ceil(bytes / 1024), billedRequests].map(count), `about $${dollars}`]],
  );
}
