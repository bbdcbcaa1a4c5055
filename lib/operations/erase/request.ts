import { distinct } from '../../event/collections.js';
import { SetupError, unlessBad } from '../../event/errors.js';
import { parseJson } from '../../event/json.js';
import { isList, isStruct, type Struct, type Value } from '../../event/value.js';
import {
  type Format,
  mayBeOneTable,
  qualifiedName,
  type SourceTable,
  WAEvent,
} from '../../event/wa-event.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import { type Erasure, erasedDigest } from '../../mapping/erasures.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { tokeniser } from '../../mapping/mask/rules.js';
import { fold } from '../../mapping/names.js';
import { mappingsFor, type Route, type SinkName, sinksOf } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import { routeEvents } from '../../pipeline/routing.js';

/** Rows of this format hold a key and say nothing of any other column. */
const KEYS: Format = { name: 'keys', absent: 'unchanged', conventions: {} };

/** One key that is to be erased or, with an empty `key`, every row's value of a column. */
export class Subject {
  /** Changes made before this are erased, in epoch seconds. */
  until = 0;

  constructor(readonly key: Struct) {}

  get names(): string[] {
    return Object.keys(this.key);
  }

  /** A stored change is from before the erasure, even if its source's clock runs ahead of ours. */
  seenAt(seconds: number): void {
    this.until = Math.max(this.until, seconds + 1);
  }

  eventIn(table: SourceTable, op: WAEvent['op'] = 'delete'): WAEvent {
    return new WAEvent({ table, op, image: this.key, offset: '' });
  }
}

/** Reads one key, a list of them, or one a line. `place` is for messages, which show no value. */
export function parseKeys(text: string, place: string): Struct[] {
  const whole = unlessBad(() => parseJson(text));
  const lines = () => text.split('\n').filter((line) => line.trim());
  const keys =
    whole === undefined
      ? lines().map((line) => unlessBad(() => parseJson(line)))
      : isList(whole)
        ? whole
        : [whole];
  const isPlain = (value: Value) => value !== null && !isStruct(value) && !isList(value);
  return keys.map((key, at) => {
    if (isStruct(key) && Object.keys(key).length > 0 && Object.values(key).every(isPlain)) return key;
    throw new SetupError(
      `${place}${keys.length > 1 ? `, key ${at + 1},` : ''} is not a JSON object of columns and their plain values`,
      'write it as {"id": 7} or {"PK": "USER#7", "SK": "PROFILE"}',
    );
  });
}

function tableNamed(qualified: string): SourceTable {
  const dot = qualified.lastIndexOf('.');
  return {
    format: KEYS,
    schema: dot < 0 ? undefined : qualified.slice(0, dot),
    name: qualified.slice(dot + 1),
  };
}

/** What is to be erased, and the mappings that have written it. */
export class Request {
  readonly subjects: readonly Subject[];
  readonly #mappings: readonly Mapping[];
  /** The table, as the user has named it or else as its mappings do. */
  readonly #table: SourceTable;
  /** The names that feeds and backfills may have given the table, which digests of its keys depend on. */
  readonly #spellings = new Set<string>();

