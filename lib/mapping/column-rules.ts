import { memoizeWeakly } from '../event/memoize.js';
import type { Type } from '../event/schema.js';
import { parseType } from '../event/type-name.js';
import { compileExpression, type Expression } from './expression/index.js';
import { parseKeyTemplate } from './key-template.js';
import { fold } from './names.js';
import { stepsOf } from './path.js';
import type { ColumnSettings, Mapping } from './settings.js';

/** A target column that the mapping names. */
export interface DeclaredColumn {
  readonly name: string;
  readonly settings: ColumnSettings;
  readonly type?: Type;
  readonly expression?: Expression;
  /** The source columns and dotted paths that it reads. */
  readonly reads: readonly string[];
}

export type ColumnRules = ReturnType<typeof columnRulesOf>;

export const rootOf = (path: string) => stepsOf(path)[0] ?? path;

/** What a mapping says about columns, whatever the target. */
export const columnRulesOf = memoizeWeakly((mapping: Mapping) => {
  const { explode } = mapping;
  const declared = Object.entries(mapping.columns ?? {}).map(([name, settings]) => declare(name, settings));
  const copied = declared.flatMap(({ settings }) => settings.from ?? []);
  const isNamesake = among(
    declared.flatMap(({ name, settings }) => (settings.from || settings.expr ? [] : name)),
  );
  const exploded = explode ? [explode.from, explode.as] : [];
  const isTaken = among([...copied, ...Object.keys(mapping.keyTemplates ?? {}), ...exploded]);
  const isElementName = among(explode ? [explode.as, explode.index] : []);
  const isElement = (path: string) => isElementName(rootOf(path));
  const templates = Object.entries(mapping.keyTemplates ?? {}).map(([key, text]) => ({
    key,
    hasField: among(parseKeyTemplate(text).fields),
  }));
  const inherited = (mapping.inherited ?? []).flatMap(({ path, isExclusion }) => (isExclusion ? path : []));
  const excluded = [...mapping.exclude, ...inherited];
  const revealing = templates.filter(({ hasField }) => excluded.some((name) => hasField(name)));
  const readsWholeRows = declared.some(({ expression }) => expression?.reads.has('unnamed'));
  return {
    declared,
    /** It writes source columns that it does not name. */
    passesUnnamed: mapping.otherColumns === 'match' || mapping.restColumn !== undefined || readsWholeRows,
    /** Some expression reads columns without naming them, as `DATA(x)` and `data[n]` do. */
    readsWholeRows,
    isExcluded: among(excluded),
    /** It is excluded, or it is a templated key that holds an excluded field's text. */
    isWithheld: among([...excluded, ...revealing.map(({ key }) => key)]),
    /** A declared column, a key template or `explode` has taken it, so it needs no column of its own. */
    isConsumed: (source: string, exactNames?: boolean) => isNamesake(source) || isTaken(source, exactNames),
    /** Some declared column reads it, or a part of it. */
    isRead: among(
      [...declared.flatMap(({ reads }) => reads), ...exploded].flatMap((path) => [path, rootOf(path)]),
    ),
    /** Whether a path starts at an exploded element or its index. */
    isElement,
    /** The source columns that a name is made from: a template's keys, the exploded list, or itself. */
    originsOf(name: string): string[] {
      if (explode && isElement(name)) return [rootOf(explode.from)];
      const keys = templates.filter(({ hasField }) => hasField(name)).map(({ key }) => key);
      return keys.length > 0 ? keys : [name];
    },
    /** Where in the source's row a path may lead: under `explode`, also into the list. */
    sourcePathsOf(path: string): string[] {
      if (!explode) return [path];
      const [root = '', ...steps] = stepsOf(path);
      if (fold(root) === fold(explode.index)) return [];
      if (fold(root) === fold(explode.as)) return [[explode.from, ...steps].join('.')];
      return [path, `${explode.from}.${path}`];
    },
  };
});

function declare(name: string, settings: ColumnSettings): DeclaredColumn {
  const expression = settings.expr === undefined ? undefined : compileExpression(settings.expr);
  const type = settings.type === undefined ? undefined : parseType(settings.type);
  return { name, settings, type, expression, reads: expression?.paths ?? [settings.from ?? name] };
}

function among(names: readonly string[]): (name: string, exactNames?: boolean) => boolean {
  const [exact, folded] = [new Set(names), new Set(names.map(fold))];
  return (name, exactNames) => (exactNames ? exact.has(name) : folded.has(fold(name)));
}
