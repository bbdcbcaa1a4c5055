import { Outage } from '../../event/errors.js';
import { mapAtOnce } from '../../event/promises.js';
import { readParquet } from '../../files/parquet/reader.js';
import { type GroupStatistics, readStatistics } from '../../files/parquet/statistics.js';
import { openRanges, type Store, type StoredObject } from '../../files/store.js';
import { Projection } from '../../mapping/projection.js';
import type { Route } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import { fieldsDigest, lakeErasures, RowEraser, type RowErasure } from '../../sinks/lake/erasures.js';
import { eraseFromIceberg } from '../../sinks/lake/iceberg/erasure.js';
import { REQUESTS_AT_ONCE, replaceFiles, wasOvertaken } from '../../sinks/lake/merge-files.js';
import { MAX_RACES } from '../../sinks/lake/notes.js';
import { BACKFILLED, NAMED } from '../../sinks/lake/owners.js';
import { prefixOf } from '../../sinks/lake/sink.js';
import { hasFormat1, type LakeTable, listTables } from '../../sinks/lake/table.js';
import { dataFilesOf } from '../../sinks/lake/written-rows.js';
import type { Findings, Place } from './place.js';
import type { Request, Subject } from './request.js';
import { holdersOf, type Trace, traceOf } from './trace.js';

/** One erasure in one prefix, with the values that only this process knows. */
interface Sought {
  readonly subject: Subject;
  readonly erasure: Omit<RowErasure, 'until'>;
  readonly trace?: Trace;
}

interface Prefix {
  readonly table: LakeTable;
  readonly sought: Sought[];
}

const placeOf = ({ prefix }: LakeTable) => `lake prefix "${prefix}"`;
const versionOf = ({ key, size, modified }: StoredObject) => `${key} ${size} ${modified.getTime()}`;

/** Rewrites the files that hold erased rows. It takes no lock, just as compaction takes none. */
export class LakePlace implements Place {
  readonly name = 'the lake';
  readonly #erasures;
  /** The files that have been seen to hold nothing. */
  readonly #clean = new Set<string>();
  #prefixes: Prefix[] = [];

  constructor(
    readonly store: Store,
    readonly request: Request,
  ) {
    this.#erasures = lakeErasures(store);
  }