  constructor(
    readonly table: string,
    readonly what: { readonly keys: readonly Struct[] } | { readonly column: string },
    mappings: readonly Mapping[],
  ) {
    this.subjects = ('keys' in what ? what.keys : [{}]).map((key) => new Subject(key));
    // DynamoDB's names differ by case, so such a namesake of a table that is named exactly is another table.
    const isNamesake = ({ source }: Mapping) =>
      source !== table && source.toLowerCase() === table.toLowerCase();
    const isExact = mappings.some(({ source }) => source === table);
    this.#mappings = mappings
      .filter((each) => !(isExact && isNamesake(each)))
      .map((each) => ({ ...each, paused: false }));
    const fuller = distinct(
      mappings
        .map(({ source }) => source)
        .filter((source) => source.toLowerCase().endsWith(`.${table.toLowerCase()}`) && !/[*?]/.test(source)),
    );
    const isTaken = this.#takers(tableNamed(table)).length > 0;
    if (fuller.length > (isTaken ? 0 : 1))
      throw new SetupError(
        `"${table}" could be more than one table, such as "${fuller[0]}"`,
        'give its schema too',
      );
    this.#table = tableNamed(fuller[0] ?? table);
    if (!this.mappings.length)
      throw new SetupError(
        `no mapping takes the source table "${table}"`,
        'name it as its feed does, with its schema if it has one',
      );
    for (const name of [qualifiedName(this.#table), ...this.mappings.map(({ source }) => source)])
      this.alsoSpelt(name);
    this.#checkNames();
  }

  get column(): string | undefined {
    if (!('column' in this.what)) return undefined;
    // A mask may name an exploded element, which records know only by its list.
    const { column } = this.what;
    return (
      this.mappings
        .map(columnRulesOf)
        .find(({ isElement }) => isElement(column))
        ?.sourcePathsOf(column)[0] ?? column
    );
  }

  get mappings(): Mapping[] {
    return this.#takers(this.#table);
  }

  get spellings(): SourceTable[] {
    return [...this.#spellings].map(tableNamed);
  }

  isTable(name: string): boolean {
    return mayBeOneTable(name, qualifiedName(this.#table));
  }

  alsoSpelt(name: string): void {
    if (this.isTable(name)) this.#spellings.add(name).add(name.toLowerCase()).add(name.toUpperCase());
  }

  /** For keys that all have the same columns. */
  routesTo(sink: SinkName, [first]: readonly Subject[] = this.subjects): Route[] {
    const table = { ...this.#table, key: first?.names };
    return routeEvents(first ? [first.eventIn(table, 'snapshot')] : [], this.#mappings, sink);
  }

  /** What a sink keeps of the request. Its mappings decide whether a key's digest needs their secret. */
  async erasuresFor(sink: SinkName): Promise<Erasure[]> {
    const erasures: Erasure[] = [];
    const takers = mappingsFor(this.#table, this.#mappings, sink);
    // A sink that the table is not written to yet must know of the erasure when it is.
    for (const mapping of takers.length ? takers : this.mappings) {
      const hashKey = await loadHashKey(mapping);
      const isMasked = ({ names }: Subject) => names.some(maskerOf(mapping).hides);
      for (const subject of this.subjects)
        erasures.push(...this.erasuresOf(subject, hashKey && isMasked(subject) ? hashKey : undefined));
    }
    return distinct(erasures);
  }

  erasuresOf({ key, names, until }: Subject, hashKey?: Uint8Array): Erasure[] {
    const name = qualifiedName(this.#table);
    // A DynamoDB table is matched by its exact name, which is its mapping's.
    const respelt = this.mappings
      .map(({ source }) => source)
      .filter((source) => source.toLowerCase() === name.toLowerCase());
    const columns = this.column === undefined ? names : [this.column];
    // A feed that names no columns numbers them.
    const numbered = this.mappings
      .map(({ sourceColumns = [] }) => columns.map((column) => sourceColumns.map(fold).indexOf(fold(column))))
      .flatMap((places) => (places.includes(-1) ? [] : [places.map(String)]));
    const digest = names.length ? erasedDigest(Object.values(key), hashKey && tokeniser(hashKey)) : undefined;
    return distinct(
      [name, ...respelt].flatMap((table) =>
        [columns, ...numbered].map((each) => ({ table, until, columns: each, digest })),
      ),
    );
  }

  #takers(table: SourceTable): Mapping[] {
    return sinksOf(this.#mappings).flatMap((sink) => mappingsFor(table, this.#mappings, sink));
  }

  /** Rows could be found by a template's field, but records have no such column, so a replay would restore them. */
  #checkNames(): void {
    for (const name of new Set(this.subjects.flatMap(({ names }) => names))) {
      const origin = this.mappings
        .flatMap((mapping) => (mapping.keyTemplates ? columnRulesOf(mapping).originsOf(name) : []))
        .find((each) => fold(each) !== fold(name));
      if (origin)
        throw new SetupError(
          `"${name}" is not a column of the source, but a part of "${origin}"`,
          "give the source's own key",
        );
    }
  }
}
