import { BadRecord, located, unlessBad } from '../event/errors.js';
import { toText } from '../event/json.js';
import { memoizeWeakly } from '../event/memoize.js';
import { field, type Struct, setField, type Value } from '../event/value.js';
import type { Operation, SourceTable, WAEvent } from '../event/wa-event.js';
import { rootOf } from './column-rules.js';
import { compileFilter, type Expression } from './expression/index.js';
import { truthOf } from './expression/logic.js';
import { Scope } from './expression/scope.js';
import { type KeyTemplate, parseKeyTemplate } from './key-template.js';
import { fold, matchName } from './names.js';
import type { Mapping } from './settings.js';

export type FilterVerdict = 'passes' | 'undecided' | 'leaves' | 'mayBeOut' | 'wasOut';

export interface Selected {
  /** With `sourceColumns` named and the key templates' fields added. Not yet masked. */
  readonly event: WAEvent;
  /** A delete where an update takes the row out of the mapping. */
  readonly op: Operation;
  /** See `RowChange.filter`. */
  readonly filter?: FilterVerdict;
}

/** Decides which events a mapping takes, and as what. */
export class Selector {
  private readonly templates: readonly (readonly [column: string, template: KeyTemplate])[];
  private readonly filter: Expression | undefined;
  /** The columns and dotted paths that decide whether a row is taken. */
  readonly paths: readonly string[];

  constructor(private readonly mapping: Mapping) {
    this.templates = Object.entries(mapping.keyTemplates ?? {}).map(([name, text]) => [
      name,
      parseKeyTemplate(text),
    ]);
    this.filter = mapping.where === undefined ? undefined : compileFilter(mapping.where);
    this.paths = [...(this.filter?.paths ?? []), ...this.templates.map(([column]) => column)];
  }

  /** Whether a source column has a part in that. */
  reads(name: string): boolean {
    const isNamed = (path: string) => fold(path) === fold(name) || fold(rootOf(path)) === fold(name);
    return this.paths.some(isNamed) || (this.filter?.reads.has('unnamed') ?? false);
  }

  /** Whether the event's own row fits the key templates. */
  fits(decoded: WAEvent): boolean {
    if (this.templates.length === 0) return true;
    return (
      this.split(Scope.of(this.named(decoded), this.mapping), decoded.op === 'delete').misfits.length === 0
    );
  }

  private named(decoded: WAEvent): WAEvent {
    const { sourceColumns } = this.mapping;
    return sourceColumns && decoded.table.positional ? withNames(decoded, sourceColumns) : decoded;
  }

  /** Whether an update's old row is known to have passed `where`. */
  passedBefore(event: WAEvent): boolean {
    return this.wasIn(event) === true;
  }

  /** As `passedBefore`, but undefined where that is not known. */
  wasIn(event: WAEvent): boolean | undefined {
    const { before } = Scope.of(event, this.mapping);
    return before && this.passed(before, event);
  }

  /** Whether `where` may leave out a change of a row that it takes otherwise. */
  get skipsChanges(): boolean {
    return this.filter?.reads.has('change') ?? false;
  }

  /** With `tellsLeftOut`, a new row that fails `where` comes as a delete, for a target that must remember that. */
  select(decoded: WAEvent, tellsLeftOut = false): Selected | undefined {
    if (decoded.op === 'truncate') return { event: decoded, op: decoded.op };
    if (decoded.fields.expired && this.mapping.onExpire === 'ignore') return undefined;
    let event = this.named(decoded);
    if (this.templates.length > 0) {
      const scope = Scope.of(event, this.mapping);
      const now = this.split(scope, event.op === 'delete');
      const old = scope.before && this.split(scope.before, false);
      const didFit = old ? old.misfits.length === 0 : mayHaveChanged(event, now.misfits);
      if (now.misfits.length > 0 && !didFit) return undefined;
      const beforeImage = didFit ? old?.image : undefined;
      event = event.with({ image: now.image, beforeImage, unchanged: this.unchangedOf(event) });
      if (now.misfits.length > 0) return this.leaving(event);
    }
    const { op } = event;
    if (!this.filter) return { event, op };
    if (op === 'delete') {
      const passed = this.filter.reads.has('change')
        ? undefined
        : this.passed(Scope.of(event, this.mapping), event);
      return { event, op, filter: passed ? undefined : passed === false ? 'wasOut' : 'mayBeOut' };
    }
    const matches = this.matches(event);
    if (matches !== false) return { event, op, filter: matches ? 'passes' : 'undecided' };
    if (op === 'update') return this.leaving(event);
    return tellsLeftOut ? { event, op: 'delete', filter: 'wasOut' } : undefined;
  }

