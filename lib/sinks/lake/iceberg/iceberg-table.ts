import { Outage } from '../../../event/errors.js';
import type { Store } from '../../../files/store.js';
import { MAX_RACES } from '../notes.js';
import { type LakeTable, readLakeTable } from '../table.js';
import { folderHead, type Head } from './catalog.js';
import { Draft } from './draft.js';
import type { GlueTables } from './glue.js';
import { Shape } from './shape.js';
import { readVersion } from './version.js';

/** One prefix's Iceberg table, in Glue if the prefix says so and otherwise in its folder. */
export class IcebergTable {
  #glue: GlueTables | undefined;

  constructor(
    readonly store: Store,
    public table: LakeTable,
  ) {}

  readonly readHead = async (): Promise<Head> => {
    const { store, table } = this;
    const database = table.iceberg?.database;
    if (!database) return folderHead(store, table.prefix);
    if (this.#glue?.DatabaseName !== database)
      this.#glue = new (await import('./glue.js')).GlueTables(store, database);
    return this.#glue.head(table, () => this.table);
  };

  /**
   * Gives `work` a draft over the newest version, and again whenever it gives undefined, as it does when
   * it has lost a race. What `prepare` lists is sure to have no column that the draft lacks.
   */
  async attempt<T, P = undefined>(
    work: (draft: Draft, prepared: P) => Promise<T | undefined>,
    { rebuild = false, prepare }: { rebuild?: boolean; prepare?: () => Promise<P> } = {},
  ): Promise<T> {
    const { store, readHead } = this;
    const { prefix } = this.table;
    for (let race = 0; race < MAX_RACES; race++) {
      const database = this.table.iceberg?.database;
      const [head, prepared] = await Promise.all([readHead(), prepare?.()]);
      try {
        const [version, { table }] = await Promise.all([
          readVersion(store, prefix, head, rebuild),
          readLakeTable(store, prefix),
        ]);
        this.table = table;
        if (table.iceberg?.database !== database) continue;
        const result = await work(new Draft(store, new Shape(table), version, readHead), prepared as P);
        if (result !== undefined) return result;
      } catch (error) {
        // Another writer may have removed files that this one was reading.
        if ((await readHead()).key === head.key) throw error;
      }
    }
    throw new Outage(`other writers keep changing the Iceberg table of "${prefix}"`, 'merge again');
  }
}
