import { folderStore } from '../../../lib/files/folder-store.js';
import { DecodedBatch } from '../../../lib/pipeline/deliver.js';
import { Pipeline } from '../../../lib/pipeline/pipeline.js';
import { Quarantine } from '../../../lib/pipeline/quarantine.js';
import { lakeSink } from '../../../lib/sinks/lake/sink.js';
import { duckdb, scratchFolder } from '../../support/duckdb.js';
import { mappingsOf, testLake } from '../../support/lake.js';

/** A lake of the table `t`, in which each batch meets a cold handler with a quarantine. */
export function rawLake(settings = {}) {
  const base = { source: 't', keyColumns: ['id'], ...settings };
  const lake = testLake(base);
  const quarantine = new Quarantine(folderStore(scratchFolder()));
  let mappings = lake.mappings;
  const pipeline = () => new Pipeline(lakeSink(lake.store), quarantine);
  const unlessEmpty = async (query: () => Promise<any[]>) => ((await lake.files()).length ? query() : []);

  async function kept() {
    const entries: any[] = [];
    for await (const { key } of quarantine.store.list(''))
      entries.push(...((await quarantine.read(key))?.entries ?? []));
    return entries;
  }

  const send = (...records) => pipeline().process(new DecodedBatch(records), mappings);
  return {
    ...lake,
    send,
    async sendEach(...records) {
      for (const record of records) await send(record);
    },
    change(more: object) {
      mappings = mappingsOf({ ...base, ...more });
    },
    kept,
    retry: () => pipeline().retryWaiting(mappings),
    reasons: async () => (await kept()).flatMap(({ problems }) => problems.map(({ reason }) => reason)),
    async redrive() {
      const entries = await kept();
      for await (const { key } of quarantine.store.list('')) await quarantine.store.delete(key);
      await send(...entries.map(({ record }) => record));
    },
    current: (columns = '*') =>
      unlessEmpty(async () =>
        (await lake.query(`SELECT ${columns} FROM t_current ORDER BY ALL`)).map((row) =>
          Object.values(row).join(' '),
        ),
      ),
    /** Every row of every file, whatever the views make of it. */
    fileRows: () =>
      unlessEmpty(() =>
        duckdb(`FROM read_parquet('${lake.store.location}/t/*/*.parquet', union_by_name = true)`),
      ),
  };
}
