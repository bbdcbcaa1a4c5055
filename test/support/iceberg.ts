import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import type { Store } from '../../lib/files/store.js';
import { duckdb } from './duckdb.js';

const recordsIn = (path: string): Promise<any[]> => (avro.createFileDecoder(path) as any).toArray();

export const tableFolder = (lake: string, prefix: string) => join(lake, '_tailrace/iceberg/tables', prefix);

/** The newest metadata of a table that only the merger has written, with no race lost in Glue. */
export function metadataOf(lake: string, prefix: string) {
  const folder = join(tableFolder(lake, prefix), 'metadata');
  const names = (existsSync(folder) ? readdirSync(folder) : []).filter((name) =>
    name.endsWith('.metadata.json'),
  );
  const versionOf = (name: string) => Number.parseInt(name.replace('v', ''), 10);
  const newest = names.sort((a, b) => versionOf(a) - versionOf(b)).at(-1);
  return newest && JSON.parse(readFileSync(join(folder, newest), 'utf8'));
}

/** Tags a snapshot as `kept`, in a table that has no catalog. */
export function tagSnapshot(lake: string, prefix: string, id: number): void {
  const folder = join(tableFolder(lake, prefix), 'metadata');
  const metadata = metadataOf(lake, prefix);
  metadata.refs.kept = { 'snapshot-id': id, type: 'tag' };
  const version = readFileSync(join(folder, 'version-hint.text'), 'utf8');
  writeFileSync(join(folder, `v${version}.metadata.json`), JSON.stringify(metadata));
}

/** The live entries of a table's current snapshot, each with the path that it has in the folder `lake`. */
export async function filesOf(lake: string, prefix: string) {
  const metadata = metadataOf(lake, prefix);
  const local = (uri: string) => uri.replace(metadata.location, tableFolder(lake, prefix));
  const snapshot = metadata?.snapshots.find(
    (each) => each['snapshot-id'] === metadata['current-snapshot-id'],
  );
  const manifests = snapshot ? await recordsIn(local(snapshot['manifest-list'])) : [];
  const entries = await Promise.all(manifests.map(({ manifest_path }) => recordsIn(local(manifest_path))));
  return entries
    .flat()
    .flatMap(({ status, data_file: file }) => (status === 2 ? [] : { ...file, path: local(file.file_path) }));
}

/** SQL that has DuckDB read a table as the specification says, with none of the merger's code. */
export async function icebergRows(lake: string, prefix: string): Promise<string> {
  const files = await filesOf(lake, prefix);
  const [data, deletes] = [0, 1].map((content) => files.filter((file) => file.content === content));
  const metadata = metadataOf(lake, prefix);
  const { fields = [{ name: 'none' }] } =
    metadata?.schemas.find((each) => each['schema-id'] === metadata['current-schema-id']) ?? {};
  const deleted = deletes.map(({ path }) => `FROM read_parquet('${path}')`).join(' UNION ALL ');
  const parts = data.map(
    ({
      path,
      file_path,
    }) => `SELECT * EXCLUDE file_row_number FROM read_parquet('${path}', file_row_number = true)
      ${deleted && `WHERE file_row_number NOT IN (SELECT pos FROM (${deleted}) WHERE file_path = '${file_path}')`}`,
  );
  const columns = `SELECT ${fields.map(({ name }) => `NULL AS "${name}"`)} WHERE false`;
  return `(${[columns, ...parts].join(' UNION ALL BY NAME ')})`;
}

export async function queryIceberg(lake: string, prefix: string, columns: string, order = 'ALL') {
  return duckdb(`SELECT ${columns} FROM ${await icebergRows(lake, prefix)} ORDER BY ${order}`);
}

/** The store as a process sees it that is killed at its `fatal`th write, just before or after that takes effect. */
export function dyingStore(store: Store, fatal: number, when: 'before' | 'after'): Store {
  let writes = 0;
  const dying =
    (write) =>
    async (...args) => {
      const turn = ++writes;
      const result = turn < fatal || (turn === fatal && when === 'after') ? await write(...args) : undefined;
      if (turn >= fatal) throw new Error('killed');
      return result;
    };
  const unlessDead = (read) => (key: string) => {
    if (writes >= fatal) throw new Error('killed');
    return read(key);
  };
  return {
    ...store,
    put: dying(store.put),
    putIf: dying(store.putIf),
    delete: dying(store.delete),
    get: unlessDead(store.get),
    list: unlessDead(store.list),
  };
}
