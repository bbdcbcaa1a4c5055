import { nowSeconds } from '../../event/temporal.js';
import type { WaitingList } from '../sink.js';
import { WAITING_KEY } from './layout.js';
import { readNote, type TableStore, updateNote } from './notes.js';

/** When each name is due. */
type Names = Record<string, number>;

/** The lake's waiting records are those of rows whose first change has not come, so one small object lists them. */
export function waitingList(store: TableStore): WaitingList & { isDue(): Promise<boolean> } {
  const read = async () => Object.entries((await readNote<Names>(store, WAITING_KEY)).value ?? {});

  /** Without `dueAt`, the names are removed. */
  async function set(names: readonly string[], dueAt?: number): Promise<void> {
    await updateNote<Names>(store, WAITING_KEY, (stored) => {
      if (names.every((name) => stored?.[name] === dueAt)) return stored;
      const others = Object.entries(stored ?? {}).filter(([name]) => !names.includes(name));
      return Object.fromEntries([
        ...others,
        ...(dueAt === undefined ? [] : names.map((name) => [name, dueAt])),
      ]);
    });
  }

  return {
    add: (name, dueAt) => set([name], dueAt),
    postpone: set,
    remove: (names) => set(names),
    first: async (limit) =>
      (await read())
        .sort(([, a], [, b]) => a - b)
        .slice(0, limit)
        .map(([name]) => name),
    isDue: async () => (await read()).some(([, dueAt]) => dueAt <= nowSeconds()),
  };
}
