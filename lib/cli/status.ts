import { LOCAL } from '../operations/locations.js';
import { TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import { count, formatTable, report } from './support/output.js';

export function statusCommand(): TailraceCommand {
  return new TailraceCommand('status')
    .description("Shows each table's last change, its lag, and how many of its records are in quarantine.")
    .takes('db', 'quarantine', 'mappings', 'stack', 'json')
    .addHelpText('after', '\nWith no location, it shows what tailrace run has written under .tailrace/.')
    .examples('status --stack Tailrace', 'status --db postgres://localhost/shop')
    .action(status);
}

async function status(options: LocationOptions, command: TailraceCommand): Promise<void> {
  const given = await locationsOf(options);
  const locations = given.quarantine === undefined ? { db: LOCAL.db, ...given } : given;
  const { quarantine = LOCAL.quarantine } = locations;
  const mappings = locations.mappings ? await mappingsOf(command, locations) : [];
  const tables = await (await import('../operations/status/status.js')).tableStatuses(locations, mappings);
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
