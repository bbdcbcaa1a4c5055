import P, { type Parser } from 'parsimmon';
import { Decimal } from '../../event/decimal.js';
import { Mistake, type Node } from './syntax.js';

const MAX_LENGTH = 4096;
const MAX_NESTING = 32;

const RESERVED = 'AND|OR|NOT|IN|LIKE|BETWEEN|IS|CASE|WHEN|THEN|ELSE|END|CAST';
const SPELLINGS: Record<string, string> = { '==': '=', '!=': '<>' };

export function parse(text: string): Node {
  if (text.length > MAX_LENGTH) {
    throw new Mistake(`an expression may have ${MAX_LENGTH} characters at most; shorten it`, MAX_LENGTH);
  }
  nesting = 0;
  const result = P.optWhitespace.then(expression).parse(text);
  if (result.status) return result.value;
  const at = result.index.offset;
  if (/^(['"`])(?:(?!\1).)*$/s.test(text.slice(at))) throw new Mistake('this quote is never closed', at);
  const expected = result.expected.filter((each) => each !== 'EOF');
  throw new Mistake(`expected ${expected.join(' or ')}`, at);
}

const offset = P<number>((_, at) => P.makeSuccess(at, at));
const token = (pattern: RegExp, label: string) => P.regexp(pattern).desc(label).skip(P.optWhitespace);
const symbol = (text: string) => P.string(text).skip(P.optWhitespace);
const wholeWord = (words: string) => new RegExp(`(?:${words})(?![\\p{L}\\d_$#])`, 'iu');
const keyword = (words: string, label = words) => token(wholeWord(words), label);
const operator = (pattern: RegExp) => token(pattern, 'an operator');
const wordOperator = (word: string) => keyword(word, 'an operator');
const opening = (bracket: RegExp) => P.lookahead(bracket).desc('an operator');
const optional = <T>(parser: Parser<T>) => parser.fallback(undefined);
const call = (at: number, name: string, ...args: Node[]): Node => ({ kind: 'call', at, name, args });

/** Text between quotes, in which a doubled quote stands for one. */
function quoted(quote: string, label: string): Parser<string> {
  return token(new RegExp(`${quote}(?:[^${quote}]|${quote}${quote})*${quote}`), label).map((text) =>
    text.slice(1, -1).replaceAll(quote + quote, quote),
  );
}

let nesting = 0;

const expression: Parser<Node> = offset.chain((at) => {
  if (++nesting > MAX_NESTING) throw new Mistake(`an expression may nest ${MAX_NESTING} levels at most`, at);
  return optional(disjunction).chain((node) => {
    nesting--;
    return node ? P.of(node) : P.fail('a value');
  });
});

const word = token(/[\p{L}_][\p{L}\p{M}\d_$#]*/u, 'a name');
const backticked = quoted('`', 'a name');
const string = P.alt(quoted("'", 'text'), quoted('"', 'text'));
const index = token(/\d+/, 'a number');
const parenthesised = <T>(inside: Parser<T>) => inside.wrap(symbol('('), symbol(')'));
const bracketed = <T>(inside: Parser<T>) => inside.wrap(symbol('['), symbol(']'));
const located = <T>(parser: Parser<T>, build: (value: T, at: number) => Node) =>
  P.seqMap(offset, parser, (at, value) => build(value, at));

const number = located(
  token(/(?:\d{1,100}(?:\.\d{1,100})?|\.\d{1,100})(?:e[+-]?\d{1,2})?/i, 'a number'),
  (text, at) => ({
    kind: 'literal',
    at,
    value: Decimal.from(text),
  }),
);

const constant = located(
  P.alt(string, keyword('NULL').result(null), keyword('TRUE').result(true), keyword('FALSE').result(false)),
  (value, at) => ({ kind: 'literal', at, value }),
);

const numbered = located(
  P.seq(keyword('data|before', 'a value').skip(opening(/\[/)), bracketed(index)),
  ([image, digits], at) => ({
    kind: 'numbered',
    at,
    image: image.toLowerCase() as 'data' | 'before',
    number: Number(digits),
  }),
);

const columnOrCall = located(
  P.seq(word, optional(opening(/\(/).then(parenthesised(expression.sepBy(symbol(',')))))),
  ([name, args], at) => (args ? call(at, name.toUpperCase(), ...args) : { kind: 'column', at, name }),
);

const typeName = token(/(?:[^()]|\([^()]*\))+/, 'a type');
const cast = located(
  keyword('CAST').then(parenthesised(P.seq(expression.skip(keyword('AS')), typeName))),
  ([of, type], at) => ({ kind: 'cast', at, of, type }),
);

const branch = P.seq(keyword('WHEN').then(expression), keyword('THEN').then(expression));
const caseWhen = located(
  P.seq(
    keyword('CASE').then(optional(expression)),
    branch.atLeast(1),
    optional(keyword('ELSE').then(expression)).skip(keyword('END')),
  ),
  ([subject, branches, otherwise], at) => ({ kind: 'case', at, subject, branches, otherwise }),
);

/** Tries `parser` only where `start` matches, so that nothing is parsed twice and errors stay short. */
const startingWith = (start: RegExp, parser: Parser<Node>) => P.lookahead(start).desc('a value').then(parser);

const primary = P.alt<Node>(
  P.alt(
    number,
    constant,
    located(backticked, (name, at) => ({ kind: 'column', at, name })),
  ).desc('a value'),
  startingWith(/\(/, parenthesised(expression)),
  startingWith(wholeWord('CASE'), caseWhen),
  startingWith(wholeWord('CAST'), cast),
  startingWith(new RegExp(`(?!${wholeWord(RESERVED).source})[\\p{L}_]`, 'iu'), P.alt(numbered, columnOrCall)),
);

type Suffix = (left: Node) => Node;

const suffixed = (first: Parser<Node>, suffixes: Parser<Suffix[]>) =>
  P.seqMap(first, suffixes, (node, all) => all.reduce((left, suffix) => suffix(left), node));

const suffix = <T>(parser: Parser<T>, build: (left: Node, value: T, at: number) => Node): Parser<Suffix> =>
  P.seqMap(offset, parser, (at, value) => (left: Node) => build(left, value, at));

const toStringCall = operator(/\.\s*toString\s*\(\s*\)/);
const step = P.alt(
  operator(/\./).then(P.alt(word, backticked)),
  operator(/\[/).then(P.alt(index, string)).skip(symbol(']')),
);

const postfix = suffixed(
  primary,
  P.alt(
    suffix(toStringCall, (of, _, at) => ({ kind: 'cast', at, of, type: 'string' })),
    suffix(step, (of, step, at) => ({ kind: 'member', at, of, step })),
  ).many(),
);

/** A run of a prefix operator is read in a loop, and applied once or twice. */
function prefixed(mark: Parser<string>, name: string, operand: Parser<Node>): Parser<Node> {
  return P.seqMap(offset, mark.many(), operand, (at, { length }, node) => {
    if (length === 0) return node;
    return call(at, name, length % 2 ? node : call(at, name, node));
  });
}

function infix(marks: Parser<string>, operand: Parser<Node>): Parser<Node> {
  const operation = suffix(P.seq(marks, operand), (left, [mark, right], at) =>
    call(at, mark.toUpperCase(), left, right),
  );
  return suffixed(operand, operation.many());
}

const signed = prefixed(token(/-/, 'a value'), 'NEGATE', postfix);
const product = infix(operator(/[*/%]/), signed);
const sum = infix(operator(/[+-]/), product);
const joined = infix(operator(/\|\|/), sum);

const negatable = P.alt<Suffix>(
  suffix(wordOperator('IN').then(parenthesised(expression.sepBy1(symbol(',')))), (left, items, at) =>
    call(at, 'IN', left, ...items),
  ),
  suffix(wordOperator('LIKE').then(joined), (left, pattern, at) => call(at, 'LIKE', left, pattern)),
  suffix(P.seq(wordOperator('BETWEEN').then(joined), keyword('AND').then(joined)), (left, bounds, at) =>
    call(at, 'BETWEEN', left, ...bounds),
  ),
);

const negatedIf = (not: unknown, node: Node) => (not ? call(node.at, 'NOT', node) : node);

const test = P.alt<Suffix>(
  suffix(P.seq(operator(/==?|!=|<>|<=?|>=?/), joined), (left, [mark, right], at) =>
    call(at, SPELLINGS[mark] ?? mark, left, right),
  ),
  suffix(
    wordOperator('IS')
      .then(optional(keyword('NOT')))
      .skip(keyword('NULL')),
    (left, not, at) => negatedIf(not, call(at, 'IS NULL', left)),
  ),
  suffix(P.seq(optional(wordOperator('NOT')), negatable), (left, [not, apply]) =>
    negatedIf(not, apply(left)),
  ),
);

const negation = prefixed(keyword('NOT', 'a value'), 'NOT', suffixed(joined, test.atMost(1)));
const conjunction = infix(wordOperator('AND'), negation);
const disjunction = infix(wordOperator('OR'), conjunction);
