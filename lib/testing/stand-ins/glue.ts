import type {
  CreateTableRequest,
  DeleteTableRequest,
  GetDatabaseRequest,
  GetTableRequest,
  GetTablesRequest,
  TableInput,
  UpdateTableRequest,
} from '@aws-sdk/client-glue';
import * as z from 'zod';
import { AwsError, invalid, jsonService } from './service.js';

/** A table or view, as `GetTable` gives it. Only the fields that tests commonly read are named. */
export interface LocalGlueTable {
  readonly Name: string;
  readonly DatabaseName: string;
  readonly VersionId: string;
  readonly TableType?: string;
  readonly Parameters?: Readonly<Record<string, string>>;
  readonly ViewOriginalText?: string;
  readonly StorageDescriptor?: { readonly Columns?: readonly { Name?: string; Type?: string }[] };
}

// The limits of Glue's API reference.
const line = (most: number) =>
  z
    .string()
    .max(most)
    .regex(/^(?:\t|\P{Cc})*$/u);
const name = line(255).min(1);
const columns = z.array(z.object({ Name: name, Type: line(131_072).optional() })).optional();
const viewText = z.string().max(409_600).optional();
const tableInput = z.object({
  Name: name,
  Owner: name.optional(),
  PartitionKeys: columns,
  Parameters: z.record(name, z.string().max(512_000)).optional(),
  ViewOriginalText: viewText,
  ViewExpandedText: viewText,
  StorageDescriptor: z
    .object({
      Columns: columns,
      Location: z.string().max(2056).optional(),
      InputFormat: line(128).optional(),
      OutputFormat: line(128).optional(),
      SerdeInfo: z.object({ SerializationLibrary: name.optional() }).optional(),
    })
    .optional(),
});

/** One database of the Glue Data Catalog, in memory: what Tailrace writes, and what Trino asks to read it. */
export class DataCatalog {
  readonly #tables = new Map<string, LocalGlueTable>();

  constructor(readonly database: string) {}

  readonly service = jsonService({
    GetDatabases: () => ({ DatabaseList: [{ Name: this.database }] }),
    GetDatabase: ({ Name }: GetDatabaseRequest) => {
      this.#checkDatabase(Name);
      return { Database: { Name } };
    },
    GetTables: ({ DatabaseName }: GetTablesRequest) => {
      this.#checkDatabase(DatabaseName);
      return { TableList: this.tables() };
    },
    GetTable: ({ DatabaseName, Name }: GetTableRequest) => ({ Table: this.#get(DatabaseName, Name) }),
    CreateTable: ({ DatabaseName, TableInput }: CreateTableRequest) => {
      const input = checked(TableInput);
      this.#checkDatabase(DatabaseName);
      if (this.#tables.has(input.Name)) throw new AwsError('AlreadyExistsException', 'Table already exists.');
      return this.#put(input, 0);
    },
    UpdateTable: ({ DatabaseName, TableInput, VersionId }: UpdateTableRequest) => {
      const input = checked(TableInput);
      const held = this.#get(DatabaseName, input.Name).VersionId;
      if (VersionId !== undefined && VersionId !== held) {
        const message = 'Update table failed due to concurrent modifications.';
        throw new AwsError('ConcurrentModificationException', message);
      }
      return this.#put(input, Number(held) + 1);
    },
    DeleteTable: ({ DatabaseName, Name }: DeleteTableRequest) => {
      this.#tables.delete(this.#get(DatabaseName, Name).Name);
      return {};
    },
    // The lake's partitions are projected, so none is ever stored.
    GetPartitions: () => ({ Partitions: [] }),
    GetColumnStatisticsForTable: () => ({ ColumnStatisticsList: [] }),
    GetColumnStatisticsForPartition: () => ({ ColumnStatisticsList: [] }),
  });

  /** In name order. */
  tables(): LocalGlueTable[] {
    return [...this.#tables.values()].sort((a, b) => (a.Name < b.Name ? -1 : 1));
  }

  #checkDatabase(name = ''): void {
    if (name.toLowerCase() !== this.database) throw notFound(`Database ${name}`);
  }

  #get(database: string | undefined, name = ''): LocalGlueTable {
    this.#checkDatabase(database);
    const table = this.#tables.get(name.toLowerCase());
    if (!table) throw notFound(`Table ${name}`);
    return table;
  }

  #put(input: TableInput & { Name: string }, version: number) {
    this.#tables.set(input.Name, { ...input, DatabaseName: this.database, VersionId: String(version) });
    return {};
  }
}

/** Glue folds a table's name to lower case. */
function checked(input: TableInput | undefined) {
  const { data, error } = tableInput.safeParse(input);
  if (!data) throw invalid(z.prettifyError(error));
  return { ...input, Name: data.Name.toLowerCase() };
}

const notFound = (what: string) => new AwsError('EntityNotFoundException', `${what} not found.`);
