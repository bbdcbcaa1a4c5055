import { slices } from '../../event/collections.js';
import { digest, keyText } from '../../event/digest.js';
import { SetupError } from '../../event/errors.js';
import { Temporal } from '../../event/temporal.js';
import { field, type Struct } from '../../event/value.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { mappingsFor } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { NoticeListener } from '../../sinks/sink.js';
import { exportSource, filePart, type PlannedFile } from '../../sources/dynamodb/export-source.js';
import { interleave, type Source } from '../../sources/source.js';

const KEYS_AT_ONCE = 2000;

/** What a replica is compared with: one table's rows, as snapshot events. */
export interface VerifiedSource {
  readonly table: SourceTable;
  readonly rowCount?: number;
  /** The moment that an export shows. Undefined for a table, whose rows are read as they are now. */
  readonly asOf?: Temporal;
  /** Every row; or given keys, at least the rows under them. */
  read(keys?: readonly Struct[]): AsyncIterable<readonly WAEvent[]>;
}

/** The source or, of a schema's tables, those that a mapping replicates. */
export function liveSources(
  source: Source,
  mappings: readonly Mapping[],
  onNotice: NoticeListener,
): VerifiedSource[] {
  const members = source.members ?? [source];
  const isReplicated = ({ table }: VerifiedSource) =>
    mappingsFor(table, mappings, 'sql').some(({ sql }) => sql?.mode === 'replicate');
  const all = members.map(liveSource);
  // With none, the first is left to say why.
  if (!all.some(isReplicated)) return all;
  const skipped = all.filter((each) => !isReplicated(each)).map(({ table }) => qualifiedName(table));
  if (skipped.length)
    onNotice({ problem: `Not verified, since no mapping replicates them: ${skipped.join(', ')}` });
  return all.filter(isReplicated);
}

function liveSource({ tables, parts, width, rowCount, lookUp }: Source): VerifiedSource {
  return {
    table: tables[0] as SourceTable,
    rowCount,
    async *read(keys) {
      if (keys && lookUp) {
        for (const some of slices(keys, KEYS_AT_ONCE)) yield await lookUp(some);
      } else {
        const streams = parts.map((part) => part.read());
        for await (const { events } of interleave(streams, width)) yield events;
      }
    },
  };
}

/** A full export, brought up to date by the incremental ones after it. `planned` is oldest first. */
export function exportedSource(planned: readonly PlannedFile[]): VerifiedSource {
  const files = planned.filter((file) => !file.superseded).reverse();
  const { tables, rowCount } = exportSource(files);
  const [table, other] = tables;
  if (other) throw new SetupError('these exports are of several tables', "give one table's folder or prefix");
  if (!table || !files.some(({ view }) => view === 'ITEM')) {
    throw new SetupError(
      'only a full export shows which rows exist',
      'give a folder or prefix that holds one',
    );
  }
  const keyOf = ({ image }: WAEvent) => digest(keyText((table.key ?? []).map((name) => field(image, name))));
  return {
    table,
    rowCount,
    asOf: Temporal.parse((files[0] as PlannedFile).time),
    async *read() {
      const changed = new Set<string>();
      const streams = files.map((file) => filePart(file).read());
      for await (const { events } of interleave(streams, 1)) {
        yield events.flatMap((event) => {
          if (changed.size > 0 && changed.has(keyOf(event))) return [];
          if (event.op === 'snapshot') return event;
          changed.add(keyOf(event));
          return event.op === 'delete' ? [] : event.with({ op: 'snapshot', beforeImage: undefined });
        });
      }
    },
  };
}
