import { groupBy } from '../event/collections.js';
import { digest, keyText } from '../event/digest.js';
import { memoize } from '../event/memoize.js';
import { field, type Struct, type Value } from '../event/value.js';
import { mayBeOneTable, qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import type { Tokenise } from './mask/rules.js';
import { fold } from './names.js';

/** What `tailrace erase` leaves in each place, for good. It is stored, and holds no value. */
export interface Erasure {
  readonly table: string;
  /** It covers the changes that were made before this, in epoch seconds. */
  readonly until: number;
  /** The columns that `digest` is made from. Without one, the columns that are cleared in every row. */
  readonly columns: readonly string[];
  readonly digest?: string;
}

/** A mapping that masks the key gives `tokenise`, so that no guess can be tested against the digest. */
export function erasedDigest(values: readonly (Value | undefined)[], tokenise?: Tokenise): string {
  const text = `erased ${keyText(values)}`;
  return digest(tokenise ? tokenise(text) : text);
}

/** A change that does not say when it was made may be from any time. */
export const secondsOf = ({ time }: Pick<WAEvent, 'time'>) => time?.seconds ?? 0;

/** All the erasures of one place. */
export class Erasures {
  static readonly NONE = new Erasures([]);
  readonly byTable: ReadonlyMap<string, readonly Erasure[]>;

  constructor(all: readonly Erasure[]) {
    this.byTable = groupBy(all, ({ table }) => table);
  }

  /** Undefined when nothing has been erased from the table. */
  of(table: SourceTable): TableErasures | undefined {
    if (!this.byTable.size) return undefined;
    return (table.format.exactNames ? this.#exactly : this.named)(qualifiedName(table));
  }

  /** By a relational name, which may be spelt in several ways. */
  readonly named = memoize((name) => this.#among((table) => mayBeOneTable(table, name)));
  readonly #exactly = memoize((name) => this.#among((table) => table === name));

  #among(isWanted: (table: string) => boolean): TableErasures | undefined {
    const own = [...this.byTable].flatMap(([table, erasures]) => (isWanted(table) ? erasures : []));
    return own.length ? new TableErasures(own) : undefined;
  }
}

/** Gives a column of one row, or undefined where the row lacks it. */
type ReadColumn = (column: string) => Value | undefined;

export class TableErasures {
  /** From this time on only deletes are looked at, which spares a live stream nearly all the work. */
  readonly until: number;
  readonly #keys: { readonly columns: readonly string[]; readonly byDigest: Map<unknown, Erasure> }[];
  readonly #clearings: readonly Erasure[];

  constructor(erasures: readonly Erasure[]) {
    const latestLast = erasures.toSorted((a, b) => a.until - b.until);
    this.until = latestLast.at(-1)?.until ?? 0;
    this.#clearings = latestLast.filter((each) => !each.digest);
    const keyed = latestLast.filter((each) => each.digest);
    this.#keys = Array.from(groupBy(keyed, ({ columns }) => keyText(columns)).values(), (alike) => ({
      columns: (alike[0] as Erasure).columns,
      byDigest: new Map(alike.map((each) => [each.digest, each])),
    }));
  }

  /** The erasure that covers the event's own row, or with `before` the row that an update began with. */
  covering(event: WAEvent, tokenise?: Tokenise, when?: 'before'): Erasure | undefined {
    const { image, beforeImage = image } = event;
    const [first, second] = when ? [beforeImage, image] : [image, beforeImage];
    return this.coveringRow(
      (name) => columnOf(first, name) ?? columnOf(second, name),
      secondsOf(event),
      tokenise,
    );
  }

  coveringRow(read: ReadColumn, seconds: number, tokenise?: Tokenise): Erasure | undefined {
    for (const { columns, byDigest } of seconds < this.until ? this.#keys : []) {
      const values = columns.map(read);
      for (const each of tokenise ? [undefined, tokenise] : [undefined]) {
        const erasure = byDigest.get(erasedDigest(values, each));
        if (erasure && seconds < erasure.until) return erasure;
      }
    }
    return undefined;
  }

  /** The columns whose values in this event have been cleared since. */
  clearedIn(event: WAEvent): string[] {
    return this.#clearings.flatMap(({ until, columns }) => (secondsOf(event) < until ? columns : []));
  }
}

/** The user may spell a name as a target does. */
function columnOf(image: Struct, name: string): Value | undefined {
  return field(image, name) ?? Object.entries(image).find(([each]) => fold(each) === fold(name))?.[1];
}
