import { BadRecord, SetupError } from '../event/errors.js';
import type { Column, Schema, Type } from '../event/schema.js';
import { Temporal } from '../event/temporal.js';
import { formatType } from '../event/type-name.js';
import { isNumeric, isStruct, type Value } from '../event/value.js';
import type { SourceTable, WAEvent } from '../event/wa-event.js';
import { type ColumnRules, columnRulesOf, type DeclaredColumn } from './column-rules.js';
import { elementsOf } from './explode.js';
import { Scope } from './expression/scope.js';
import { BOOLEAN, DECIMAL, INT, JSON_TYPE, STRING } from './expression/term.js';
import { parseKeyTemplate } from './key-template.js';
import { type Masker, maskerOf } from './mask/masker.js';
import { fold, matchName, nameMatcher, styledName } from './names.js';
import { findColumn } from './path.js';
import { selectorOf } from './select.js';
import type { Mapping } from './settings.js';

/**
 * The columns that a new table or a lake file needs for these events. Types come from the mapping,
 * the source's declarations or the wire, never from how a value looks. Bad records are skipped.
 */
export function proposeSchema(mapping: Mapping, events: Iterable<WAEvent>): Schema {
  const proposal = new Proposal(mapping);
  for (const event of events) {
    try {
      proposal.add(event);
    } catch (error) {
      // Applying the event raises the same error, where the sink can act on it.
      if (!(error instanceof BadRecord || error instanceof SetupError)) throw error;
    }
  }
  return proposal.schema();
}

const BINARY: Type = { kind: 'binary' };
const TIMES = {
  date: { kind: 'date' },
  time: { kind: 'time' },
  datetime: { kind: 'datetime' },
  timestamp: { kind: 'timestamp' },
} as const;

function wireTypeOf(value: Value | undefined): Type | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === 'string') return STRING;
  if (typeof value === 'boolean') return BOOLEAN;
  if (isNumeric(value)) return DECIMAL;
  if (value instanceof Temporal) return TIMES[value.kind];
  return value instanceof Uint8Array ? BINARY : JSON_TYPE;
}

/** Notes a type under a name. Text holds any two that disagree. */
function note<K>(types: Map<K, Type>, name: K, type: Type | undefined): void {
  const known = types.get(name);
  if (!type || known === type) return;
  if (!known) types.set(name, type);
  else if (formatType(known) !== formatType(type)) types.set(name, STRING);
}

class Proposal {
  private readonly rules: ColumnRules;
  private readonly masker: Masker;
  /** Declared columns whose type only a value can show. */
  private readonly untyped: readonly DeclaredColumn[];
  private readonly tableTypes = new Map<string, Type>();
  private readonly wireTypes = new Map<string, Type>();
  private readonly pathTypes = new Map<DeclaredColumn, Type>();
  private table: SourceTable | undefined;
  private hasPlainElements = false;

  constructor(private readonly mapping: Mapping) {
    this.rules = columnRulesOf(mapping);
    this.masker = maskerOf(mapping);
    this.untyped = this.rules.declared.filter(({ type, expression }) => !type && !expression);
  }

  add(decoded: WAEvent): void {
    const selector = selectorOf(this.mapping);
    const selected = selector.select(decoded);
    if (!selected || selected.op === 'truncate') return;
    const { event, op } = selected;
    if (event.table.types !== this.table?.types) {
      for (const [name, type] of event.table.types ?? []) this.tableTypes.set(name, type);
    }
    this.table = event.table;
    // Only the masks' effect on types matters here, so no token is computed.
    const masked = this.masker.apply(event, () => '');
    const scope = Scope.of(masked, this.mapping, event);
    if (op === 'delete' && this.mapping.where) {
      // A delete passes any filter, so it may be another kind of row, whose columns are not wanted.
      this.observeKey(scope);
      if (op === event.op && selector.matches(event) === false) return;
    }
    if (op === event.op) this.observeRow(scope);
    const before =
      op !== event.op || this.mapping.sql?.mode === 'log' || scope.isPartial ? scope.before : undefined;
    if (before) this.observeRow(before);
  }

  schema(): Schema {
    const { restColumn, explode } = this.mapping;
    const sourceFor = nameMatcher(this.tableTypes.keys());
    const declared = this.rules.declared.flatMap((column) => {
      const type = this.declaredType(column, sourceFor);
      return type ? { name: column.name, type } : [];
    });
    const columns: Column[] = [...declared, ...this.matchedColumns()];
    if (explode && !this.rules.isConsumed(explode.index)) columns.push({ name: explode.index, type: INT });
    if (restColumn) columns.push({ name: restColumn, type: JSON_TYPE });
    const key = this.keyAmong(columns.map(({ name }) => name));
    return key ? { columns, key } : { columns };
  }

  private observeKey(scope: Scope): void {
    const names = [...this.sourceKey(), ...(this.mapping.keyColumns ?? [])];
    const reads = this.rules.declared
      .filter(({ name }) => names.includes(name))
      .flatMap((column) => column.reads);
    const wanted = new Set([...names, ...reads].map(fold));
    this.observe(
      scope.over(Object.fromEntries(Object.entries(scope.image).filter(([name]) => wanted.has(fold(name))))),
    );
  }

