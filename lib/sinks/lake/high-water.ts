import { chunk, groupBy, sum } from '../../event/collections.js';
import { BY_LOG, isBefore, type Mark, sharePlace, showsRestart } from '../../event/order.js';
import { mapAtOnce } from '../../event/promises.js';
import type { Store, StoredObject } from '../../files/store.js';
import type { RowChange } from '../../mapping/row-change.js';
import { inEra, restartsIn } from './eras.js';
import { highWaterKey, notesFolder } from './layout.js';
import { type Note, readNote, updateNote } from './notes.js';
import { digestsOf, keyIndexes } from './row-digest.js';
import type { LakeTable } from './table.js';
import type { WrittenRow } from './written-rows.js';

interface Level extends Mark {
  /** By the writer's clock, in epoch milliseconds. */
  readonly savedAt: number;
}

interface Levels {
  /** How high the source's log has been, about once a minute, and last of all how high it is. */
  readonly levels: readonly Level[];
  /** Positions are known to have restarted below the last level. */
  readonly hasRestarted?: boolean;
}

type Witness = Pick<WrittenRow, 'key' | 'op' | 'position' | 'seconds'>;

const LEVEL_SECONDS = 60;
const MAX_LEVELS = 64;
/** No transaction is taken to be open for longer. */
const OPEN_SECONDS = 3600;
const CLOCK_SKEW_MS = 60_000;
const FILES_AT_ONCE = 16;
const MAX_FILES_READ = 512;
const MAX_BYTES_READ = 32 << 20;

/** Whether the change has a place in a log that its whole source shares. DynamoDB numbers each shard by itself. */
export function isLogged(change: RowChange): boolean {
  const { table, fields } = change.event;
  return !table.format.hasItems && fields.offset.startsWith(BY_LOG) && change.mark.seconds > 0;
}

/**
 * Notices that a source's positions have restarted. A change that is later than the highest position
 * written, yet lower, is a suspect. A long transaction on another row looks the same, so the suspect's
 * own row is then looked up in the newest files.
 */
export class HighWater {
  readonly #key: string;
  readonly #restarts: readonly number[];
  #stored: Note<Levels> = {};
  #high: Mark | undefined;
  #hasRestarted = false;

  constructor(
    readonly store: Store,
    readonly table: LakeTable,
    readonly source: string,
  ) {
    this.#key = highWaterKey(notesFolder(table.prefix, source));
    this.#restarts = restartsIn(table, source);
  }

  /** The changes that a restart has put too low. `changes` are logged, and in the order of their arrival. */
  async restartedAmong(changes: readonly RowChange[]): Promise<RowChange[]> {
    this.#stored = await readNote<Levels>(this.store, this.#key);
    const levels = this.#stored.value ? this.#levelsIn(this.#stored.value) : await this.#levelsInFiles();
    let high: Mark | undefined = levels.at(-1);
    const suspects = new Set<RowChange>();
    for (const change of changes) {
      const { mark } = change;
      if (!high || mark.position > high.position) high = raised(high, mark);
      else if (mark.seconds >= high.seconds) {
        // A lock wait could explain a few seconds against the table's last change, but not against a quiet row's own.
        const isAbove = (level: Mark) =>
          mark.seconds > level.seconds + 1 &&
          isBefore(mark.position, level.position) &&
          !sharePlace(mark.position, level.position);
        if (isAbove(high) || levels.some(isAbove)) suspects.add(change);
      }
    }
    this.#high = high;
    if (suspects.size === 0) return [];
    const others = changes.filter((change) => !suspects.has(change));
    this.#hasRestarted =
      this.#stored.value?.hasRestarted || (await this.#confirm([...suspects], others, levels));
    return this.#hasRestarted ? [...suspects] : [];
  }