  /** Whether some records of this event's feed cannot show, by themselves, that their row passed `where`. */
  leavesDoubt(event: WAEvent): boolean {
    const hasWholeRows = event.feedHasOldRows && this.mapping.absent !== 'unchanged';
    return this.filter !== undefined && (!hasWholeRows || this.filter.reads.has('change'));
  }

  /** Whether an old row passed `where`. Undefined when the source has not given enough of it to tell. */
  private passed(old: Scope, event: WAEvent): boolean | undefined {
    const { filter } = this;
    // Where only the key is logged, a producer may fill the other columns with nulls, zeros or empty text.
    const isGiven = (path: string) => ![undefined, null, '', 0, false].includes(old.readPath(path) as null);
    const isTelling = () => hasWholeOldRow(event) || (filter?.paths.length && filter.paths.every(isGiven));
    return unlessBad(() => (filter && isTelling() ? passes(filter, old) : undefined));
  }

  /** Whether the event's own row passes `where`. Undefined when unchanged columns leave it open. */
  matches(event: WAEvent): boolean | undefined {
    try {
      return this.filter ? passes(this.filter, Scope.of(event, this.mapping)) : true;
    } catch (error) {
      throw located('where', error);
    }
  }

  private leaving(event: WAEvent): Selected | undefined {
    const { before } = Scope.of(event, this.mapping);
    const passed = before && this.filter ? this.passed(before, event) : before && true;
    return passed === false ? undefined : { event, op: 'delete', filter: passed ? undefined : 'leaves' };
  }

  /** The image with the templates' fields, and the columns that do not fit theirs. */
  private split(scope: Scope, mayLackColumns: boolean): { image: Struct; misfits: string[] } {
    const fields: Record<string, Value> = {};
    const misfits: string[] = [];
    for (const [column, template] of this.templates) {
      let key = scope.read(column);
      if (key === undefined) key = scope.before?.find(column);
      if (key === undefined || (mayLackColumns && scope.find(column) === undefined)) continue;
      const values = key === null ? undefined : template.split(toText(key));
      const agrees = (name: string, at: number) => (field(fields, name) ?? values?.[at]) === values?.[at];
      if (!values || !template.fields.every(agrees)) misfits.push(column);
      else for (const [at, name] of template.fields.entries()) setField(fields, name, values[at] as string);
    }
    return { image: { ...scope.image, ...fields }, misfits };
  }

  private unchangedOf({ fields: { unchanged } }: WAEvent): string[] | undefined {
    return unchanged?.flatMap((name) => [
      name,
      ...(this.templates.find(([column]) => column === name)?.[1].fields ?? []),
    ]);
  }
}

export const selectorOf = memoizeWeakly((mapping: Mapping) => new Selector(mapping));

/** Whether an update or a delete gives all that its row held before, and not only the key. */
export function hasWholeOldRow({ op, table, image, beforeImage, fields }: WAEvent): boolean {
  if (!table.format.wholeBeforeImages) return false;
  return op === 'delete'
    ? fields.hasOldRow || Object.keys(image).some((name) => !table.key?.includes(name))
    : Boolean(beforeImage);
}

/** Whether an update with no before image may have changed these columns, which a key's cannot be. */
function mayHaveChanged({ op, table: { key } }: WAEvent, columns: readonly string[]): boolean {
  return op === 'update' && key !== undefined && !columns.some((column) => matchName(column, key));
}

function passes(filter: Expression, scope: Scope): boolean | undefined {
  const truth = truthOf(filter.evaluate(scope));
  return truth === null ? false : truth;
}

function withNames(event: WAEvent, names: readonly string[]): WAEvent {
  const nameOf = (place: string) => {
    const name = names[Number(place)];
    if (name !== undefined) return name;
    throw new BadRecord(
      `the record has more than the ${names.length} columns of sourceColumns`,
      'name the rest',
    );
  };
  const renamed = <T>(entries: Iterable<[string, T]>) =>
    [...entries].map(([place, each]) => [nameOf(place), each] as const);
  const imageOf = (image: Struct) => Object.fromEntries(renamed(Object.entries(image)));
  const { key, types } = event.table;
  const { unchanged, blanks, unreadable } = event.fields;
  const table: SourceTable = {
    ...event.table,
    positional: false,
    key: key?.map(nameOf),
    types: types && new Map(renamed(types)),
  };
  return event.with({
    table,
    image: imageOf(event.image),
    beforeImage: event.beforeImage && imageOf(event.beforeImage),
    unchanged: unchanged?.map(nameOf),
    blanks: blanks?.map(nameOf),
    unreadable: unreadable && new Map(renamed(unreadable)),
  });
}
