import type { Calls } from '../../operations/plan/calls.js';
import type { ColumnFate } from '../../operations/plan/columns.js';
import type { Plan } from '../../operations/plan/plan.js';
import type { TablePlan } from '../../operations/plan/sql.js';
import { count, formatTable } from './output.js';

function section(title: string, body: string | undefined): string[] {
  return body ? [`${title}\n${body.replace(/^/gm, '  ')}`] : [];
}

const table = (headers: string[], rows: unknown[][] = []) => (rows.length ? formatTable(headers, rows) : '');
const script = (statements: readonly string[] = []) => statements.map((each) => `${each};`).join('\n');

export function planText(
  { records, sql, parquet = [], bad, problems, notes }: Plan,
  offline: boolean,
): string {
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
