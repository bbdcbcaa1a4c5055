import type { Diagnosis } from '../../event/errors.js';
import { BadRecord, orBadRecord, unlessBad } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import type { SourceTable } from '../../event/wa-event.js';
import { rootOf } from '../../mapping/column-rules.js';
import { namesIn, slotsHolding } from '../../mapping/erased-changes.js';
import { Scope } from '../../mapping/expression/scope.js';
import { parseKeyTemplate } from '../../mapping/key-template.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { fold } from '../../mapping/names.js';
import type { Projection } from '../../mapping/projection.js';
import { Identities } from '../../mapping/row-change.js';
import { RowReader } from '../../mapping/row-reader.js';
import { Selector, selectorOf } from '../../mapping/select.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Slot } from '../../mapping/slots.js';
import type { Subject } from './request.js';

/** How one source key shows in one target. */
export interface Trace {
  readonly subject: Subject;
  /** What its rows hold, by column index. Empty when the target's columns cannot pick them out. */
  readonly cells: ReadonlyMap<number, Value>;
  /** The digests by which the target may know its source row, each with the name that gave it. */
  readonly sourceKeys: readonly { readonly table: SourceTable; readonly digest: string }[];
  /** Given where another source key could have the same cells: what this one loses; see `RowChange.owner`. */
  readonly loss?: string;
  /** A row with those cells may well be another's, so it goes only if its owner shows whose it is. */
  readonly needsOwner: boolean;
  /** The mapping has a template for a column that was not given, so this may be only part of the key. */
  readonly mayBePart: boolean;
}

export interface Traced {
  readonly mapping: Mapping;
  readonly schema: Schema;
  readonly projection: Projection;
  /** The names that the target may know the source by. The first is for expressions to read. */
  readonly spellings: readonly SourceTable[];
  /** Other tables' or entities' rows are there too, and only a column can tell them apart. */
  readonly mixesTables?: boolean;
}

/** Undefined when the target can hold no row of this key. */
export function traceOf(subject: Subject, target: Traced): Trace | undefined {
  const { mapping, schema, projection, spellings, mixesTables } = target;
  const table = spellings[0] as SourceTable;
  const named = selectorOf(mapping).select(subject.eventIn(table))?.event;
  if (!named) return undefined;

  const given = new Set(Object.keys(named.image).map(fold));
  const known = [...projection.slots.values()].filter((slot) => isMadeFrom(given, slot, target));
  const scope = Scope.of(
    maskerOf(mapping).apply(named, projection.tokenise),
    maskerOf(mapping).reading,
    named,
  );
  const read = (slot: Slot) => {
    const reader = new RowReader(mapping, schema, [slot], table.format, {
      unmatched: new Set(),
      matched: new Map(),
    });
    return orBadRecord(() => reader.read(scope, { mustFit: 'all', defaults: 'all' })[slot.index] ?? null);
  };
  const values = new Map(known.map((slot) => [slot, read(slot)]));
  if (known.some((slot) => slot.isKey && values.get(slot) instanceof BadRecord)) return undefined;
  const filled = known.filter(
    (slot) => values.get(slot) !== null && !(values.get(slot) instanceof BadRecord),
  );

  // The key's columns are in every row, while a copy may have been added later.
  const inKey = filled.filter(({ isKey }) => isKey);
  const keepsAll = (slots: readonly Slot[]) => subject.names.every((name) => copiesOf(name, slots, mapping));
  const copies = subject.names.flatMap((name) =>
    copiesOf(name, inKey, mapping) ? [] : (copiesOf(name, filled, mapping) ?? []),
  );
  const labels = mixesTables ? filled.filter(({ reads }) => reads.length === 0) : [];
  const chosen = [...inKey, ...copies, ...labels];
  const isKept = keepsAll(chosen);
  const hasKey = projection.key.length > 0 && inKey.length === projection.key.length;
  const isTaken = isKept || isTakenByKey(subject, mapping, table);
  if (isTaken === false) return undefined;

  const tells = (isKept || hasKey) && (!mixesTables || labels.length > 0);
  const loss = unlessBad(() => projection.apply(subject.eventIn(table)))?.owner ?? '';
  // Such as the text 7 in an int column, which 007 would give too.
  const isConverted = inKey.some(
    (slot) => typeof scope.find(slot.reads[0] ?? '') === 'string' && typeof values.get(slot) !== 'string',
  );
  const identities = new Identities(mapping, projection.tokenise);
  return {
    subject,
    cells: new Map(tells ? chosen.map((slot) => [slot.index, values.get(slot) as Value]) : []),
    sourceKeys: spellings.flatMap((each) =>
      ordersOf(subject.names).map((key) => ({
        table: each,
        digest: identities.sourceKeyOf(subject.eventIn({ ...each, key }), 'after') as string,
      })),
    ),
    loss: hasKey && (!isKept || (!copies.length && (loss || isConverted))) ? loss : undefined,
    mayBePart: Object.keys(mapping.keyTemplates ?? {}).some((column) => !given.has(fold(column))),
    needsOwner: !isKept && !(isTaken && inKey.some(({ reads }) => reads.length > 0)),
  };
}

