import { randomUUID } from 'node:crypto';
import {
  CreateTableCommand,
  GetTableCommand,
  GlueClient,
  type Table,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import { SetupError } from '../../../event/errors.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import { unlessError } from '../../../event/promises.js';
import type { Store } from '../../../files/store.js';
import { hiveType } from '../athena.js';
import { explainedForGlue, RACES } from '../catalog.js';
import { locationOf, OWNER } from '../catalog-inputs.js';
import { tableNames } from '../layout.js';
import type { LakeTable } from '../table.js';
import { type Head, uriOf } from './catalog.js';
import { fileNameOf, folderOf } from './layout.js';
import { Shape } from './shape.js';

/** A lake's tables share its connections, from one run to the next. */
const clientFor = memoizeWeakly((_: Store) => new GlueClient({}));

/** Keeps each prefix's Iceberg table in a Glue database, and commits as Iceberg's own Glue catalog does. */
export class GlueTables {
  readonly #client: GlueClient;

  constructor(
    readonly store: Store,
    readonly DatabaseName: string,
  ) {
    this.#client = clientFor(store);
  }

  /** `latest` gives the prefix as it is by the time of a commit. */
  async head(table: LakeTable, latest: () => LakeTable): Promise<Head> {
    const { store, DatabaseName } = this;
    const folder = folderOf('tables', table.prefix);
    const { Name, existing } = await this.#locate(table, uriOf(store, folder));
    const current = existing?.Parameters?.metadata_location;
    const swap = async (text: string) => {
      const version = current ? (Number.parseInt(fileNameOf(current), 10) || 0) + 1 : 0;
      const key = `${folder}metadata/${String(version).padStart(5, '0')}-${randomUUID()}.metadata.json`;
      await store.put(key, text);
      const comments = new Map(
        existing?.StorageDescriptor?.Columns?.map((each) => [each.Name, each.Comment]),
      );
      const TableInput: TableInput = {
        Name,
        Description: existing?.Description,
        Owner: existing?.Owner,
        TableType: 'EXTERNAL_TABLE',
        Parameters: {
          ...existing?.Parameters,
          table_type: 'ICEBERG',
          metadata_location: uriOf(store, key),
          ...(current && { previous_metadata_location: current }),
        },
        StorageDescriptor: {
          Location: uriOf(store, folder).slice(0, -1),
          Columns: new Shape(latest()).data.columns.map(({ name, type }) => ({
            Name: name.toLowerCase(),
            Type: hiveType(type),
            Comment: comments.get(name.toLowerCase()),
          })),
        },
      };
      const request = { DatabaseName, TableInput };
      try {
        if (!existing) await this.#client.send(new CreateTableCommand(request));
        else
          await this.#client.send(
            new UpdateTableCommand({ ...request, VersionId: existing.VersionId, SkipArchive: true }),
          );
        return { key, result: 'won' as const };
      } catch (error) {
        if (RACES.includes((error as Error).name)) return { key, result: 'refused' as const };
        throw explainedForGlue(error as Error, DatabaseName);
      }
    };
    return { name: `${DatabaseName}.${Name}`, key: current?.slice(uriOf(store, '').length), swap };
  }

  /** The table that is already there, or else the name that goes with the prefix's views. */
  async #locate(table: LakeTable, location: string): Promise<{ Name: string; existing?: Table }> {
    const free: string[] = [];
    for (const name of tableNames(table.prefix)) {
      const existing = await this.#find(`${name}_iceberg`);
      if (existing?.Parameters?.metadata_location?.startsWith(location))
        return { Name: `${name}_iceberg`, existing };
      if (!existing) free.push(name);
    }
    const [first, second] = free;
    if (first === undefined)
      throw new SetupError(
        `both Glue names for the Iceberg table of "${table.prefix}" are taken`,
        'change parquet.prefix',
      );
    const view = await this.#find(first);
    const isOthers = view && view.Parameters?.[OWNER] !== locationOf(this.store.location, table);
    return { Name: `${(isOthers && second) || first}_iceberg` };
  }

  async #find(Name: string): Promise<Table | undefined> {
    const finding = this.#client.send(new GetTableCommand({ DatabaseName: this.DatabaseName, Name }));
    const found = await unlessError('EntityNotFoundException', finding).catch((error) => {
      throw explainedForGlue(error, this.DatabaseName);
    });
    return found?.Table;
  }
}
