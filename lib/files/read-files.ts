import pMap from 'p-map';
import { BadRecord, located, SetupError, within } from '../event/errors.js';
import type { Column } from '../event/schema.js';
import { concatenate, conform } from './combine.js';
import { extensionOf, type FileFormat, formatNamed, type ReadOptions } from './formats.js';
import { columnIndex, TypeGuess } from './infer.js';
import type { InputFile } from './inputs.js';
import { mapBatches, type RowSet, rowFitter } from './row-set.js';
import { FILE_CONVENTIONS } from './text.js';

const FOOTERS_AT_ONCE = 8;

/** Files as one table. A column has one type for all of them, and is null where a file lacks it. */
export async function readFiles(
  format: FileFormat,
  found: readonly InputFile[],
  options: ReadOptions,
): Promise<RowSet> {
  const files = withoutStrays(format, found, options);
  const guess = new TypeGuess();
  const scan = (file: InputFile) => {
    const onNotice = (notice: string) =>
      options.onNotice?.(files.length > 1 ? `${file.name}: ${notice}` : notice);
    return format
      .scan(file, { ...options, onNotice }, guess)
      .catch((error) => Promise.reject(inFile(file, error)));
  };
  // Text is taken in turn, so that its columns come in a settled order.
  const scanned = await pMap(files, scan, { concurrency: format.isText ? 1 : FOOTERS_AT_ONCE });
  const folderColumns = partitionColumns(files, options);
  const parts = files.map((file, index) => {
    const rows = withPartition((scanned[index] as () => RowSet)(), file, folderColumns);
    const declared = rows.schema.columns.map(({ name, type }) => ({
      name,
      type: options.types?.get(name) ?? type,
    }));
    return { name: file.name, ...named(file, conform(rows, declared)) };
  });
  const all = concatenate(parts);
  const { columns } = all.schema;
  // A JSON file of no rows has no columns to check against.
  if (columns.length > 0) for (const name of options.types?.keys() ?? []) columnIndex(columns, name);
  return all;
}

/** A folder may hold notes or another format beside the data. */
function withoutStrays(format: FileFormat, files: readonly InputFile[], { onNotice }: ReadOptions) {
  const isOwn = ({ name }: InputFile) => formatNamed(extensionOf(name))?.title === format.title;
  const kept = files.filter((file) => isOwn(file) || !extensionOf(file.name));
  const stray = files.find((file) => !isOwn(file) && extensionOf(file.name));
  if (kept.length === 0 || !stray) return files;
  onNotice?.(
    `left out ${files.length - kept.length} file(s) not named as ${format.title}, such as ${stray.name}`,
  );
  return kept;
}

function partitionColumns(files: readonly InputFile[], { types, infer }: ReadOptions): Column[] {
  const guess = new TypeGuess();
  for (const [name, value] of files.flatMap(({ partition }) => [...(partition ?? [])])) {
    const column = guess.field(name);
    if (value !== null && infer !== false) column.seeText(value);
  }
  return guess.fields.map(({ name, type }) => ({ name, type: types?.get(name) ?? type }));
}

/** A column that the file holds itself is left to it. */
function withPartition(rows: RowSet, file: InputFile, folderColumns: readonly Column[]): RowSet {
  const { columns } = rows.schema;
  const added = folderColumns.filter((column) => !columns.some(({ name }) => name === column.name));
  if (added.length === 0) return rows;
  const texts = added.map(({ name }) => file.partition?.get(name));
  const values = rowFitter(added, FILE_CONVENTIONS)(texts, () => `the folder of ${file.name}`);
  return {
    ...rows,
    schema: { columns: [...columns, ...added] },
    batches: mapBatches(rows.batches, (batch) => batch.map((cells) => [...cells, ...values])),
  };
}

function named(file: InputFile, rows: RowSet): RowSet {
  async function* batches() {
    try {
      yield* rows.batches;
    } catch (error) {
      throw inFile(file, error);
    }
  }
  return { ...rows, batches: batches() };
}

/** Puts the file's name before whatever is wrong inside it. */
function inFile({ name }: InputFile, error: unknown): unknown {
  if (!(error instanceof BadRecord || error instanceof SetupError) || error.problem.includes(name))
    return error;
  return error instanceof SetupError ? new SetupError(within(name, error)) : located(name, error);
}