  private observeRow(scope: Scope): void {
    this.observe(scope);
    const { explode } = this.mapping;
    if (!explode) return;
    for (const image of elementsOf(scope, explode) ?? []) {
      const element = image[explode.as];
      if (element !== null && !isStruct(element)) this.hasPlainElements = true;
      this.observe(scope.over(image));
    }
  }

  private observe(scope: Scope): void {
    const { image } = scope;
    if (this.mapping.otherColumns === 'match') {
      for (const name in image) note(this.wireTypes, name, wireTypeOf(image[name]));
    }
    for (const column of this.untyped) {
      const { from } = column.settings;
      const value = from === undefined ? findColumn(image, column.name, false) : scope.readPath(from);
      note(this.pathTypes, column, wireTypeOf(value));
    }
  }

  private declaredType(
    column: DeclaredColumn,
    sourceFor: (name: string) => string | undefined,
  ): Type | undefined {
    const { type, expression, settings } = column;
    const [path = ''] = column.reads;
    if (expression) return type ?? expression.type ?? STRING;
    if (this.masker.covering(path)?.mask.method === 'drop') return type;
    if (type) return type;
    if (path === this.mapping.explode?.index) return INT;
    if (settings.epoch) return settings.epoch === 'days' ? TIMES.date : TIMES.timestamp;
    if (settings.encoding) return BINARY;
    const stated = this.tableTypes.get(sourceFor(path) ?? path);
    return this.afterMasks(path, stated ?? this.pathTypes.get(column) ?? wireTypeOf(settings.default));
  }

  private afterMasks(path: string, type: Type | undefined): Type | undefined {
    const whole = this.masker.covering(path);
    if (whole) return whole.mask.method === 'drop' ? undefined : STRING;
    return type && this.masker.touching(path).length > 0 ? JSON_TYPE : type;
  }

  private matchedColumns(): Column[] {
    const { mapping, rules } = this;
    if (mapping.otherColumns !== 'match') return [];
    const { restColumn, explode, keyColumns = [] } = mapping;
    const claimed = [...rules.declared.map(({ name }) => name), restColumn, explode?.index];
    const taken = new Set(claimed.flatMap((name) => (name === undefined ? [] : fold(name))));
    const isWanted = (name: string) =>
      !rules.isConsumed(name, this.table?.format.exactNames) ||
      keyColumns.some((key) => fold(key) === fold(name)) ||
      (name === explode?.as && this.hasPlainElements);
    const ownPrefix = this.table?.format.ownPrefix;
    const names = [...new Set([...this.tableTypes.keys(), ...this.wireTypes.keys()])];
    return this.inStableOrder(names)
      .filter((name) => !taken.has(fold(name)) && !rules.isExcluded(name) && isWanted(name))
      .filter((name) => !ownPrefix || !name.startsWith(ownPrefix))
      .flatMap((name) => {
        const type = this.afterMasks(name, this.tableTypes.get(name) ?? this.wireTypes.get(name));
        return type ? { name, type } : [];
      });
  }

  /** DynamoDB's attributes come in no set order, so they are sorted, after the key. */
  private inStableOrder(names: string[]): string[] {
    if (!this.table?.format.hasItems) return names;
    return [...new Set([...this.sourceKey().filter((name) => names.includes(name)), ...names.sort()])];
  }

  private keyAmong(names: readonly string[]): string[] | undefined {
    const { keyColumns, explode } = this.mapping;
    const styledAs = (name: string) => names.find((each) => styledName(this.mapping, each) === name);
    if (keyColumns) return keyColumns.map((name) => matchName(name, names) ?? styledAs(name) ?? name);
    const targetOf = (source: string) => {
      const copy = this.rules.declared.find(
        ({ expression, reads }) => !expression && fold(reads[0] ?? '') === fold(source),
      );
      if (copy) return names.find((name) => name === copy.name);
      return names.find(
        (name) => name === source && !this.rules.declared.some((column) => column.name === name),
      );
    };
    const parts = (this.table?.key ?? []).flatMap((source) => {
      const hasTemplate = matchName(source, Object.keys(this.mapping.keyTemplates ?? {})) !== undefined;
      return targetOf(source) ?? (hasTemplate ? this.fieldsOf(source).map(targetOf) : [undefined]);
    });
    if (parts.length === 0) return undefined;
    const key = [...new Set([...parts, ...(explode ? [targetOf(explode.index)] : [])])];
    return key.every((name) => name !== undefined) ? key : undefined;
  }

  /** The source's key columns, each with the fields that a template makes of it. */
  private sourceKey(): string[] {
    return (this.table?.key ?? []).flatMap((name) => [name, ...this.fieldsOf(name)]);
  }

  private fieldsOf(source: string): readonly string[] {
    const template = Object.entries(this.mapping.keyTemplates ?? {}).find(
      ([key]) => fold(key) === fold(source),
    );
    return template ? parseKeyTemplate(template[1]).fields : [];
  }
}
