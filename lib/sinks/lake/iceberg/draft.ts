import { randomInt } from 'node:crypto';
import { groupBy, sum } from '../../../event/collections.js';
import { Outage } from '../../../event/errors.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import { mapAtOnce } from '../../../event/promises.js';
import { openRanges, type Store } from '../../../files/store.js';
import { type Head, uriOf } from './catalog.js';
import { type Dead, deleteFileOf, markDeleted, mayDeleteFrom, soleTargetOf } from './deletes.js';
import { folderOf, newFileName } from './layout.js';
import { DATA, type ListedFile, manifestList, POSITION_DELETES } from './manifests.js';
import {
  currentSchema,
  currentSnapshot,
  type Metadata,
  metadataText,
  SNAPSHOT_MS,
  withoutOldSnapshots,
  withSchemaOf,
  withSnapshot,
} from './metadata.js';
import type { FileShape, Row, Shape } from './shape.js';
import { type RowFile, SortedFile, SortedWriter } from './sorted-file.js';
import { type LedgerFile, type State, withState } from './state.js';
import { keyOf, REQUESTS_AT_ONCE, readVersion, type Version } from './version.js';

export type DataFile = ListedFile & RowFile;
export type SortedRows = AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>;

export const FILE_ROWS = 500_000;
export const FILE_BYTES = 64 << 20;
/** Well within the age at which a sweep takes a file for an orphan. */
const LONGEST_DRAFT_MS = SNAPSHOT_MS / 2;
const MAX_METADATA_LOG = 10;

/** One attempt at a commit. Nothing that it writes is seen until that succeeds, so it may stop at any point. */
export class Draft {
  readonly begunAt = Date.now();
  readonly state: State;
  data: readonly DataFile[];
  /** Once it has been committed, what the table then was. */
  metadata: Metadata;
  metadataKey: string | undefined;
  /** Drops every snapshot from this time on but the last. In epoch milliseconds. */
  forgetsSince: number | undefined;
  #deletes: readonly ListedFile[];
  /** The delete files that are each about one data file, by its path. */
  #deletesByTarget: ReadonlyMap<string | undefined, ListedFile[]> = new Map();
  readonly #touched = new Set<DataFile>();
  readonly #written: string[] = [];
  readonly #stateText: string;

  constructor(
    readonly store: Store,
    readonly shape: Shape,
    readonly version: Version,
    readonly readHead: () => Promise<Head>,
  ) {
    this.metadata = withSchemaOf(shape, version.metadata);
    this.metadataKey = version.head.key;
    this.state = { ...version.state };
    this.#stateText = JSON.stringify(version.state);
    const { files } = version;
    this.data = files.flatMap((file) =>
      file.content === DATA ? { ...file, key: keyOf(store, file.path) } : [],
    );
    this.#deletes = files.filter((file) => file.content !== DATA);
    this.#deletesByTarget = groupBy(this.#deletes, soleTargetOf);
  }

  get prefix(): string {
    return this.shape.table.prefix;
  }

  get hasNews(): boolean {
    return this.metadata !== this.version.metadata || JSON.stringify(this.state) !== this.#stateText;
  }

  readonly open = memoizeWeakly((file: RowFile) =>
    SortedFile.open(this.store, file, 'content' in file ? this.shape.data : this.shape.ledger),
  );

