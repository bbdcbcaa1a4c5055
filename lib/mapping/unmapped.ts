import { groupBy, sum } from '../event/collections.js';
import { type Diagnosis, unlessBad } from '../event/errors.js';
import { toText } from '../event/json.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import { maskerOf } from './mask/masker.js';
import { findColumn } from './path.js';
import { rightfulMappings, SINK_NAMES } from './route.js';
import { selectorOf } from './select.js';
import type { Mapping } from './settings.js';

/** Items of one table, with keys of one shape, that fit the key templates of none of its mappings. */
export interface Unmapped {
  readonly table: string;
  /** Such as `PK=CUSTOMER#*, SK=ORDER#*#*`. It holds labels, and no value. */
  readonly shape: string;
  readonly items: number;
}

const MAX_SHAPES_SHOWN = 10;
const SEPARATOR = /([#|])/;

export function unmappedAmong(events: readonly WAEvent[], mappings: readonly Mapping[]): Unmapped[] {
  if (!mappings.some(({ keyTemplates }) => keyTemplates)) return [];
  const tables = groupBy(events, ({ table }) => qualifiedName(table));
  return [...tables].flatMap(([table, own]) => {
    const takers = takersOf((own[0] as WAEvent).table, mappings);
    if (!takers.length) return [];
    const selectors = takers.map(selectorOf);
    // A record that cannot be read is quarantined, which tells of it.
    const fits = (event: WAEvent) => selectors.some((each) => unlessBad(() => each.fits(event)) ?? true);
    const misfits = own.filter((event) => event.op !== 'truncate' && !fits(event));
    return Array.from(groupBy(misfits, shaper(takers)), ([shape, { length }]) => ({
      table,
      shape,
      items: length,
    }));
  });
}

function takersOf(table: SourceTable, mappings: readonly Mapping[]): Mapping[] {
  return [...new Set(SINK_NAMES.flatMap((sink) => rightfulMappings(table, mappings, sink)))];
}

/** A part of a key is a label if some template has it, or if it is in capitals and begins the key. */
function shaper(takers: readonly Mapping[]): (event: WAEvent) => string {
  const templates = takers.flatMap(({ keyTemplates = {} }) => Object.entries(keyTemplates));
  const columns = Array.from(
    groupBy(templates, ([name]) => name),
    ([name, own]) => ({
      name,
      labels: new Set(own.flatMap(([, template]) => template.split(SEPARATOR))),
      hasConstants: own.some(([, template]) => !template.includes('{')),
      isMasked: takers.some((mapping) => maskerOf(mapping).hides(name)),
    }),
  );
  return ({ image }) =>
    columns
      .map(({ name, labels, hasConstants, isMasked }) => {
        const key = unlessBad(() => findColumn(image, name, false)) ?? null;
        if (key === null) return `no ${name}`;
        const parts = toText(key).split(SEPARATOR, 21);
        const mayLead = !isMasked && (parts.length > 1 || hasConstants);
        const isShown = (part: string, at: number) =>
          at % 2 === 1 || labels.has(part) || (at === 0 && mayLead && /^[A-Z_]{1,24}$/.test(part));
        return `${name}=${parts.map((part, at) => (isShown(part, at) ? part : '*')).join('')}`;
      })
      .join(', ');
}

/** Adds up the counts of each shape, the commonest first. */
export function totalled(all: readonly Unmapped[]): Unmapped[] {
  return Array.from(groupBy(all, ({ table, shape }) => `${table} ${shape}`).values(), (same) => ({
    ...(same[0] as Unmapped),
    items: sum(same, ({ items }) => items),
  })).sort((a, b) => b.items - a.items);
}

/** One note for each table. */
export function unmappedNotes(all: readonly Unmapped[]): Diagnosis[] {
  return Array.from(
    groupBy(totalled(all), ({ table }) => table),
    ([table, own]) => {
      const total = sum(own, ({ items }) => items);
      const shapes = own.slice(0, MAX_SHAPES_SHOWN).map(({ shape, items }) => `${items} × (${shape})`);
      const more = own.length > shapes.length ? `, and ${own.length - shapes.length} more shapes` : '';
      return {
        problem: `${total} ${total === 1 ? 'item fits' : 'items fit'} no mapping of "${table}": ${shapes.join(', ')}${more}`,
        remedy: 'if they are wanted, mend or add keyTemplates, then backfill',
      };
    },
  );
}