  /** Writes nothing when the stored mark is as high, as after a replay or on a slower shard. */
  async save(): Promise<void> {
    const [high, hasRestarted] = [this.#high, this.#hasRestarted];
    if (!high) return;
    const change = (stored: Levels | undefined): Levels | undefined => {
      const levels = stored ? this.#levelsIn(stored) : [];
      const [last, previous] = [levels.at(-1), levels.at(-2)];
      if (last && high.position <= last.position) {
        const isNews = hasRestarted && !stored?.hasRestarted && high.position === last.position;
        return isNews ? { levels, hasRestarted } : stored;
      }
      if (last && previous && last.seconds < previous.seconds + LEVEL_SECONDS) levels.pop();
      const level = { ...raised(last, high), savedAt: Date.now() };
      return { levels: [...levels, level].slice(-MAX_LEVELS), hasRestarted };
    };
    await updateNote(this.store, this.#key, change, this.#stored);
  }

  #levelsIn({ levels }: Levels): Level[] {
    return levels.map((level) => inEra(level, this.#restarts));
  }

  /** For a prefix that was written before its mark was kept. */
  async #levelsInFiles(): Promise<Level[]> {
    if (!this.table.sources.includes(this.source)) return [];
    const [newest = []] = await this.#newestFiles(0);
    let high: Mark | undefined;
    await this.#read(newest, (row) => {
      if (!high || row.position > high.position) high = raised(high, row);
    });
    return high ? [{ ...high, savedAt: Date.now() }] : [];
  }

  async #confirm(suspects: readonly RowChange[], others: readonly RowChange[], levels: readonly Level[]) {
    // A truncate waits for every open transaction.
    if (suspects.some(({ op }) => op === 'truncate')) return true;
    const key = keyIndexes(this.table);
    const keysOf = (change: RowChange) => [...new Set(Object.values(digestsOf(change, key)))];
    const trials = suspects.flatMap((change) => keysOf(change).map((each) => new Trial(each, change.mark)));
    const byKey = groupBy(trials, (trial) => trial.key);
    const hear = (witness: Witness) => {
      for (const trial of witness.op === 'truncate' ? trials : (byKey.get(witness.key) ?? []))
        trial.hear(witness);
    };
    for (const change of others)
      for (const each of keysOf(change)) hear({ ...change.mark, key: each, op: change.op });

    // Files from before the log had come as far as the suspects hold nothing above them.
    const below = levels.findLast((level) => suspects.every(({ position }) => level.position < position));
    const read: StoredObject[] = [];
    for (const files of await this.#newestFiles(below ? below.savedAt - CLOCK_SKEW_MS : 0)) {
      read.push(...files);
      if (read.length > MAX_FILES_READ || sum(read, ({ size }) => size) > MAX_BYTES_READ) {
        const isLongPast = ({ mark }: RowChange) =>
          levels.some(
            (level) => level.position > mark.position && level.seconds < mark.seconds - OPEN_SECONDS,
          );
        if (suspects.some(isLongPast)) return true;
        break;
      }
      await this.#read(files, hear);
      if (trials.some((trial) => trial.showsRestart)) return true;
    }
    return trials.some((trial) => trial.showsRestart);
  }

  /** In groups that can be read at once. */
  async #newestFiles(since: number): Promise<StoredObject[][]> {
    const { dataFilesOf } = await import('./written-rows.js');
    const files = (await dataFilesOf(this.store, this.table.prefix))
      .filter(({ modified }) => modified.getTime() >= since)
      .sort((a, b) => b.modified.getTime() - a.modified.getTime());
    return chunk(files, ({ size }) => size, MAX_BYTES_READ / 4, FILES_AT_ONCE);
  }

  async #read(files: readonly StoredObject[], hear: (row: WrittenRow) => void): Promise<void> {
    const { writtenRows } = await import('./written-rows.js');
    await mapAtOnce(files, FILES_AT_ONCE, async (file) => {
      for await (const rows of writtenRows(this.store, this.table, this.source, file)) rows.forEach(hear);
    });
  }
}

function raised(high: Mark | undefined, { position, seconds }: Mark): Mark {
  return { position, seconds: Math.max(seconds, high?.seconds ?? 0) };
}

/** Weighs a suspect against the other changes of one of its keys. */
class Trial {
  #above: Mark | undefined;
  #isResend = false;

  constructor(
    readonly key: string,
    readonly suspect: Mark,
  ) {}

  hear(witness: Mark): void {
    const { position, seconds } = this.suspect;
    if (witness.seconds === seconds && sharePlace(witness.position, position)) this.#isResend = true;
    else if (isBefore(position, witness.position)) {
      const above = this.#above;
      this.#above =
        above && above.position > witness.position ? raised(witness, above) : raised(above, witness);
    }
  }

  get showsRestart(): boolean {
    return !this.#isResend && this.#above !== undefined && showsRestart(this.suspect, this.#above);
  }
}
