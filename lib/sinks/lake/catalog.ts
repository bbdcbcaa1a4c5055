import type { GlueClient, Table, TableInput } from '@aws-sdk/client-glue';
import pRetry from 'p-retry';
import { SetupError } from '../../event/errors.js';
import { unlessError } from '../../event/promises.js';
import { athenaCanRead } from './athena.js';
import { catalogInputs, DIGEST, locationOf, OWNER, REVISION } from './catalog-inputs.js';
import { filesTableName, relationNames, tableNames } from './layout.js';
import type { LakeTable } from './table.js';

export interface Catalog {
  readonly database?: string;
  /** Brings the prefix's table and views up to this revision, never down. Returns notices for the user. */
  publish(table: LakeTable, lake: string): Promise<string[]>;
}

export const RACES = [
  'AlreadyExistsException',
  'ConcurrentModificationException',
  'VersionMismatchException',
];
const SETUP_FAULTS = ['AccessDeniedException', 'EntityNotFoundException'];

/** Keeps a table and its views for each prefix in a Glue database, and leaves all other tables alone. */
export function glueCatalog(database: string): Catalog {
  let client: GlueClient | undefined;

  async function connect() {
    const sdk = await import('@aws-sdk/client-glue');
    client ??= new sdk.GlueClient({});
    return { sdk, client };
  }

  async function find(Name: string): Promise<Table | undefined> {
    const { sdk, client } = await connect();
    const command = new sdk.GetTableCommand({ DatabaseName: database, Name });
    return (await unlessError('EntityNotFoundException', client.send(command)))?.Table;
  }

  /** Returns notices for the user. */
  async function write(TableInput: TableInput, found: readonly (Table | undefined)[]): Promise<string[]> {
    const existing = found.find((each) => each?.Name === TableInput.Name);
    const { sdk, client } = await connect();
    const request = { DatabaseName: database, TableInput };
    if (!existing) await client.send(new sdk.CreateTableCommand(request));
    else if (isOutdated(existing, TableInput)) {
      const { Name, TableType, VersionId } = existing;
      try {
        await client.send(new sdk.UpdateTableCommand({ ...request, VersionId, SkipArchive: true }));
      } catch (error) {
        // Release 0.1.0 had a table where the raw view is. No document says that Glue turns one into the other.
        if (TableType === TableInput.TableType || (error as Error).name !== 'InvalidInputException')
          throw error;
        return [
          `Glue would not turn the table ${Name} into a view, so it rounds timestamps and gains no columns; delete it from Glue, which leaves its files alone, and the next handler to start makes the view`,
        ];
      }
    }
    return [];
  }

  async function publish(table: LakeTable, lake: string): Promise<string[]> {
    const names = tableNames(table.prefix);
    for (const name of names) {
      const found = await Promise.all([filesTableName(table.prefix), ...relationNames(name)].map(find));
      if (found.some((each) => each && each.Parameters?.[OWNER] !== locationOf(lake, table))) continue;
      const unreadable = table.columns.filter((column) => !athenaCanRead(column));
      const notices = unreadable.map(
        ({ field }) =>
          `Athena cannot name the fields of "${field}", so ${name} leaves it out; map it as json`,
      );
      for (const input of catalogInputs(table, { database, name, lake }))
        notices.push(...(await write(input, found)));
      if (name !== names[0])
        notices.push(`the Glue name ${names[0]} is taken, so "${table.prefix}" is ${name}`);
      return notices;
    }
    throw new SetupError(`the Glue names ${names.join(' and ')} are both taken`, 'change parquet.prefix');
  }

  return {
    database,
    publish: (table, lake) =>
      pRetry(() => publish(table, lake), {
        retries: 8,
        minTimeout: 20,
        randomize: true,
        shouldRetry: ({ error }) => RACES.includes(error.name),
      }).catch((cause: Error) => {
        throw explainedForGlue(cause, database);
      }),
  };
}

export function explainedForGlue(cause: Error, database: string): Error {
  if (!SETUP_FAULTS.includes(cause.name)) return cause;
  return new SetupError(
    `cannot write to the Glue database "${database}" (${cause.name})`,
    'check that it exists and that glue:GetTable, CreateTable and UpdateTable are allowed',
    { cause },
  );
}

/** An entry of the same revision is outdated if another release wrote it differently. */
function isOutdated(existing: Table, wanted: TableInput): boolean {
  if (revisionOf(existing) !== revisionOf(wanted)) return revisionOf(existing) < revisionOf(wanted);
  return existing.Parameters?.[DIGEST] !== wanted.Parameters?.[DIGEST];
}

const revisionOf = ({ Parameters }: Table | TableInput) => Number(Parameters?.[REVISION] ?? 0);
