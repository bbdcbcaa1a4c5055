import { toText } from '../../../event/json.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import type { Type } from '../../../event/schema.js';
import { field, isNumeric, type Struct } from '../../../event/value.js';
import type { SourceTable, TableDefinition, WAEvent } from '../../../event/wa-event.js';
import type { Route } from '../../../mapping/route.js';

type Sourced = Pick<Route, 'table' | 'events'>;

/** The route with the key and types that its feed gave in another message, as if each record had named them. */
export function withDefinition<T extends Sourced>(route: T, definition: TableDefinition | undefined): T {
  const { events } = route;
  const types = definition?.types?.size ? holdingValues(definition.types, events) : undefined;
  return described(route, definedKey(definition, events), types);
}

/** The route with its key, if just one list of columns gives every record's key values. */
export function withKeyByValues(route: Route): Route {
  const [key, ...rivals] = (!route.table.key && keysFitting(route.events)) || [];
  return rivals.length ? route : described(route, key);
}

function described<T extends Sourced>(route: T, key?: readonly string[], types?: SourceTable['types']): T {
  if (!key && !types) return route;
  const tableOf = memoizeWeakly((own: SourceTable) => ({
    ...own,
    key: own.key ?? key,
    types: own.types ?? types,
  }));
  const events = route.events.map((event) => event.with({ table: tableOf(event.table) }));
  return { ...route, table: tableOf(route.table), events };
}

/** A task's rules may rename or remove a column, and leave the definition as it was. */
function definedKey(definition: TableDefinition | undefined, events: readonly WAEvent[]) {
  const key = definition?.table.key;
  return events.some(({ image }) => key?.every((name) => Object.hasOwn(image, name))) ? key : undefined;
}

/** A feed need not tell when a source column grows, and a column that is too narrow would round its values. */
function holdingValues(types: ReadonlyMap<string, Type>, events: readonly WAEvent[]): Map<string, Type> {
  const widened = new Map(types);
  for (const [name, type] of types) {
    if (type.kind !== 'decimal' || !type.precision) continue;
    let scale = type.scale ?? 0;
    let whole = type.precision - scale;
    for (const { image } of events) {
      const value = field(image, name);
      const text = typeof value === 'string' || (value && isNumeric(value)) ? String(value) : '';
      const [, before = '', after = ''] = /^-?0*(\d{0,35})(?:\.(\d{0,30}?)0*)?$/.exec(text) ?? [];
      [whole, scale] = [Math.max(whole, before.length), Math.max(scale, after.length)];
    }
    widened.set(name, { kind: 'decimal', precision: whole + scale, scale });
  }
  return widened;
}

/** A row of many equal values has more ways to spell its key than are worth trying. */
const MAX_STEPS = 200;

/** The lists of columns that give each record's `keyValues`. Undefined if no record's could be matched. */
export function keysFitting(events: readonly WAEvent[]): string[][] | undefined {
  let keys: string[][] | undefined;
  for (const { image, fields } of events) {
    const { keyValues } = fields;
    if (keyValues === undefined) continue;
    const own = spellings(keyValues, image, keys && new Set(keys.flat()));
    if (own.length) keys = keys?.filter((key) => own.some((each) => `${each}` === `${key}`)) ?? own;
  }
  return keys;
}

/** The ways to write `text` as the values of different columns, joined by dots. */
function spellings(text: string, image: Struct, among?: ReadonlySet<string>): string[][] {
  const values = Object.entries(image).flatMap(([name, value]) =>
    value === null || among?.has(name) === false ? [] : [[name, toText(value)] as const],
  );
  const found: string[][] = [];
  let steps = MAX_STEPS;
  function extend(key: string[], rest: string): void {
    for (const [name, value] of steps-- > 0 ? values : []) {
      if (key.includes(name)) continue;
      if (rest === value) found.push([...key, name]);
      else if (rest.startsWith(`${value}.`)) extend([...key, name], rest.slice(value.length + 1));
    }
  }
  extend([], text);
  return steps < 0 ? [] : found;
}