  readonly deadIn = memoizeWeakly(async (file: DataFile): Promise<Dead> => {
    const dead = new Uint8Array(file.rows);
    for (const { path, size } of this.#deletesFrom(file))
      await markDeleted(await openRanges(this.store, keyOf(this.store, path), size), path, file.path, dead);
    return dead;
  });

  /** As far as the manifests show. */
  liveRowsIn(file: DataFile): number {
    return file.rows - sum(this.#deletesByTarget.get(file.path) ?? [], ({ rows }) => rows);
  }

  async deleteRows(file: DataFile, places: Iterable<number>): Promise<void> {
    const dead = await this.deadIn(file);
    for (const place of places) dead[place] = 1;
    this.#touched.add(file);
  }

  /** Takes files out of the table or the ledger. */
  drop(files: readonly RowFile[]): void {
    this.data = this.data.filter((file) => !files.includes(file));
    this.state.ledger = this.state.ledger.filter((file) => !files.includes(file));
  }

  async addRows(rows: SortedRows): Promise<void> {
    for await (const file of this.#write(this.shape.data, `${folderOf('tables', this.prefix)}data/`, rows))
      this.data = [...this.data, { ...file, content: DATA, path: uriOf(this.store, file.key) }];
  }

  /** `expiry` gives the soonest that any of the rows so far may go. */
  async addToLedger(rows: SortedRows, expiry: () => number | undefined): Promise<void> {
    for await (const { bounds: _, ...file } of this.#write(
      this.shape.ledger,
      folderOf('ledger', this.prefix),
      rows,
    )) {
      const listed: LedgerFile = { ...file, expires: expiry() };
      this.state.ledger = [...this.state.ledger, listed];
    }
  }

  /** Stores an object that is to be removed again if the commit is lost. */
  async put(key: string, bytes: Uint8Array | string): Promise<void> {
    this.#written.push(key);
    await this.store.put(key, bytes);
  }

  /** False when another writer has got there first. `replace` says that no row of the table has changed. */
  async commit(operation: 'overwrite' | 'replace' = 'overwrite'): Promise<boolean> {
    const { store, state, version } = this;
    await this.#writeDeletes();
    const now = Math.max(Date.now(), this.metadata['last-updated-ms'] + 1);
    const live = [...this.data, ...this.#deletes];
    const paths = new Set(live.map(({ path }) => path));
    const dropped = version.files.filter(({ path }) => !paths.has(path));
    let { metadata } = this;
    if (dropped.length || live.some(({ added }) => !added) || !currentSnapshot(metadata)) {
      state.sequence = metadata['last-sequence-number'] + 1;
      const id = randomInt(1, 2 ** 48);
      const schema = currentSchema(metadata) as { 'schema-id': number };
      const commit = { snapshotId: BigInt(id), sequence: BigInt(state.sequence) };
      const list = await manifestList({ live, dropped }, commit, schema, (bytes) => this.#putMetadata(bytes));
      metadata = withSnapshot(metadata, {
        'snapshot-id': id,
        'sequence-number': state.sequence,
        'timestamp-ms': now,
        'manifest-list': await this.#putMetadata(list),
        'schema-id': schema['schema-id'],
        summary: { operation, ...this.#totals() },
      });
    }
    if (this.#written.length)
      state.sweepAt = Math.min(state.sweepAt ?? Number.POSITIVE_INFINITY, now + SNAPSHOT_MS);
    const last = version.head.key && {
      'timestamp-ms': metadata['last-updated-ms'],
      'metadata-file': uriOf(store, version.head.key),
    };
    metadata = {
      ...withState(withoutOldSnapshots(metadata, this.forgetsSince), state),
      'last-updated-ms': now,
      'metadata-log': metadata['metadata-log'].concat(last || []).slice(-MAX_METADATA_LOG),
    };
    if (Date.now() - this.begunAt > LONGEST_DRAFT_MS)
      throw new Outage(`a merge into "${this.prefix}" took too long to be committed safely`, 'merge again');
    const { key, result } = await version.head.swap(metadataText(metadata));
    const verdict = result === 'refused' ? await this.#verdictOn(key) : result;
    if (verdict === 'won') [this.metadata, this.metadataKey] = [metadata, key];
    // In any doubt, the files are left for a sweep.
    if (verdict === 'lost') await mapAtOnce(this.#written, REQUESTS_AT_ONCE, (each) => store.delete(each));
    return verdict === 'won';
  }

  /** Looks at which metadata file has followed the one that this draft began with. */
  async #verdictOn(key: string): Promise<'won' | 'lost' | undefined> {
    const { store, version } = this;
    const { head, metadata } = await readVersion(store, this.prefix, await this.readHead());
    const line = [
      ...metadata['metadata-log'].map((each) => each['metadata-file']),
      uriOf(store, head.key ?? ''),
    ];
    if (line.includes(uriOf(store, key))) return 'won';
    return version.head.key && line.includes(uriOf(store, version.head.key)) ? 'lost' : undefined;
  }

  #deletesFrom(file: DataFile): ListedFile[] {
    const shared = this.#deletesByTarget.get(undefined)?.filter((each) => mayDeleteFrom(each, file)) ?? [];
    return [...(this.#deletesByTarget.get(file.path) ?? []), ...shared];
  }

  /** Each data file that has lost rows gets one delete file, which takes the place of its earlier ones. */
  async #writeDeletes(): Promise<void> {
    const touched = this.data.filter((file) => this.#touched.has(file));
    const fresh = await mapAtOnce(touched, REQUESTS_AT_ONCE, async (file) => {
      const dead = await this.deadIn(file);
      if (!dead.includes(0)) return void this.drop([file]);
      const { bytes, ...deletes } = deleteFileOf(file.path, dead);
      const key = `${folderOf('tables', this.prefix)}data/${newFileName('deletes.parquet')}`;
      await this.put(key, bytes);
      return { ...deletes, content: POSITION_DELETES, path: uriOf(this.store, key), size: bytes.length };
    });
    const kept = this.data.flatMap((file) =>
      this.#deletesFrom(file).filter((each) => !this.#touched.has(file) || !soleTargetOf(each)),
    );
    this.#deletes = [...new Set(kept), ...fresh.filter((each) => each !== undefined)];
    this.#deletesByTarget = groupBy(this.#deletes, soleTargetOf);
    this.#touched.clear();
  }

  async *#write(shape: FileShape, folder: string, batches: SortedRows) {
    let writer = new SortedWriter(shape);
    const finish = async () => {
      const [{ bytes, bounds }, { rows }] = [writer.finish(), writer];
      const key = folder + newFileName('parquet');
      writer = new SortedWriter(shape);
      await this.put(key, bytes);
      return { key, size: bytes.length, rows, bounds };
    };
    for await (const rows of batches) {
      for (const row of rows) {
        writer.add(row);
        if (writer.rows >= FILE_ROWS || writer.size >= FILE_BYTES) yield await finish();
      }
    }
    if (writer.rows > 0) yield await finish();
  }

  async #putMetadata(bytes: Uint8Array): Promise<string> {
    const key = `${folderOf('tables', this.prefix)}metadata/${newFileName('avro')}`;
    await this.put(key, bytes);
    return uriOf(this.store, key);
  }

  #totals(): Record<string, string> {
    return {
      'total-records': String(sum(this.data, ({ rows }) => rows)),
      'total-files-size': String(sum([...this.data, ...this.#deletes], ({ size }) => size)),
      'total-data-files': String(this.data.length),
      'total-delete-files': String(this.#deletes.length),
      'total-position-deletes': String(sum(this.#deletes, ({ rows }) => rows)),
      'total-equality-deletes': '0',
    };
  }
}
