import { SetupError } from '../event/errors.js';
import { openStore } from '../files/file.js';
import { loadMappings } from '../mapping/load.js';
import { listTables } from '../sinks/lake/table.js';

/** The lake, and those of its tables that the mappings have written. Finding none is an error. */
export async function openLakeTables(options: { lake: string; mappings?: string }) {
  const store = openStore(options.lake);
  const tables = await listTables(store, options.mappings ? await loadMappings(options.mappings) : undefined);
  if (tables.length === 0) {
    const whose = options.mappings ? ' from these mappings' : '';
    throw new SetupError(
      `${store.location} holds nothing${whose}`,
      'check --lake, or write some changes first',
    );
  }
  return { store, tables };
}
