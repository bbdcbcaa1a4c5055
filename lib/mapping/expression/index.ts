import type { Struct } from '../../event/value.js';
import { Compiler } from './compiler.js';
import { truthOf } from './logic.js';
import { parse } from './parser.js';
import { Scope } from './scope.js';
import { Mistake } from './syntax.js';
import type { ExtraInput, Term } from './term.js';

export interface Expression extends Term {
  /** The columns and dotted paths that it names. */
  readonly paths: readonly string[];
  readonly reads: ReadonlySet<ExtraInput>;
}

/** Throws a `SetupError` that points at the character. Evaluating throws only `BadRecord`. */
export function compileExpression(text: string): Expression {
  return build(text, { hasEvent: true, isFilter: false });
}

/** {@link compileExpression} for a condition. */
export function compileFilter(text: string): Expression {
  return build(text, { hasEvent: true, isFilter: true });
}

export interface Predicate {
  (row: Struct): boolean;
  /** The columns and dotted paths that it names, for callers that know the rows' columns. */
  readonly paths: readonly string[];
}

/** A condition over plain rows. A missing column is null, and a null result is false. */
export function compilePredicate(text: string): Predicate {
  const { evaluate, paths } = build(text, { hasEvent: false, isFilter: true });
  const holds = (row: Struct) => truthOf(evaluate(new Scope(row, false))) === true;
  return Object.assign(holds, { paths });
}

function build(text: string, { hasEvent, isFilter }: { hasEvent: boolean; isFilter: boolean }): Expression {
  try {
    const compiler = new Compiler(hasEvent);
    const { evaluate, type } = compiler.compile(parse(text));
    if (isFilter && type && type.kind !== 'boolean') {
      throw new Mistake("a filter must be true or false; compare the value, as in status = 'OPEN'", 0);
    }
    return { evaluate, type, paths: [...compiler.paths], reads: compiler.reads };
  } catch (error) {
    throw error instanceof Mistake ? error.shownIn(text) : error;
  }
}
