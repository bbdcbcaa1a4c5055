import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { PGlite } from '@electric-sql/pglite';
import { turnTaker } from '../../../event/promises.js';
import type { Value } from '../../../event/value.js';
import type { Connection } from '../database.js';
import { databaseOver, postgresCodes, postgresParser, postgresText } from './driver.js';

/** The embedded PostgreSQL: kept in a folder, or in memory if none is given. */
export async function pgliteDatabase(folder?: string): Promise<Connection> {
  const { pglite, takeTurn } = await openPglite(folder);
  return databaseOver<() => void>({
    engine: 'postgres',
    isDirect: true,
    async query(statement, transaction) {
      const release = transaction ? undefined : await takeTurn();
      const result = pglite.query<unknown[]>(postgresText(statement), [...statement.values], {
        rowMode: 'array',
      });
      return (await result.finally(release)).rows;
    },
    async ask(text) {
      const parsers = Object.fromEntries(Object.keys(pglite.parsers).map((type) => [type, String]));
      const { fields, rows } = await pglite.query<(string | null)[]>(text, [], { rowMode: 'array', parsers });
      const valuesOf = (row: (string | null)[]): Value[] =>
        fields.map(({ dataTypeID }, at) => (row[at] == null ? null : postgresParser(dataTypeID)(row[at])));
      return { columns: fields.map(({ name }) => name), rows: rows.map(valuesOf) };
    },
    async begin() {
      const release = await takeTurn();
      await pglite.exec('BEGIN');
      return release;
    },
    end: (release, how) => pglite.exec(how).finally(release),
    close: () => pglite.close(),
    codesOf: postgresCodes,
  });
}

/** There is one connection, so callers take turns: `takeTurn` waits for it, and gives the way to pass it on. */
export async function openPglite(folder?: string) {
  if (folder) await mkdir(folder, { recursive: true });
  const exists = folder && existsSync(join(folder, 'PG_VERSION'));
  const pglite = await PGlite.create(folder, exists ? {} : { loadDataDir: await emptyDataDirectory() });
  return { pglite, takeTurn: turnTaker() };
}

/** `initdb` takes seconds, so its result is kept in `node_modules/.cache`, where that can be written. */
async function emptyDataDirectory(): Promise<Blob> {
  const require = createRequire(import.meta.url);
  const home = join(require.resolve('@electric-sql/pglite'), '../..');
  const { version } = require(join(home, 'package.json'));
  const path = join(home, `../../.cache/tailrace/pglite-${version}.tar.gz`);
  const cached = await readFile(path).catch(() => undefined);
  if (cached) return new Blob([gunzipSync(cached)]);

  // Every start copies the log's first segment and clears the buffers, so both are smaller than usual.
  const pglite = await PGlite.create({ initDbStartParams: ['--wal-segsize=1', '--set=shared_buffers=32MB'] });
  const dump = await pglite.dumpDataDir('none').finally(() => pglite.close());
  // Renamed into place, so that another process never loads half a file.
  const draft = `${path}.${randomUUID()}`;
  await mkdir(dirname(path), { recursive: true })
    .then(async () => writeFile(draft, gzipSync(await dump.arrayBuffer())))
    .then(() => rename(draft, path))
    .catch(() => {});
  return dump;
}
