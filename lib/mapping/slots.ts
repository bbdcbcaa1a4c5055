import { type Diagnosis, throwAny } from '../event/errors.js';
import type { Column, Schema } from '../event/schema.js';
import { columnRulesOf, type DeclaredColumn } from './column-rules.js';
import { maskerOf } from './mask/masker.js';
import type { MaskRule } from './mask/rules.js';
import { fold, missingColumn, nameMatcher } from './names.js';
import type { Mapping } from './settings.js';

/** A target column that the mapping fills. */
export interface Slot {
  /** In the schema's columns. */
  readonly index: number;
  readonly column: Column;
  /** Undefined for a column that matches by name. */
  readonly declared?: DeclaredColumn;
  readonly isRest: boolean;
  readonly isKey: boolean;
  readonly isElement: boolean;
  readonly isMasked: boolean;
  /** The source columns and dotted paths that it reads, as the mapping or the target spells them. */
  readonly reads: readonly string[];
}

export interface SlotPlan {
  readonly slots: readonly Slot[];
  /** In the order of the schema's key, less any of its columns that nothing fills. */
  readonly keySlots: readonly Slot[];
  /** Declared columns that a growing target lacks so far, because no value has shown their type. */
  readonly awaited: readonly DeclaredColumn[];
}

/** Settles what fills each of a target's columns, or throws a `SetupError` with every problem. */
export function planSlots(mapping: Mapping, schema: Schema): SlotPlan {
  const problems: Diagnosis[] = [];
  const { named, awaited } = placeDeclared(mapping, schema, problems);
  const { isElement, isExcluded } = columnRulesOf(mapping);
  const masker = maskerOf(mapping);
  const slots = schema.columns.flatMap((column, index): Slot[] => {
    const declared = named.get(column.name);
    const isRest = declared !== undefined && declared.name === mapping.restColumn;
    const isIndex = mapping.explode !== undefined && fold(column.name) === fold(mapping.explode.index);
    const byName = isIndex || (mapping.otherColumns === 'match' && !isExcluded(column.name));
    if (column.generated || !(declared || byName)) return [];
    const reads = declared?.reads ?? [column.name];
    const masks =
      isRest || declared?.expression?.reads.has('unnamed')
        ? masker.rules
        : reads.flatMap((path) => masker.touching(path));
    const isKey = schema.key?.includes(column.name) ?? false;
    const lossy = masks.find(({ mask }) => mask.method !== 'hmac');
    if (isKey && lossy) {
      problems.push({
        problem: `the ${lossy.mask.method} mask on "${lossy.path}" could give two rows the same key "${column.name}"`,
        remedy: `use hmac${orLift(lossy)}`,
      });
    }
    const whole = declared?.expression ? undefined : reads[0] && masker.covering(reads[0]);
    if (whole && whole.mask.method !== 'drop' && !['string', 'json', 'list'].includes(column.type.kind)) {
      problems.push({
        problem: `the mask on "${whole.path}" gives text, and column "${column.name}" is ${column.type.kind}`,
        remedy: `use a text column, or drop${orLift(whole)}`,
      });
    }
    const isMasked = masks.length > 0;
    return [{ index, column, declared, isRest, isKey, reads, isElement: reads.some(isElement), isMasked }];
  });
  const hasElementKey = slots.some((slot) => slot.isKey && slot.isElement);
  if (mapping.explode && mapping.sql?.mode !== 'log' && schema.key?.length && !hasElementKey) {
    const { index, as } = mapping.explode;
    problems.push({
      problem: "the key does not tell a list's elements apart",
      remedy: `add "${index}" to it, or declare a key column as ${as}.<field>`,
    });
  }
  // Without its list, every parent would seem to have lost its rows.
  const needed = [...(schema.key ?? []).filter((name) => !named.has(name)), mapping.explode?.from];
  for (const rule of needed.map((path) => (path === undefined ? undefined : masker.covering(path)))) {
    if (!rule?.from || rule.mask.method !== 'drop') continue;
    problems.push({
      problem: `"${rule.path}" is left out, and the key or explode needs it`,
      remedy: `change this mapping${orLift(rule)}`,
    });
  }
  throwAny(problems);
  const keySlots = (schema.key ?? []).flatMap(
    (name) => slots.find(({ column }) => column.name === name) ?? [],
  );
  return { slots, keySlots, awaited };
}

function orLift({ from, path }: MaskRule): string {
  return from ? `, or lift what mapping "${from}" passes on with mask: { ${path}: none }` : '';
}

function placeDeclared(mapping: Mapping, schema: Schema, problems: Diagnosis[]) {
  const columns = new Map(schema.columns.map((column) => [column.name, column]));
  const columnFor = nameMatcher(columns.keys());
  const named = new Map<string, DeclaredColumn>();
  const awaited: DeclaredColumn[] = [];
  const rest: DeclaredColumn[] = mapping.restColumn
    ? [{ name: mapping.restColumn, settings: {}, type: { kind: 'json' }, reads: [] }]
    : [];
  const mayGrow = mapping.parquet !== undefined || mapping.sql?.create;
  for (const declared of [...columnRulesOf(mapping).declared, ...rest]) {
    const name = columnFor(declared.name);
    const rival = name === undefined ? undefined : named.get(name);
    if (name === undefined) {
      if (mayGrow && !declared.type && !declared.expression) awaited.push(declared);
      else problems.push(missingColumn('the target', declared.name, columns.keys()));
    } else if (rival) {
      problems.push({
        problem: `"${rival.name}" and "${declared.name}" both name the column "${name}"`,
        remedy: 'remove one',
      });
    } else if (columns.get(name)?.generated) {
      problems.push({
        problem: `the database computes column "${name}"`,
        remedy: 'take it out of the mapping',
      });
    } else named.set(name, declared);
  }
  return { named, awaited };
}
