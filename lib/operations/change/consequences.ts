import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../../event/collections.js';
import { hidesColumns, namedTable, takesTable } from '../../mapping/route.js';
import type { Mapping, SqlSettings } from '../../mapping/settings.js';

/** What a change of a mapping means for the rows that are already written. */
export interface Consequence {
  readonly meaning: string;
  /** What applies the change to them. It lacks the locations, and `SOURCE` stands for the table or its export. */
  readonly command?: string;
}

const OWN_COLUMNS = ['positionColumn', 'eventIdColumn', 'eventTimeColumn', 'operationColumn'] as const;
const REBUILD = 'see "Rebuild a table" in docs/changing.md';

/** `others` are the mappings that will be in use besides. Either version may be missing. */
export function consequencesOf(
  old: Mapping | undefined,
  next: Mapping | undefined,
  others: readonly Mapping[],
): Consequence[] {
  if (!next) return old ? [...ofRemoval(old, others)] : [];
  if (old) return distinct(new Edit(old, next).consequences());
  return [{ meaning: 'rows that the source already has are not written', command: backfill(next) }];
}

/** Whether two mappings take the same rows to the same place, so that one has replaced the other. */
export function isRenamed(a: Mapping, b: Mapping): boolean {
  const choiceOf = ({ source, where, keyTemplates, explode }: Mapping) => [
    source,
    where,
    keyTemplates,
    explode,
  ];
  const isSameTable = a.sql && a.sql.table === b.sql?.table && a.sql.mode === b.sql.mode;
  const isSamePrefix = a.parquet && a.parquet.prefix === b.parquet?.prefix;
  return (
    a.name !== b.name && isDeepStrictEqual(choiceOf(a), choiceOf(b)) && Boolean(isSameTable || isSamePrefix)
  );
}

function* ofRemoval(old: Mapping, others: readonly Mapping[]): Iterable<Consequence> {
  yield { meaning: 'once it is removed, what it has written stays, and is no longer kept up to date' };
  const overlaps = (other: Mapping) =>
    other.source !== old.source && (takesTable(other, namedTable(old)) || takesTable(old, namedTable(other)));
  for (const { name } of hidesColumns(old) ? others.filter(overlaps) : [])
    yield { meaning: `what it masks or excludes is then no longer hidden from "${name}"` };
}

/** A wildcard's masks reach other mappings too, so its commands are not narrowed. */
const only = ({ name, source }: Mapping) => (/[*?]/.test(source) ? '' : ` --only ${name}`);
const backfill = (mapping: Mapping) => `tailrace backfill${only(mapping)} SOURCE`;
const repair = (mapping: Mapping) => `tailrace verify --repair${only(mapping)} SOURCE`;
const listed = (names: readonly string[]) => names.map((name) => `"${name}"`).join(', ');

/** Two versions of one mapping. */
class Edit {
  /** Whether the new version goes on with a table, or a prefix, that the old one has written. */
  readonly #keepsTable: boolean;
  readonly #keepsPrefix: boolean;

  constructor(
    readonly old: Mapping,
    readonly next: Mapping,
  ) {
    this.#keepsTable = Boolean(old.sql && next.sql);
    this.#keepsPrefix = Boolean(old.parquet && old.parquet.prefix === next.parquet?.prefix);
  }

  *consequences(): Iterable<Consequence> {
    yield* this.#ofName();
    yield* this.#ofTargets();
    yield* this.#ofIdentity();
    yield* this.#ofColumns();
    yield* this.#ofMasks();
    if (this.#differs('source', 'excludeSources', 'where', 'keyTemplates', 'onExpire'))
      yield* this.#rewriting('rows that it now takes are missing, and those that it no longer takes stay');
    if (this.#differs('otherColumns', 'restColumn', 'timeZone', 'replaceNul', 'sourceColumns', 'absent'))
      yield* this.#rewriting('existing rows keep the values that the old settings gave');
    const { old, next } = this;
    if (
      (old.paused && !next.paused) ||
      this.#differs('restartedAt') ||
      (this.#differs('onTruncate') && next.onTruncate === 'apply')
    )
      yield {
        meaning: 'records that were set aside stay in quarantine',
        command: `tailrace redrive --only ${next.name}`,
      };
  }

  #differs(...settings: (keyof Mapping)[]): boolean {
    return settings.some((name) => !isDeepStrictEqual(this.old[name], this.next[name]));
  }

  #sqlDiffers(...settings: (keyof SqlSettings)[]): boolean {
    const { old, next } = this;
    return this.#keepsTable && settings.some((name) => !isDeepStrictEqual(old.sql?.[name], next.sql?.[name]));
  }

  /** The names under a setting whose entries differ. */
  #changedIn(setting: 'columns' | 'mask'): string[] {
    const [old = {}, next = {}] = [this.old[setting], this.next[setting]];
    return Object.keys({ ...old, ...next }).filter((name) => !isDeepStrictEqual(old[name], next[name]));
  }

