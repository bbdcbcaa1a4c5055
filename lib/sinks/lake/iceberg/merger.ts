import { safeMessage } from '../../../event/errors.js';
import { mapAtOnce } from '../../../event/promises.js';
import type { Store } from '../../../files/store.js';
import type { Mapping } from '../../../mapping/settings.js';
import { type NoticeListener, withoutRepeats } from '../../sink.js';
import type { LakeErasure } from '../erasures.js';
import { MAX_RACES, tooManyRaces } from '../notes.js';
import { type LakeTable, listTables, readLakeTable, saveLakeTable } from '../table.js';
import { copyLakeFiles } from './build.js';
import { uriOf } from './catalog.js';
import { nextCompaction } from './compaction.js';
import type { Draft } from './draft.js';
import { forgetHistory, Purge } from './erasure.js';
import { IcebergTable } from './iceberg-table.js';
import { firstFiles } from './inbox.js';
import { folderOf, INBOXES, isOwnFile } from './layout.js';
import { forgetRefusals, mergePart, type Queues } from './merge-part.js';
import { feedsInbox, withIceberg } from './setting.js';
import { isSweepDue, sweep } from './sweep.js';
import { removeTruncated } from './truncates.js';

export interface MergeOptions {
  /** Those that ask for an Iceberg table get one. */
  readonly mappings?: readonly Mapping[];
  /** Leaves alone the prefixes that `mappings` do not write. */
  readonly onlyTheirs?: boolean;
  /** Leaves alone the prefixes whose inboxes are empty, though they may be due for a sweep. */
  readonly onlyBusy?: boolean;
  readonly glueDatabase?: string;
  /** Empties the tables, and fills them again from the lake's files. */
  readonly rebuild?: boolean;
  /** In epoch milliseconds. No step is begun after it, and the next run carries on. */
  readonly deadline?: number;
  readonly onNotice?: NoticeListener;
  readonly onProgress?: (changes: number) => void;
}

export interface TableReport {
  readonly prefix: string;
  /** In Glue, if it is there. */
  name?: string;
  /** The address of its current metadata file. */
  metadata?: string;
  applied: number;
  /** Of the changes that were last tried. */
  waiting: number;
  refused: number;
}

export interface MergeReport {
  readonly tables: readonly TableReport[];
  /** False when the deadline came first. */
  readonly finished: boolean;
  /** The tables that could not be merged, each with its reason. Their inboxes keep their changes. */
  readonly failures: readonly string[];
}

const TABLES_AT_ONCE = 4;
/** A long step commits what it has done after this, so that other tables get their turn. */
const TURN_MS = 30_000;

/** For each inbox that has files, when the first of them was written. */
export async function busyInboxes(store: Store): Promise<Map<string, number>> {
  const since = new Map<string, number>();
  for await (const { key, modified } of store.list(INBOXES)) {
    const folder = key.slice(0, key.lastIndexOf('/') + 1);
    since.set(folder, Math.min(since.get(folder) ?? Number.POSITIVE_INFINITY, modified.getTime()));
  }
  return since;
}

/**
 * Brings the Iceberg tables up to date with their inboxes. It needs no lock and may stop at any point:
 * a file leaves an inbox only after its commit, and merging it again changes nothing.
 */
export async function merge(store: Store, options: MergeOptions = {}): Promise<MergeReport> {
  const { deadline = Number.POSITIVE_INFINITY } = options;
  const onNotice = withoutRepeats(options.onNotice);
  const mergers = new Map<string, TableMerger>();
  const failures = new Map<string, string>();
  const unfinished = new Set<TableMerger>();
  let applied = 0;
  let lookedAt = Number.NEGATIVE_INFINITY;
  do {
    // While one table works through a backlog, the others' changes must not wait for it.
    if (Date.now() - lookedAt >= TURN_MS) {
      const onlyBusy = options.onlyBusy || mergers.size > 0;
      for (const table of await tablesToMerge(store, { ...options, onlyBusy, onNotice })) {
        const merger =
          mergers.get(table.prefix) ??
          new TableMerger(new IcebergTable(store, table), { ...options, onNotice });
        mergers.set(table.prefix, merger);
        if (!failures.has(table.prefix)) unfinished.add(merger);
      }
      lookedAt = Date.now();
    }
    await mapAtOnce([...unfinished], TABLES_AT_ONCE, async (merger) => {
      if (Date.now() >= deadline) return;
      const { prefix, applied: before } = merger.report;
      const hasMore = await merger.step(Math.min(deadline, Date.now() + TURN_MS)).catch((error) => {
        failures.set(prefix, `${prefix}: ${safeMessage(error)}`);
      });
      if (!hasMore) unfinished.delete(merger);
      applied += merger.report.applied - before;
      options.onProgress?.(applied);
    });
  } while (unfinished.size && Date.now() < deadline);
  const tables = Array.from(mergers.values(), ({ report }) => report);
  return { tables, finished: !unfinished.size, failures: [...failures.values()] };
}

