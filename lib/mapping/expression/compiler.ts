import { coerce } from '../../event/coerce.js';
import { SetupError } from '../../event/errors.js';
import type { Type } from '../../event/schema.js';
import { parseType } from '../../event/type-name.js';
import { isNumeric, type Value } from '../../event/value.js';
import { suggest } from '../names.js';
import { descend } from '../path.js';
import { ARITHMETIC } from './arithmetic.js';
import { buildEventCall, EVENT_FUNCTIONS } from './event-functions.js';
import { COMPARISONS, isEqual, LOGIC, NULL, sharedType, truthOf } from './logic.js';
import type { Scope } from './scope.js';
import { type Call, Mistake, type Node } from './syntax.js';
import { BOOLEAN, type Builtin, DECIMAL, type ExtraInput, STRING, type Term } from './term.js';
import { TEXT } from './text.js';
import { TIME, UNITS } from './time.js';

const MAX_CHAIN = 256;
const BUILTINS: Record<string, Builtin> = { ...COMPARISONS, ...LOGIC, ...ARITHMETIC, ...TEXT, ...TIME };
const FUNCTION_NAMES = Object.keys({ ...BUILTINS, ...EVENT_FUNCTIONS }).filter((name) => /^\w+$/.test(name));

type NodeOf<Kind> = Extract<Node, { kind: Kind }>;

/** Turns a syntax tree into closures, and notes what they read. */
export class Compiler {
  readonly paths = new Set<string>();
  readonly reads = new Set<ExtraInput>();
  private depth = 0;

  constructor(private readonly hasEvent: boolean) {}

  compile(node: Node): Term {
    if (++this.depth > MAX_CHAIN)
      throw new Mistake(`an expression may chain ${MAX_CHAIN} operations at most; use IN or CONCAT`, node.at);
    const term = this.build(node);
    this.depth--;
    return term;
  }

  private build(node: Node): Term {
    switch (node.kind) {
      case 'literal':
        return literal(node.value);
      case 'column':
      case 'member':
        return this.path(node);
      case 'numbered':
        return this.numbered(node);
      case 'cast':
        return this.cast(node);
      case 'case':
        return this.choice(node);
      case 'call':
        return this.call(node);
    }
  }

  private path(node: Node): Term {
    const steps: string[] = [];
    let root = node;
    for (; root.kind === 'member'; root = root.of) steps.unshift(root.step);
    if (root.kind === 'column') this.paths.add([root.name, ...steps].join('.'));
    const name = root.kind === 'column' ? root.name : undefined;
    if (steps.length === 0 && name !== undefined) return column(name);
    const start: Term =
      name === undefined ? this.compile(root) : { evaluate: (scope) => scope.readDocument(name) };
    return { evaluate: whenKnown(start, (value) => descend(value, steps) ?? null) };
  }

  private numbered({ image, number, at }: NodeOf<'numbered'>): Term {
    if (image === 'before') this.needEvent('before[n]', at);
    if (image === 'before') this.reads.add('change');
    this.reads.add('unnamed');
    return {
      evaluate(scope) {
        const name = scope.columns[number];
        if (name !== undefined && scope.reading.withholds?.(name)) return null;
        if (image === 'data')
          return name === undefined ? (scope.isPartial ? undefined : null) : scope.read(name);
        return name === undefined ? null : (scope.before?.find(name) ?? null);
      },
    };
  }

  private cast({ of, type: name, at }: NodeOf<'cast'>): Term {
    const type = typeNamed(name, at);
    const operand = readAs(this.compile(of), type);
    return { type, evaluate: whenKnown(operand, (value, { timeZone }) => coerce(value, type, { timeZone })) };
  }

  private choice(node: NodeOf<'case'>): Term {
    const subject = node.subject && this.compile(node.subject);
    if (node.subject) refuseLiterals([node.subject, ...node.branches.map(([when]) => when)]);
    const branches = node.branches.map(([when, then]) => ({
      test: this.compile(when),
      result: this.compile(then),
    }));
    const otherwise = node.otherwise ? this.compile(node.otherwise) : NULL;
    return {
      type: sharedType([...branches.map(({ result }) => result), otherwise]),
      evaluate: whenKnown(subject ?? NULL, (wanted, scope) => {
        for (const { test, result } of branches) {
          const found = test.evaluate(scope);
          if (found === undefined) return undefined;
          if (subject ? isEqual(scope, wanted, found) : truthOf(found)) return result.evaluate(scope);
        }
        return otherwise.evaluate(scope);
      }),
    };
  }