  /** For each target that has old rows, how they can be brought into line. */
  *#rewriting(meaning: string): Iterable<Consequence> {
    const { next } = this;
    if (this.#keepsTable && next.sql?.mode === 'replicate') yield { meaning, command: repair(next) };
    else if (this.#keepsTable) yield { meaning: `in the log, ${meaning}; a log is not rewritten` };
    if (!this.#keepsPrefix) return;
    const reach =
      'a backfill mends just the rows that the stream has not written, so for all of them use a new prefix';
    yield { meaning: `in the lake, ${meaning}; ${reach}`, command: backfill(next) };
  }

  *#ofName(): Iterable<Consequence> {
    if (this.#differs('name') && this.#keepsTable && this.next.sql?.mode === 'log')
      yield {
        meaning: "a log knows its changes by the mapping's name, so one that is sent again is logged again",
      };
  }

  *#ofTargets(): Iterable<Consequence> {
    const { old, next } = this;
    const command = backfill(next);
    if (this.#sqlDiffers('table')) {
      const meaning = `if "${old.sql?.table}" has been renamed, its rows and its ledger carry over; otherwise it stays as it is, and "${next.sql?.table}" lacks the existing rows`;
      yield { meaning, command };
    } else if (next.sql && !old.sql)
      yield { meaning: `"${next.sql.table}" lacks the existing rows`, command };
    else if (old.sql && !next.sql)
      yield { meaning: `"${old.sql.table}" stays, and is no longer kept up to date` };
    if (this.#keepsPrefix) return;
    if (old.parquet)
      yield { meaning: `the prefix "${old.parquet.prefix}" stays, and is no longer kept up to date` };
    if (next.parquet)
      yield { meaning: `the prefix "${next.parquet.prefix}" lacks the existing rows`, command };
  }

  *#ofIdentity(): Iterable<Consequence> {
    const isRekeyed = this.#differs('keyColumns', 'explode') || this.#sqlDiffers('mode', 'rowIndexColumn');
    if (isRekeyed && this.#keepsTable && !this.#sqlDiffers('table'))
      yield {
        meaning: `the table's rows were written under another key or mode, so it needs a rebuild; ${REBUILD}`,
      };
    if (this.#sqlDiffers(...OWN_COLUMNS))
      yield { meaning: "columns that tell of a row's last change are filled from its next change on" };
    if (this.#sqlDiffers('softDelete'))
      yield { meaning: 'rows that are already deleted, or marked as deleted, stay as they are' };
  }

  *#ofColumns(): Iterable<Consequence> {
    const { old, next } = this;
    if (this.#differs('naming')) yield { meaning: 'existing columns keep their names' };
    const changed = this.#changedIn('columns');
    const added = changed.filter((name) => !old.columns?.[name] && old.otherColumns === 'ignore');
    const removed = changed.filter((name) => !next.columns?.[name] && next.otherColumns === 'ignore');
    const edited = changed.filter((name) => !added.includes(name) && !removed.includes(name));
    added.push(...old.exclude.filter((name) => !next.exclude.includes(name)));
    if (added.length) yield* this.#rewriting(`existing rows have no value in ${listed(added)}`);
    for (const name of edited) {
      const { type } = next.columns?.[name] ?? {};
      const isRetyped = type && type !== old.columns?.[name]?.type;
      const change = isRetyped ? `from before it was ${type}` : 'that the old settings gave';
      yield* this.#rewriting(`existing rows keep the values of "${name}" ${change}`);
    }
    for (const name of [...removed, ...next.exclude.filter((each) => !old.exclude.includes(each))]) {
      if (this.#keepsTable || this.#keepsPrefix)
        yield {
          meaning: `"${name}" is no longer filled, and keeps its old values until it is dropped or erased`,
          command: this.#erase(name),
        };
    }
  }

  *#ofMasks(): Iterable<Consequence> {
    const { next } = this;
    const isRekeyed = (path: string) =>
      next.mask?.[path]?.method === 'hmac' && this.#differs('hashKeySecret');
    for (const path of new Set([
      ...this.#changedIn('mask'),
      ...Object.keys(next.mask ?? {}).filter(isRekeyed),
    ])) {
      const { method = 'none' } = next.mask?.[path] ?? {};
      if ((this.old.mask?.[path]?.method ?? 'none') !== 'none') {
        yield* this.#rewriting(`existing rows keep "${path}" as the old mask left it`);
      } else if (method === 'none') {
        yield* this.#rewriting(`existing rows keep "${path}" as any inherited mask left it`);
      } else {
        const isReplica = this.#keepsTable && next.sql?.mode === 'replicate';
        const places = [
          this.#keepsTable && (isReplica ? next.sql?.softDelete && 'rows marked as deleted' : 'the log'),
          this.old.parquet && 'the lake',
        ].filter(Boolean);
        if (places.length)
          yield {
            meaning: `"${path}" stays readable in ${places.join(' and ')}`,
            command: this.#erase(path),
          };
        // Last, since erasing empties the replica's column too.
        if (isReplica) yield { meaning: `"${path}" stays readable in existing rows`, command: repair(next) };
      }
    }
  }

  #erase(column: string): string {
    const { source } = this.next;
    return `tailrace erase --table ${/[*?]/.test(source) ? 'TABLE' : source} --column ${column} --yes`;
  }
}
