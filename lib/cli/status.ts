import { Command } from 'commander';
import { LOCAL, type LocationOptions, locationsOf } from './support/locations.js';
import { dbOption, jsonOption, mappingsOption, quarantineOption, stackOption } from './support/options.js';
import { count, formatTable, report } from './support/output.js';

export function statusCommand(): Command {
  return new Command('status')
    .description("Shows each table's last change, its lag, and how many of its records are in quarantine.")
    .addOption(dbOption())
    .addOption(quarantineOption())
    .addOption(mappingsOption())
    .addOption(stackOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      `\nExamples:\n  tailrace status --stack Tailrace\n  tailrace status --db ${LOCAL.db}`,
    )
    .action(status);
}

async function status(options: LocationOptions, command: Command): Promise<void> {
  const locations = await locationsOf(options);
  const { db, quarantine = LOCAL.quarantine } = locations;
  if (db === undefined && locations.quarantine === undefined) {
    command.error(`error: give --db, or --stack; a local run keeps its database in ${LOCAL.db}`, {
      exitCode: 2,
    });
  }
  const [{ tableStatuses }, { reading }, { lastWrites }, { listEntries }, { openHeld }] = await Promise.all([
    import('../operations/status/status.js'),
    import('../operations/reading.js'),
    import('../sinks/sql/inspect/lookups.js'),
    import('../operations/quarantine/list.js'),
    import('./support/open-held.js'),
  ]);
  const mappings = locations.mappings
    ? await (await import('../mapping/load.js')).loadMappings(locations.mappings)
    : [];
  const writes = db === undefined ? [] : await reading(db, lastWrites);
  const tables = await tableStatuses(writes, listEntries(openHeld(locations), {}), mappings);
  const rows = tables.map(({ sink, table, lastChange, lastWrite, lagSeconds, quarantined, waiting }) => [
    sink,
    table,
    lastChange ?? '-',
    lastWrite ?? '-',
    lagSeconds === null ? '-' : duration(lagSeconds),
    count(quarantined),
    count(waiting),
  ]);
  const text = rows.length
    ? formatTable(['sink', 'table', 'last change', 'written', 'lag', 'quarantined', 'waiting'], rows)
    : 'Nothing has been written yet.';
  report(options, { tables, quarantine }, `${text}\n\nQuarantine: ${quarantine}`);
}

const UNITS = { d: 86_400, h: 3600, min: 60 };

function duration(seconds: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => seconds >= 2 * size) ?? ['s', 1];
  return `${count(Math.round(seconds / size))} ${unit}`;
}
