import { coercerFor } from '../event/coerce.js';
import { type Conversion, conversionFrom, conversionsFor } from '../event/conversions.js';
import { asBadRecord, BadRecord, located } from '../event/errors.js';
import type { Conventions, Extremes, Reader, Schema, Type } from '../event/schema.js';
import { field, setField, type Value } from '../event/value.js';
import type { Format } from '../event/wa-event.js';
import { rootOf } from './column-rules.js';
import type { Scope } from './expression/scope.js';
import { maskerOf } from './mask/masker.js';
import { descend } from './path.js';
import type { Mapping } from './settings.js';
import { type Findings, type Shape, Shapes, type SlotSource } from './shapes.js';
import type { Slot } from './slots.js';

/** Coerced values in the order of a `Schema`'s columns. Undefined where the image has no such column. */
export type MappedRow = (Value | undefined)[];

/** Which cells to read, and how strictly. */
export interface Pass {
  readonly keysOnly?: boolean;
  /** The cells whose misfit is a bad record. Any other becomes undefined. */
  readonly mustFit: 'all' | 'key' | 'none';
  /** The cells that take their default when the image lacks the column. */
  readonly defaults: 'all' | 'key' | 'none';
  /** The new row. Where it has a cell and a whole old image lacks the column, the old value was null. */
  readonly beside?: MappedRow;
}

type Fit = (value: Value) => Value;

/** Fills a target's rows from the images of one wire format. */
export class RowReader {
  private readonly shapes: Shapes;
  private readonly fits: readonly Fit[];
  private readonly keyReaders: readonly (Reader | undefined)[];
  private readonly blank: MappedRow;

  constructor(
    private readonly mapping: Mapping,
    schema: Schema,
    private readonly slots: readonly Slot[],
    format: Format,
    findings: Findings,
  ) {
    this.shapes = new Shapes(mapping, schema, slots, format, findings);
    this.fits = slots.map((slot) => fitOf(slot, conventionsOf(slot, mapping, format)));
    this.keyReaders = slots.map((slot) =>
      slot.isKey
        ? format.conventions.readerFor?.(
            slot.declared?.type ?? slot.column.type,
            conventionsOf(slot, mapping, format),
          )
        : undefined,
    );
    this.blank = schema.columns.map(() => undefined);
  }

  /** Under `explode`, the element's columns are read only for an element. */
  read(scope: Scope, pass: Pass, isElement = false): MappedRow {
    const { slots, fits } = this;
    const shape = this.shapes.of(scope.image);
    const row = this.blank.slice();
    const conversions = conversionsFor(scope.event?.table.types);
    for (let at = 0; at < slots.length; at++) {
      const slot = slots[at] as Slot;
      if ((pass.keysOnly && !slot.isKey) || (slot.isElement && !isElement)) continue;
      try {
        let value = this.find(slot, shape, at, scope);
        if (conversions) value = converted(value, slot, shape.sources[at], conversions);
        if (value === undefined || (value === null && slot.declared?.expression)) {
          value = this.standIn(slot, value, shape.sources[at] !== undefined, scope, pass);
        }
        if (value !== undefined) row[slot.index] = (fits[at] as Fit)(value);
      } catch (error) {
        if (!(error instanceof BadRecord) || appliesTo(slot, pass.mustFit)) {
          throw located(`column "${slot.column.name}"`, error);
        }
      }
    }
    return row;
  }

  /** What the source meant for a key column, however it spelt it, before it was made to fit. */
  unfitted(scope: Scope, slot: Slot): Value | undefined {
    try {
      const shape = this.shapes.of(scope.image);
      const at = this.slots.indexOf(slot);
      const conversions = conversionsFor(scope.event?.table.types);
      const found = this.find(slot, shape, at, scope);
      const value = conversions ? converted(found, slot, shape.sources[at], conversions) : found;
      return value === undefined || value === null ? value : (this.keyReaders[at]?.(value) ?? value);
    } catch (error) {
      return void asBadRecord(error);
    }
  }

  /** An update's old row. */
  readBeside(old: Scope, row: MappedRow): MappedRow {
    return this.read(old, { mustFit: 'none', defaults: 'all', beside: row });
  }

  /** The slots that `row` lacks because the image left their source unchanged. */
  unknownIn(scope: Scope, row: MappedRow): Slot[] {
    return this.slots.filter(
      (slot) => row[slot.index] === undefined && !slot.isElement && isUnknown(slot, scope),
    );
  }