  private call(node: Call): Term {
    const { name, args, at } = node;
    const eventFunction = EVENT_FUNCTIONS[name];
    if (eventFunction) {
      this.needEvent(name, at);
      const term = buildEventCall(node, eventFunction);
      for (const input of term.reads) this.reads.add(input);
      return term;
    }
    const builtin = Object.hasOwn(BUILTINS, name) ? BUILTINS[name] : undefined;
    if (!builtin) {
      const remedy = suggest(name, FUNCTION_NAMES, 'docs/expressions.md lists the functions');
      throw new Mistake(`unknown function ${name}; ${remedy}`, at);
    }
    checkArguments(node, builtin);
    const terms = args.map((arg) => this.compile(arg));
    const beside = Object.hasOwn(COMPARISONS, name) ? terms.find(({ type }) => type)?.type : undefined;
    const wanted = Object.hasOwn(ARITHMETIC, name) ? DECIMAL : beside;
    return builtin.build(terms.map((term) => readAs(term, wanted)));
  }

  private needEvent(name: string, at: number): void {
    if (!this.hasEvent)
      throw new Mistake(`${name} reads a change event, and these are plain rows; name a column`, at);
  }
}

function literal(value: Value): Term {
  if (value === null) return NULL;
  const type = typeof value === 'boolean' ? BOOLEAN : isNumeric(value) ? DECIMAL : STRING;
  return { type, evaluate: () => value };
}

function column(name: string): Term {
  return { column: name, evaluate: (scope) => scope.read(name) };
}

/** A column is read as the type that it is used as. */
function readAs(term: Term, type: Type | undefined): Term {
  const { column: name } = term;
  return name === undefined || !type ? term : { evaluate: (scope) => scope.readAs(name, type) };
}

function whenKnown(term: Term, compute: (value: Value, scope: Scope) => Value | undefined): Term['evaluate'] {
  return (scope) => {
    const value = term.evaluate(scope);
    return value === undefined ? undefined : compute(value, scope);
  };
}

function typeNamed(name: string, at: number): Type {
  try {
    return parseType(name);
  } catch (error) {
    throw error instanceof SetupError ? new Mistake(error.message, at) : error;
  }
}

function checkArguments({ name, args, at }: Call, { arity: [least, most] }: Builtin): void {
  if (args.length < least || args.length > most) {
    const range = least === most ? least : most === Infinity ? `at least ${least}` : `${least} or ${most}`;
    throw new Mistake(`${name} takes ${range} argument${most === 1 ? '' : 's'}`, at);
  }
  if (Object.hasOwn(COMPARISONS, name)) refuseLiterals(args);
  if ((name === '=' || name === '<>') && args.some((arg) => arg.kind === 'literal' && arg.value === null)) {
    throw new Mistake('a comparison with NULL is never true; write IS NULL or IS NOT NULL', at);
  }
  const [place, units] = UNITS[name] ?? [];
  const unit = place === undefined ? undefined : args[place];
  if (unit && !(unit.kind === 'literal' && units?.includes(unit.value as string))) {
    throw new Mistake(`the unit is one of '${units?.join("', '")}'`, unit.at);
  }
}

function isLiteral(node: Node): boolean {
  return (
    node.kind === 'literal' || (node.kind === 'call' && node.name === 'NEGATE' && node.args.every(isLiteral))
  );
}

/** `"status" = 'OPEN'` is what someone who knows SQL writes for a column, and it would never be true. */
function refuseLiterals(operands: readonly Node[]): void {
  if (!operands.every(isLiteral)) return;
  const problem = 'this compares only literals, since both kinds of quote make text';
  throw new Mistake(`${problem}; put a column's name in backticks, as in \`status\``, operands[0]?.at ?? 0);
}
