import { groupBy } from '../../event/collections.js';
import { Temporal } from '../../event/temporal.js';
import { field } from '../../event/value.js';
import type { SourceTable, WAEvent } from '../../event/wa-event.js';
import { parseKeyTemplate } from '../../mapping/key-template.js';
import { fold } from '../../mapping/names.js';

/** One kind of item in a single-table design. */
export interface Entity {
  readonly name: string;
  readonly keyTemplates: Record<string, string>;
  /** Keeps out the other entities' items, where the templates alone would take them. */
  readonly where?: string;
  readonly events: readonly WAEvent[];
}

/** A key's segments: a label such as ORDER, or undefined where a value stands. */
type KeyPattern = readonly (string | undefined)[];

const MAX_ENTITIES = 50;
const CAPITALS = /^[A-Z][A-Z_]*$/;
const WORD = /^[a-z][a-z_]*$/i;
const FIXED_KEY = /^(?:profile|meta|metadata|details?|info|root)$/i;

/** Finds the kinds of item by their keys' labels. None when the table seems to hold one kind. */
export function findEntities(table: SourceTable, events: readonly WAEvent[]): Entity[] {
  const keys = (table.key ?? []).filter((key) =>
    events.every(({ image }) => typeof field(image, key) === 'string'),
  );
  if (table.format.name !== 'dynamodb' || !keys.length) return [];
  const separator = ['#', '|'].find((mark) =>
    events.some((event) => keys.some((key) => textOf(event, key).includes(mark))),
  );
  if (!separator) return [];
  const segmentsOf = (event: WAEvent, key: string) => textOf(event, key).split(separator);
  const readers = keys.map((key) => patternReader(events.map((event) => segmentsOf(event, key))));
  const patternsOf = (event: WAEvent) =>
    keys.map((key, index) => readers[index]?.(segmentsOf(event, key)) ?? []);
  const groups = [...groupBy(events, (event) => JSON.stringify(patternsOf(event))).values()];
  const attributes = groups.map((own) => [...new Set(own.flatMap(({ image }) => Object.keys(image)))].sort());
  if (groups.length > MAX_ENTITIES || new Set(attributes.map(String)).size < 2) return [];

  const entities = groups.map((own, index) => {
    const patterns = patternsOf(own[0] as WAEvent);
    const nameField = fieldNamer(attributes[index] ?? []);
    const templates = keys.map((key, part) => {
      let label = key;
      const parts = (patterns[part] ?? []).map((segment, at) => {
        label = segment || label;
        if (segment !== undefined) return segment;
        const values = own.map((event) => segmentsOf(event, key)[at] ?? '');
        return `{${nameField(label, values)}}`;
      });
      return [key, parts.join(separator)] as const;
    });
    const labels = new Set(patterns.flat().flatMap((label) => (label ? label.toLowerCase() : [])));
    const name = [...labels].join('_') || 'item';
    return { name, keyTemplates: Object.fromEntries(templates), events: own };
  });
  return entities.map((entity) => ({ ...entity, where: filterFor(entity, entities) }));
}

const textOf = ({ image }: WAEvent, key: string) => field(image, key) as string;

/** A word is a label if it is in capitals or leads several different keys, and does not follow a label as its value. */
function patternReader(keys: readonly string[][]): (segments: readonly string[]) => KeyPattern {
  const leading = new Map<string, Set<string>>();
  for (const segments of keys) {
    for (const [at, word] of segments.slice(0, -1).entries()) {
      if (WORD.test(word))
        leading.set(word, (leading.get(word) ?? new Set()).add(segments[at + 1] as string));
    }
  }
  return (segments) => {
    let followsLabel = false;
    return segments.map((segment, at) => {
      if (segment === '' && at === 0) return segment;
      const isLast = at === segments.length - 1;
      const isLabel = isLast
        ? FIXED_KEY.test(segment) || (at === 0 && CAPITALS.test(segment))
        : CAPITALS.test(segment) || (leading.get(segment)?.size ?? 0) > 1;
      followsLabel = isLabel && !followsLabel;
      return followsLabel ? segment : undefined;
    });
  };
}

/** Names fields after their labels, clear of the attributes. Two that always agree get one name. */
function fieldNamer(attributes: readonly string[]) {
  const taken = new Set(attributes.map(fold));
  const named = new Map<string, string>();
  return (label: string, values: readonly string[]): string => {
    const isTime = values.every((value) => /^\d{4}-/.test(value) && Temporal.parse(value));
    const stem = label.toLowerCase().replace(/\W/g, '_');
    const identity = JSON.stringify([stem, values]);
    let name = named.get(identity);
    for (let tries = 0; name === undefined; tries++) {
      const candidate = `${stem}_${tries ? `key${tries > 1 ? tries : ''}` : isTime ? 'date' : 'id'}`;
      if (!taken.has(fold(candidate))) name = candidate;
    }
    taken.add(fold(name));
    named.set(identity, name);
    return name;
  };
}

function filterFor(entity: Entity, entities: readonly Entity[]): string | undefined {
  const takes = (taker: Entity, { events: [example] }: Entity) =>
    Object.entries(taker.keyTemplates).every(([key, template]) =>
      parseKeyTemplate(template).split(textOf(example as WAEvent, key)),
    );
  const tests = entities
    .filter((other) => other !== entity && takes(entity, other))
    .map(({ keyTemplates }) =>
      Object.entries(keyTemplates).map(
        ([key, template]) => `\`${key}\` LIKE '${template.replace(/\{\w+\}/g, '%')}'`,
      ),
    );
  return tests.map((parts) => `NOT (${parts.join(' AND ')})`).join(' AND ') || undefined;
}