  async survey(findings: Findings): Promise<void> {
    this.#prefixes = await this.#plan(findings);
    for (const prefix of this.#prefixes) await this.#sweep(prefix, findings, false);
  }

  async record(): Promise<void> {
    await this.#erasures.add([
      ...(await this.request.erasuresFor('parquet')),
      ...this.#prefixes.flatMap(recorded),
    ]);
  }

  async remove(findings: Findings): Promise<void> {
    // A writer may have begun a prefix, or added a column, before it heard of the erasures.
    const planned = JSON.stringify(this.#prefixes.map(recorded));
    this.#prefixes = await this.#plan(findings);
    if (JSON.stringify(this.#prefixes.map(recorded)) !== planned) {
      this.#clean.clear();
      await this.record();
    }
    for (const prefix of this.#prefixes) await this.#sweep(prefix, findings, true);
    for (const { table } of this.#prefixes)
      await findings.noting(`the Iceberg table of "${table.prefix}"`, () =>
        eraseFromIceberg(this.store, table),
      );
  }

  async #plan(findings: Findings): Promise<Prefix[]> {
    const { request } = this;
    const routes = request.routesTo('parquet');
    const prefixes: Prefix[] = [];
    for (const table of await listTables(this.store)) {
      const sources = table.sources.filter((source) => request.isTable(source));
      const writers = routes.filter(
        (route) => table.mappings.includes(route.mapping.name) || prefixOf(route) === table.prefix,
      );
      if (!sources.length) continue;
      if (!writers.length) {
        findings.fail(placeOf(table), {
          problem: 'it holds rows of a table of this name, and none of its mappings writes it',
          remedy: 'erase again with the mapping that did, or delete the prefix',
        });
        continue;
      }
      const sought: Sought[] = [];
      for (const source of sources) {
        request.alsoSpelt(source);
        for (const route of writers)
          await findings.noting(
            placeOf(table),
            async () => void sought.push(...(await this.#soughtIn(table, source, route, findings))),
          );
      }
      if (sought.length || request.column === undefined) prefixes.push({ table, sought });
    }
    if (!prefixes.length) findings.notes.add(`${this.store.location} holds nothing to look through.`);
    return prefixes;
  }

  async #soughtIn(table: LakeTable, source: string, route: Route, findings: Findings): Promise<Sought[]> {
    const { column, subjects } = this.request;
    const { mapping } = route;
    const { prefix, columns, key, elementKey = [] } = table;
    const schema = { columns, key: key && [...key, ...elementKey] };
    const projection = new Projection(mapping, schema, {
      hashKey: await loadHashKey(mapping),
      grows: true,
      source,
    });
    const fieldOf = (index: number) => columns[index]?.field as string;
    const spellings = [{ format: route.table.format, name: source }];

    return subjects.flatMap((subject): Sought[] => {
      if (column !== undefined) {
        return holdersOf(column, { mapping, schema, projection }).flatMap(({ index, path, obstacle }) => {
          if (obstacle) findings.fail(placeOf(table), obstacle);
          return obstacle ? [] : { subject, erasure: { prefix, source, fields: [fieldOf(index)], path } };
        });
      }
      const trace = traceOf(subject, { mapping, schema, projection, spellings });
      if (!trace) return [];
      const { cells, sourceKeys, loss, needsOwner } = trace;
      if (!cells.size && (hasFormat1(table) || !table.features.includes('owners')))
        findings.cannotTell(placeOf(table), subject.names);
      const [fields, values] = [[...cells.keys()].map(fieldOf), [...cells.values()]];
      const digest = cells.size ? fieldsDigest(table, fields)(values) : undefined;
      const owners = sourceKeys.map((each) => each.digest);
      return [{ subject, trace, erasure: { prefix, source, fields, digest, owners, loss, needsOwner } }];
    });
  }

  /** Looks until a whole pass meets no file that a compactor has just taken, and leaves nothing to remove. */
  async #sweep(prefix: Prefix, findings: Findings, removes: boolean): Promise<void> {
    const { store } = this;
    const { table } = prefix;
    await findings.noting(placeOf(table), async () => {
      for (let pass = 0; pass < MAX_RACES; pass++) {
        const files = (await dataFilesOf(store, table.prefix)).filter(
          (file) => !this.#clean.has(versionOf(file)),
        );
        let isSettled = true;
        const counts = await mapAtOnce(files, REQUESTS_AT_ONCE, (file) =>
          this.#count(prefix, file, findings, removes).catch(async (error) => {
            if (!(await wasOvertaken(store, [file]))) throw error;
            isSettled = false;
            return 0;
          }),
        );
        for (const [at, file] of files.entries()) {
          const rows = counts[at] ?? 0;
          if (rows && removes) isSettled = false;
          const isDone = removes
            ? rows && (await replaceFiles(this.#erasures, table.prefix, [file], {}))
            : isSettled;
          findings.add('lake', table.prefix, isDone ? rows : 0);
        }
        if (!isSettled) continue;
        if (!findings.add('lake', table.prefix, 0))
          findings.foundNone(
            placeOf(table),
            prefix.sought.flatMap(({ trace }) => trace ?? []),
          );
        return;
      }
      throw new Outage('its files keep changing', 'erase again');
    });
  }

  /** Reads the footer, and then only the columns that tell, and only if their bounds allow a match. */
  async #count(
    { table, sought }: Prefix,
    file: StoredObject,
    findings: Findings,
    isRecorded: boolean,
  ): Promise<number> {
    const ranges = await openRanges(this.store, file.key, file.size);
    const groups = await readStatistics(ranges);
    const possible = sought.filter((each) => groups.some((group) => mayHold(group, each)));
    let [rows, isClean] = [0, true];
    if (possible.length) {
      const subjects = new Map(
        possible.map(({ erasure, subject }) => [
          { ...erasure, until: isRecorded ? subject.until : Number.POSITIVE_INFINITY } as RowErasure,
          subject,
        ]),
      );
      const reader = await readParquet(ranges, file.key);
      const eraser = new RowEraser([...subjects.keys()], table, reader.schema);
      const wanted = [
        '_source_table',
        '_event_time',
        'tailrace_owner',
        ...possible.flatMap(({ erasure }) => erasure.fields),
      ];
      for await (const batch of reader.batches(wanted)) {
        for (const row of batch) {
          const match = eraser.match(row);
          const subject = match && subjects.get(match.erasure);
          if (!subject) continue;
          isClean = false;
          if (match.verdict === 'other') findings.leftToOthers(placeOf(table));
          else if (match.verdict === 'unknown') findings.cannotTell(placeOf(table), subject.names);
          else {
            rows++;
            subject.seenAt(eraser.secondsOf(row));
          }
        }
      }
    }
    if (isClean) this.#clean.add(versionOf(file));
    return rows;
  }
}

const recorded = ({ sought }: Prefix): RowErasure[] =>
  sought.map(({ erasure, subject }) => ({ ...erasure, until: subject.until }));

function mayHold(group: GroupStatistics, { erasure: { fields, owners, source }, trace }: Sought): boolean {
  if (!group.mayHold('_source_table', source)) return false;
  if (!owners) return fields.some(group.hasValues);
  const values = [...(trace?.cells.values() ?? [])];
  const hasOwner = owners.some((owner) =>
    [NAMED, BACKFILLED].some((kind) => group.mayHold('tailrace_owner', kind + owner)),
  );
  return (
    hasOwner || (fields.length > 0 && fields.every((field, at) => group.mayHold(field, values[at] ?? null)))
  );
}