  private find(slot: Slot, shape: Shape, at: number, scope: Scope): Value | undefined {
    const source = shape.sources[at];
    if (!source) return slot.isRest ? this.restOf(shape, scope) : slot.declared?.expression?.evaluate(scope);
    if (source.rival !== undefined) throw this.shapes.ambiguous(slot, source);
    if (!source.steps) return scope.image[source.name];
    return descend(scope.readDocument(source.name) as Value, source.steps);
  }

  /** For a missing value: the default, unless the value is only unknown. */
  private standIn(
    slot: Slot,
    missing: null | undefined,
    hasRoot: boolean,
    scope: Scope,
    pass: Pass,
  ): Value | undefined {
    const isDeleteKey = slot.isKey && pass.defaults === 'key' && !slot.declared?.expression;
    if (missing === undefined && !hasRoot && !isDeleteKey && isUnknown(slot, scope)) return undefined;
    const fallback = slot.declared?.settings.default;
    if (fallback !== undefined && appliesTo(slot, pass.defaults)) return fallback;
    if (pass.beside?.[slot.index] !== undefined) return null;
    // A document that came without the field has lost it, even in an update that is partial.
    return hasRoot && scope.hasGaps ? null : missing;
  }

  private restOf(shape: Shape, scope: Scope): Value | undefined {
    const { image, event } = scope;
    const isIncomplete = event?.op === 'update' && scope.hasGaps;
    if (shape.rest.length === 0 && scope.isPartial) return undefined;
    const rest: Record<string, Value> = {};
    for (const name of shape.rest) setField(rest, name, scope.readDocument(name) as Value);
    if (!isIncomplete) return rest;
    const unchanged = this.shapes
      .ofNames(scope.columns)
      .rest.filter((name) => field(image, name) === undefined && scope.isUnknown(name));
    if (shape.rest.length === 0 && unchanged.length > 0) return undefined;
    if (scope.isPartial && !event.table.types && !this.mapping.sourceColumns) {
      throw new BadRecord(
        'an update may hold only some of its columns',
        'list them all in sourceColumns, or set absent: null if updates are whole',
      );
    }
    const lost = unchanged.find((name) => !maskerOf(this.mapping).covering(name));
    if (lost === undefined) return rest;
    throw new BadRecord(
      `the update leaves out "${lost}", which the document would lose`,
      'give it a column of its own, or have the source send whole rows',
    );
  }
}

/** A whole source column's value in the form that its type has in the slot's column. */
function converted(
  value: Value | undefined,
  { isMasked, column, declared }: Slot,
  source: SlotSource | undefined,
  conversions: ReadonlyMap<string, Conversion>,
): Value | undefined {
  const convert = source && !source.steps && !isMasked ? conversions.get(source.name) : undefined;
  return convert && value !== undefined ? convert(value, column.type, declared?.type) : value;
}

function appliesTo(slot: Slot, cells: 'all' | 'key' | 'none'): boolean {
  return cells === 'all' || (cells === 'key' && slot.isKey);
}

function isUnknown({ declared, isRest, reads }: Slot, scope: Scope): boolean {
  if (!scope.hasGaps) return false;
  if (isRest || declared?.expression) return true;
  return reads.some((path) => scope.isUnknown(path) || scope.isUnknown(rootOf(path)));
}

function conventionsOf(
  { declared, isMasked }: Slot,
  { timeZone, replaceNul }: Mapping,
  format: Format,
): Conventions {
  const { conventions } = format;
  return {
    ...conventions,
    timeZone,
    replaceNul,
    epoch: declared?.settings.epoch ?? conventions.epoch,
    binaryText: declared?.settings.encoding ?? conventions.binaryText,
    jsonText: conventions.jsonText && !isMasked,
  };
}

function fitOf({ column, declared }: Slot, conventions: Conventions): Fit {
  const toTarget = coercerFor(column.type, conventions);
  if (!declared?.type) return toTarget;
  // A declared type must not refuse what the column itself can hold.
  const { unbounded, keepsZero } = column.type as Extremes;
  const toDeclared = coercerFor({ unbounded, keepsZero, ...declared.type } as Type, conventions);
  const convert = conversionFrom(declared.type);
  return (value) => toTarget(convert ? convert(toDeclared(value), column.type) : toDeclared(value));
}
