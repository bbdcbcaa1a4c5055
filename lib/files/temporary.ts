import { rmSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const paths = new Set<string>();

/** For a process that is ending in the middle of its work. */
export function removeTemporaryFiles(): void {
  for (const path of paths) rmSync(path, { recursive: true, force: true });
}

/** Marks a file or a folder as not to be left behind. The result says that it has been dealt with. */
export function markTemporary(path: string): () => void {
  if (!process.listeners('exit').includes(removeTemporaryFiles)) process.on('exit', removeTemporaryFiles);
  paths.add(path);
  return () => paths.delete(path);
}

export const privateFolder = () => mkdtemp(join(tmpdir(), 'tailrace-'));

/** Gives `work` a private folder, and removes it afterwards. */
export async function inTemporaryFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await privateFolder();
  const unmark = markTemporary(folder);
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }).finally(unmark));
}