/** Whether the given columns decide a slot's value, and no mask blurs it. */
function isMadeFrom(given: ReadonlySet<string>, slot: Slot, { mapping, mixesTables }: Traced): boolean {
  const { isRest, isElement, reads, declared } = slot;
  const extras = [...(declared?.expression?.reads ?? [])];
  const isPlain = (path: string) =>
    maskerOf(mapping)
      .touching(path)
      .every(({ mask }) => mask.method === 'hmac');
  return (
    !isRest &&
    !isElement &&
    extras.every((input) => input === 'table' && mixesTables) &&
    reads.every((path) => given.has(fold(path)) && isPlain(path))
  );
}

/** The slots that hold all of a source column: a copy of it, or of each field of its template. */
function copiesOf(
  column: string,
  slots: readonly Slot[],
  { keyTemplates = {} }: Mapping,
): Slot[] | undefined {
  const copyOf = (name: string) => {
    const alike = slots.filter(
      ({ declared, reads }) => !declared?.expression && fold(reads[0] ?? '') === fold(name),
    );
    return alike.find(({ reads }) => reads[0] === name) ?? alike[0];
  };
  const template = Object.entries(keyTemplates).find(([name]) => fold(name) === fold(column))?.[1];
  const choices = [[column], ...(template === undefined ? [] : [parseKeyTemplate(template).fields])];
  return choices.map((names) => names.map(copyOf)).find((found) => found.every((slot) => slot !== undefined));
}

/** Whether the mapping takes the row. Undefined when that depends on more than its key. */
function isTakenByKey(subject: Subject, mapping: Mapping, table: SourceTable): boolean | undefined {
  const selector = new Selector({ ...mapping, absent: 'unchanged' });
  const named = selector.select(subject.eventIn(table))?.event;
  const given = new Set(Object.keys(named?.image ?? {}).map(fold));
  if (!named || !selector.paths.every((path) => given.has(fold(rootOf(path))))) return undefined;
  if (mapping.where !== undefined && selector.paths.length === 0) return undefined;
  return unlessBad(() => selector.matches(named.with({ op: 'update' })));
}

const MAX_SHUFFLED = 5;

/** A source key's digest depends on the order of its columns, which the user need not know. */
function ordersOf(names: readonly string[]): string[][] {
  if (names.length < 2 || names.length > MAX_SHUFFLED) return [[...names]];
  return names.flatMap((name, at) => ordersOf(names.toSpliced(at, 1)).map((rest) => [name, ...rest]));
}

/** A column that holds a source column's values: all of it, or the part of a document at `path`. */
export interface Holder {
  readonly index: number;
  readonly path: readonly string[];
  /** Why it cannot be cleared, if it cannot. */
  readonly obstacle?: Diagnosis;
}

const REBUILD = 'write a new target with the mask, and drop this one';

/** Also a column of that name that the mapping no longer fills. */
export function holdersOf(
  column: string,
  { mapping, schema, projection }: Omit<Traced, 'spellings'>,
): Holder[] {
  const holdings = slotsHolding(column, mapping, projection);
  const [root = '', ...deeper] = namesIn(column);
  return schema.columns.flatMap(({ name, generated, notNull }, index): Holder[] => {
    const slot = projection.slots.get(index);
    const isLeftOver = !slot && !generated && fold(name) === fold(root);
    const path = isLeftOver ? deeper : holdings.find((each) => each.slot === slot)?.path;
    const refusal = (why: string, remedy: string) => [
      { index, path: [], obstacle: { problem: `"${name}" ${why}`, remedy } },
    ];
    if (!path)
      return slot?.declared?.expression?.reads.has('unnamed')
        ? refusal('is computed from whole rows, and may hold the column', REBUILD)
        : [];
    if (slot?.isKey) return refusal('is part of the key', REBUILD);
    return notNull && !path.length
      ? refusal('is NOT NULL', 'allow null in it, and erase again')
      : [{ index, path }];
  });
}