async function tablesToMerge(store: Store, options: MergeOptions): Promise<LakeTable[]> {
  const { mappings = [], onlyTheirs, onlyBusy, glueDatabase, onNotice } = options;
  const busy = await busyInboxes(store);
  const tables: LakeTable[] = [];
  for (const known of await listTables(store, onlyTheirs ? mappings : undefined)) {
    const asking = mappings.filter(
      ({ name, parquet }) =>
        parquet?.iceberg && (known.mappings.includes(name) || parquet.prefix === known.prefix),
    );
    if (asking.length && !known.key)
      onNotice?.({
        problem: `no key is known for the lake prefix "${known.prefix}", so it has no Iceberg table`,
        remedy: 'set keyColumns in its mapping',
      });
    const turnedOn = (table: LakeTable) =>
      asking.reduce((each, mapping) => withIceberg(each, mapping, glueDatabase), table);
    const table = turnedOn(known) === known ? known : await update(store, known.prefix, turnedOn);
    if (busy.has(folderOf('inbox', table.prefix)) || (feedsInbox(table) && (!onlyBusy || table !== known)))
      tables.push(table);
  }
  return tables;
}

async function update(
  store: Store,
  prefix: string,
  change: (table: LakeTable) => LakeTable,
): Promise<LakeTable> {
  for (let race = 0; race < MAX_RACES; race++) {
    const stored = await readLakeTable(store, prefix);
    const table = change(stored.table);
    const saved = table === stored.table ? table : await saveLakeTable(store, { ...stored, table });
    if (saved) return saved;
  }
  throw tooManyRaces(prefix);
}

/** Works on one table, a commit at a time. */
class TableMerger {
  readonly report: TableReport;
  readonly #purge: Purge;
  #mustRebuild: boolean;
  #hasTriedWaiting = false;
  /** Merges and compactions take turns, so that neither a backlog nor a large rewrite keeps the other waiting. */
  #hasJustMerged = false;

  constructor(
    readonly table: IcebergTable,
    readonly options: MergeOptions,
  ) {
    this.report = { prefix: table.table.prefix, applied: 0, waiting: 0, refused: 0 };
    this.#purge = new Purge(table.store);
    this.#mustRebuild = options.rebuild ?? false;
  }

  /** Does the most pressing piece of work, and says whether there may be more. */
  async step(deadline: number): Promise<boolean> {
    const { table, report } = this;
    const { store } = table;
    async function prepare(): Promise<Queues> {
      const [inbox, waiting] = await Promise.all([
        firstFiles(store, folderOf('inbox', report.prefix)),
        firstFiles(store, folderOf('waiting', report.prefix)),
      ]);
      return { inbox, waiting };
    }
    const hasMore = await table.attempt(
      async (draft, queues: Queues) => {
        const result = await this.#work(draft, queues, deadline);
        report.name = draft.version.head.name;
        report.metadata = draft.metadataKey && uriOf(store, draft.metadataKey);
        return result;
      },
      { rebuild: this.#mustRebuild, prepare },
    );
    this.#mustRebuild = false;
    return hasMore;
  }

  /** Undefined when another writer has got there first. */
  async #work(draft: Draft, queues: Queues, deadline: number): Promise<boolean | undefined> {
    const committed = async (operation?: 'replace') => (await draft.commit(operation)) || undefined;
    if (draft.version.isReset) return forgetRefusals(draft).then(() => committed());
    const erasures = await this.#purge.check(draft, deadline);
    if (!erasures || (await copyLakeFiles(draft, queues.inbox, deadline))) return committed();
    // An engine's file may be part of a commit that is still to come, so it is left for a sweep.
    if (draft.state.straysSince !== undefined)
      return forgetHistory(draft, draft.state.straysSince, isOwnFile);
    if (draft.state.isTruncating) return removeTruncated(draft, deadline).then(() => committed());
    const hasChanges = queues.inbox.length > 0 || (queues.waiting.length > 0 && !this.#hasTriedWaiting);
    const compaction = this.#hasJustMerged || !hasChanges ? nextCompaction(draft) : undefined;
    this.#hasJustMerged = false;
    if (compaction) return compaction().then(() => committed('replace'));
    // A backlog must not put a sweep off, but that can wait for one merge.
    if (isSweepDue(draft) && (this.#hasTriedWaiting || !hasChanges))
      return sweep(draft).then(() => committed());
    if (hasChanges) return this.#merge(draft, queues, erasures);
    return draft.hasNews ? committed() : false;
  }

  async #merge(draft: Draft, queues: Queues, erasures: readonly LakeErasure[]): Promise<boolean | undefined> {
    const { report } = this;
    const merged = await mergePart(draft, queues, erasures);
    if (!merged) return undefined;
    [this.#hasJustMerged, this.#hasTriedWaiting] = [true, true];
    report.applied += merged.applied;
    report.refused += merged.refused;
    report.waiting = merged.waiting;
    for (const notice of merged.notices) this.options.onNotice?.(notice);
    return (
      merged.files < queues.inbox.length ||
      !merged.files ||
      nextCompaction(draft) !== undefined ||
      isSweepDue(draft)
    );
  }
}
