import { SetupError } from '../event/errors.js';
import { toJson, toText } from '../event/json.js';
import { LOCAL } from '../operations/locations.js';
import type { Answer } from '../sinks/sql/database.js';
import { TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, required } from './support/locations.js';
import { count, formatTable, print } from './support/output.js';

export function queryCommand(): TailraceCommand {
  return new TailraceCommand('query')
    .description('Prints the rows of a query. It cannot write.')
    .argument('<sql>', 'one SELECT, in quotes')
    .takes('db', 'stack', 'json')
    .addHelpText('after', `\nThe database is ${LOCAL.db} by default, where tailrace run writes.`)
    .examples(
      'query "SELECT * FROM orders"',
      'query "SELECT count(*) FROM orders" --db postgres://localhost/shop',
    )
    .action(query);
}

async function query(sql: string, options: LocationOptions, command: TailraceCommand): Promise<void> {
  const db = required(command, { ...(options.stack ? {} : LOCAL), ...(await locationsOf(options)) }, 'db');
  // MySQL ends even a read-only transaction in order to run DDL.
  if (
    !/^(?:\s|\(|--.*\n|\/\*(?![!M]).*?\*\/)*(?:SELECT|WITH|TABLE|VALUES|SHOW|EXPLAIN|DESC(?:RIBE)?)\b/i.test(
      sql,
    )
  )
    throw new SetupError('query only reads', "give a SELECT, or use the database's own client");
  const { reading } = await import('../operations/destinations.js');
  const answer = await reading(db, (database) => database.ask(sql));
  print(options.json ? asJson(answer) : asTable(answer));
}

function asTable({ columns, rows }: Answer): string {
  const texts = rows.map((row) => row.map((cell) => (cell === null ? 'NULL' : toText(cell))));
  return `${formatTable(columns, texts)}\n\n${count(rows.length)} ${rows.length === 1 ? 'row' : 'rows'}`;
}

/** A row a line, and numbers with all their digits. A repeated name is numbered, so that no column is lost. */
function asJson({ columns, rows }: Answer): string {
  const names = new Set<string>();
  for (const column of columns) {
    let name = column;
    for (let number = 2; names.has(name); number++) name = `${column}_${number}`;
    names.add(name);
  }
  const lines = rows.map((row) =>
    Array.from(names, (name, at) => `${toJson(name)}:${toJson(row[at] ?? null)}`),
  );
  return `[${lines.map((members) => `\n  {${members.join()}}`).join()}\n]`;
}
