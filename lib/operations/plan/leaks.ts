import { isDeepStrictEqual } from 'node:util';
import { type Diagnosis, orError, SetupError, unlessBad, within } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import { isList, isStruct, type Value } from '../../event/value.js';
import { qualifiedName } from '../../event/wa-event.js';
import { rootOf } from '../../mapping/column-rules.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { fold } from '../../mapping/names.js';
import { opened } from '../../mapping/path.js';
import { Projection } from '../../mapping/projection.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import { selectorOf } from '../../mapping/select.js';
import { STAND_IN_KEY, type Written } from './preview.js';

/** Where a masked value came from. */
interface Secret {
  readonly route: Route;
  readonly path: string;
}

const EVENTS_A_ROUTE = 5000;
const WORDS = /[\p{L}\p{N}]+/gu;
/** Shorter values, and shorter numbers, turn up elsewhere by chance. */
const isTelling = (text: string) =>
  text.length >= (/^[\d.-]*$/.test(text) ? 6 : 4) && !/^(?:true|false)$/.test(text);

/** The columns in which the sample shows, readable, a value that some mask hides. No value is named. */
export function leaksIn(written: readonly Written[]): Diagnosis[] {
  const secrets = new Secrets();
  for (const { route } of written)
    for (const [text, path] of maskedValues(route)) secrets.add(text, { route, path });
  const leaks = new Map<string, Diagnosis>();
  for (const { route, projection = proposedFor(route) } of secrets.isEmpty ? [] : written) {
    for (const { column, source, text } of projection ? writtenValues(route, projection) : []) {
      const secret = secrets.within(text);
      if (!secret || isMeant(route, source, secret)) continue;
      const by = secret.route.mapping.name === route.mapping.name ? '' : ` in "${secret.route.mapping.name}"`;
      const leak = within(`mapping "${route.mapping.name}"`, {
        problem: `"${secret.path}" is masked${by}, but its value is also in "${source}", which is written readable${source === column ? '' : ` to "${column}"`}`,
        remedy: `mask or exclude "${source}" too, or say that this is meant with the mask none`,
      });
      leaks.set(leak.problem, leak);
    }
  }
  return [...leaks.values()];
}

/** It has the mask none, or is the masked column itself in a mapping of the same rows, which is told of anyway. */
function isMeant({ mapping, table }: Route, source: string, { route, path }: Secret): boolean {
  const isSource = (name: string) => fold(rootOf(name)) === fold(source);
  return (
    Object.entries(mapping.mask ?? {}).some(([name, { method }]) => method === 'none' && isSource(name)) ||
    (isSource(path) &&
      !maskerOf(mapping).hides(source) &&
      qualifiedName(table) === qualifiedName(route.table) &&
      isDeepStrictEqual(mapping.keyTemplates, route.mapping.keyTemplates))
  );
}

function proposedFor({ mapping, events }: Route): Projection | undefined {
  const options = { hashKey: STAND_IN_KEY, isLog: true, grows: true };
  const made = orError(SetupError, () => new Projection(mapping, proposeSchema(mapping, events), options));
  return made instanceof SetupError ? undefined : made;
}

/** Each text that the route's masks hide, with the mask's path. */
function* maskedValues({ mapping, events }: Route): Iterable<[text: string, path: string]> {
  const masker = maskerOf(mapping);
  for (const decoded of masker.rules.length ? events.slice(0, EVENTS_A_ROUTE) : []) {
    const event = unlessBad(() => selectorOf(mapping).select(decoded))?.event;
    const masked = event && unlessBad(() => masker.apply(event, () => ''));
    for (const [name, value] of event && masked ? Object.entries(event.image) : []) {
      // A key is masked for its field's sake, and the field is the secret.
      const rule = masker.hides(name) && masker.touching(name).find((each) => masker.stated.includes(each));
      if (!rule || rule.isExclusion) continue;
      const shown = new Set(textsIn(masked?.image[name]));
      for (const text of textsIn(value)) if (!shown.has(text)) yield [text, rule.path];
    }
  }
}

function* writtenValues({ events }: Route, projection: Projection) {
  for (const event of events.slice(0, EVENTS_A_ROUTE)) {
    const change = orError(SetupError, () => unlessBad(() => projection.apply(event)));
    if (!change || change instanceof SetupError || change.op === 'delete') continue;
    for (const row of change.children ?? [change.row]) {
      for (const [index, { column, reads, isRest }] of projection.slots) {
        const value = opened(row[index] ?? null);
        const parts =
          isRest && isStruct(value)
            ? Object.entries(value)
            : [[rootOf(reads[0] ?? column.name), value] as const];
        for (const [source, part] of parts)
          for (const text of textsIn(part)) yield { column: column.storedName ?? column.name, source, text };
      }
    }
  }
}

function textsIn(given: Value | undefined): string[] {
  const value = unlessBad(() => opened(given ?? null)) ?? null;
  if (value === null) return [];
  if (isList(value) || isStruct(value)) return Object.values(value).flatMap(textsIn);
  return [toText(value).toLowerCase()];
}

/** Finds any of many texts inside another, as whole words. */
class Secrets {
  readonly #byWords = new Map<string, Secret>();
  readonly #wordCounts = new Set<number>();

  get isEmpty(): boolean {
    return this.#byWords.size === 0;
  }

  add(text: string, secret: Secret): void {
    const words = text.match(WORDS)?.slice(0, 12);
    if (!words || !isTelling(text)) return;
    this.#byWords.set(words.join(' '), secret);
    this.#wordCounts.add(words.length);
  }

  within(text: string): Secret | undefined {
    const words = text.match(WORDS) ?? [];
    for (const count of this.#wordCounts) {
      for (let start = 0; start + count <= words.length; start++) {
        const secret = this.#byWords.get(words.slice(start, start + count).join(' '));
        if (secret) return secret;
      }
    }
    return undefined;
  }
}
