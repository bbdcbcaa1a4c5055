import { BadRecord } from '../../event/errors.js';
import { BEFORE, DATA, DATAORDERED, IS_PRESENT, META } from '../../event/functions.js';
import { toText } from '../../event/json.js';
import { isNumeric, type Struct } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Scope } from './scope.js';
import { type Call, Mistake, type Node } from './syntax.js';
import { BOOLEAN, type Evaluate, type ExtraInput, JSON_TYPE, type Term } from './term.js';

type EventTerm = Term & { readonly reads: readonly ExtraInput[] };

interface EventFunction {
  readonly usage: string;
  /** Takes the arguments after the event's name. Undefined when they do not fit the usage. */
  build(args: readonly Node[]): EventTerm | undefined;
}

/** The event as it would be with the scope's image, which may be the old row. */
function eventOf({ event, image }: Scope): WAEvent {
  if (!event) throw new BadRecord('a plain row has no event', 'use this function in a mapping');
  return event.image === image ? event : event.with({ image });
}

/** A bare word, as in `META(x, TableName)`, or a literal. */
function wordOf(node: Node | undefined): string | undefined {
  if (node?.kind === 'column') return node.name;
  return node?.kind === 'literal' && node.value !== null ? toText(node.value) : undefined;
}

function wholeRow(
  usage: string,
  read: (scope: Scope) => Struct | null | undefined,
  ...more: ExtraInput[]
): EventFunction {
  const evaluate: Evaluate = (scope) => {
    const row = read(scope);
    return (
      row && Object.fromEntries(Object.entries(row).filter(([name]) => !scope.reading.withholds?.(name)))
    );
  };
  const term: EventTerm = { type: JSON_TYPE, evaluate, reads: ['unnamed', ...more] };
  return { usage, build: (args) => (args.length === 0 ? term : undefined) };
}

export const EVENT_FUNCTIONS: Record<string, EventFunction> = {
  DATA: wholeRow('DATA(x)', (scope) => (scope.lacksColumns ? undefined : DATA(eventOf(scope)))),
  DATAORDERED: wholeRow('DATAORDERED(x)', (scope) =>
    scope.lacksColumns ? undefined : DATAORDERED(eventOf(scope), scope.columns),
  ),
  BEFORE: wholeRow('BEFORE(x)', (scope) => BEFORE(eventOf(scope)), 'change'),
  META: {
    usage: 'META(x, "TableName")',
    build(args) {
      const key = wordOf(args[0]);
      if (key === undefined || args.length !== 1) return undefined;
      const type = key.toLowerCase() === 'timestamp' ? ({ kind: 'timestamp' } as const) : undefined;
      const reads = [key.toLowerCase() === 'tablename' ? 'table' : 'change'] as const;
      return { type, reads, evaluate: (scope) => META(eventOf(scope), key) };
    },
  },
  IS_PRESENT: {
    usage: 'IS_PRESENT(x, data, 0) or IS_PRESENT(x, before, "name")',
    build([which, column, ...extra]) {
      const [image, word] = [wordOf(which)?.toLowerCase(), wordOf(column)];
      if ((image !== 'data' && image !== 'before') || word === undefined || extra.length > 0)
        return undefined;
      const isNumber = column?.kind === 'literal' && isNumeric(column.value);
      return {
        type: BOOLEAN,
        reads: ['change'],
        evaluate(scope) {
          const name = isNumber ? scope.columns[Number(word)] : word;
          return name !== undefined && IS_PRESENT(eventOf(scope), image, name);
        },
      };
    },
  },
};

/** The first argument names the event. It is `x` by custom, and any name does. */
export function buildEventCall(
  { args: [event, ...args], at }: Call,
  { usage, build }: EventFunction,
): EventTerm {
  const term = event?.kind === 'column' ? build(args) : undefined;
  if (!term) throw new Mistake(`write it as ${usage}`, at);
  return term;
}
