import type * as z from 'zod/mini';
import { SetupError } from '../event/errors.js';
import { conflictsIn } from './conflicts.js';
import { suggest } from './names.js';
import { type Mapping, mappingSettings } from './settings.js';

/** Checks a mapping and fills in its defaults. One `SetupError` lists every problem, a line each. */
export function validateMapping(input: unknown, origin = 'mapping'): Mapping {
  const result = mappingSettings.safeParse(input, { error: explain });
  if (!result.success) throw failure(origin, problemsOf(result.error.issues, []));
  const { data } = result;
  // A replica has no operation to record. The setting may stay in the file, for when the mode changes.
  if (data.sql?.mode === 'replicate') delete data.sql.operationColumn;
  const mapping = { ...data, otherColumns: data.otherColumns ?? (data.columns ? 'ignore' : 'match') };
  const conflicts = [...conflictsIn(mapping)];
  if (conflicts.length > 0) throw failure(origin, conflicts);
  return mapping;
}

/** Reads every source, and reports the problems of all of them together. */
export function gatherMappings<T>(
  sources: readonly T[],
  read: (source: T, index: number) => Mapping[],
): Mapping[] {
  const mappings = new Map<string, Mapping>();
  const problems: string[] = [];
  sources.forEach((source, index) => {
    try {
      for (const mapping of read(source, index)) {
        if (mappings.has(mapping.name)) problems.push(`two mappings are named "${mapping.name}"; rename one`);
        mappings.set(mapping.name, mapping);
      }
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      problems.push(error.message);
    }
  });
  if (problems.length > 0) throw new SetupError(problems.join('\n'));
  return [...mappings.values()];
}

function failure(origin: string, problems: readonly string[]): SetupError {
  return new SetupError(problems.map((problem) => `${origin}: ${problem}`).join('\n'));
}

function problemsOf(issues: readonly z.core.$ZodIssue[], parent: readonly PropertyKey[]): string[] {
  return issues.flatMap((issue) => {
    const path = [...parent, ...issue.path];
    if (issue.code === 'invalid_union' && issue.errors.length > 0) {
      return problemsOf(intendedForm(issue.errors), path);
    }
    const place = path.length > 0 ? `${path.join('.')}: ` : '';
    const lines = issue.code === 'unrecognized_keys' ? issue.message.split('\n') : [issue.message];
    return lines.map((line) => place + line);
  });
}

/** Of a setting's forms, the fullest that the value has the shape of. */
function intendedForm(forms: readonly z.core.$ZodIssue[][]): z.core.$ZodIssue[] {
  const hasShape = ([first]: z.core.$ZodIssue[]) => first?.code !== 'invalid_type' || first.path.length > 0;
  const isEmptyForm = ([first]: z.core.$ZodIssue[]) =>
    first?.code === 'invalid_type' && first.expected === 'null';
  return forms.findLast(hasShape) ?? forms.find((form) => !isEmptyForm(form)) ?? [];
}

const EXPECTED: Record<string, string> = {
  string: 'text; put it in quotes',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a whole number',
  array: 'a list, such as [a, b]',
  object: 'settings, each written as name: value',
  record: 'entries, each written as name: value',
};

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'this setting is required; add it';
      return `${issue.input === null ? 'has no value; it ' : ''}must be ${EXPECTED[issue.expected] ?? issue.expected}`;
    case 'invalid_value': {
      const choices = [...new Set(issue.values.map(String))];
      const remedy = `use one of ${choices.join(', ')}`;
      if (typeof issue.input !== 'string') return remedy;
      return `unknown value "${issue.input}"; ${suggest(issue.input, choices, remedy)}`;
    }
    case 'too_small':
      return issue.origin === 'number' ? `must be at least ${issue.minimum}` : 'must not be empty';
    case 'too_big':
      return `must be at most ${issue.maximum}`;
    case 'invalid_key':
      return 'a name must not be empty';
    default:
      return undefined;
  }
}
