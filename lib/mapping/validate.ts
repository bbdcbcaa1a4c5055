import type * as z from 'zod/mini';
import { type Diagnosis, messageOf, orError, SetupError, throwAny, within } from '../event/errors.js';
import { conflictsIn } from './conflicts.js';
import { suggest } from './names.js';
import { type Mapping, mappingSettings } from './settings.js';

/** Checks a mapping and fills in its defaults. One `SetupError` lists every problem, a line each. */
export function validateMapping(input: unknown, origin = 'mapping'): Mapping {
  // Zod keeps only an issue's message, so the diagnoses behind each are noted while it is made.
  const explained = new Map<string, Diagnosis[]>();
  const result = mappingSettings.safeParse(input, {
    error(issue) {
      const diagnoses = explain(issue);
      const message = diagnoses.map(messageOf).join('\n');
      explained.set(message, diagnoses);
      return message || undefined;
    },
  });
  const failure = (all: Diagnosis[]) => SetupError.of(all.map((each) => within(origin, each)));
  if (!result.success) {
    const problems = issuesOf(result.error.issues).flatMap(({ path, message }) => {
      const diagnoses = explained.get(message) ?? [{ problem: message }];
      return diagnoses.map((each) => (path.length > 0 ? within(path.join('.'), each) : each));
    });
    throw failure(problems);
  }
  const { data } = result;
  // A replica has no operation to record. The setting may stay in the file, for when the mode changes.
  if (data.sql?.mode === 'replicate') delete data.sql.operationColumn;
  const mapping = { ...data, otherColumns: data.otherColumns ?? (data.columns ? 'ignore' : 'match') };
  const conflicts = [...conflictsIn(mapping)];
  if (conflicts.length > 0) throw failure(conflicts);
  return mapping;
}

/** Reads every source, and reports the problems of all of them together. */
export function gatherMappings<T>(sources: readonly T[], read: (source: T, index: number) => Mapping[]) {
  const mappings = new Map<string, Mapping>();
  const problems: Diagnosis[] = [];
  for (const [index, source] of sources.entries()) {
    const found = orError(SetupError, () => read(source, index));
    if (found instanceof SetupError) problems.push(...found.all);
    else {
      for (const mapping of found) {
        if (mappings.has(mapping.name))
          problems.push({ problem: `two mappings are named "${mapping.name}"`, remedy: 'rename one' });
        mappings.set(mapping.name, mapping);
      }
    }
  }
  throwAny(problems);
  return [...mappings.values()];
}

/** The issues, with those of a setting's intended form in the place of the union's. */
function issuesOf(issues: readonly z.core.$ZodIssue[]): z.core.$ZodIssue[] {
  return issues.flatMap((issue) => {
    if (issue.code !== 'invalid_union' || issue.errors.length === 0) return issue;
    const inner = issuesOf(intendedForm(issue.errors));
    return inner.map((each) => ({ ...each, path: [...issue.path, ...each.path] }));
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
  string: 'text',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a whole number',
  array: 'a list, such as [a, b]',
  object: 'settings, each written as name: value',
  record: 'entries, each written as name: value',
};

function explain(issue: z.core.$ZodRawIssue): Diagnosis[] {
  switch (issue.code) {
    case 'invalid_type': {
      if (issue.input === undefined) return [{ problem: 'this setting is required', remedy: 'add it' }];
      const problem = `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
      const wrong = { problem, remedy: issue.expected === 'string' ? 'put it in quotes' : undefined };
      return [issue.input === null ? { problem: 'has no value', remedy: `it ${messageOf(wrong)}` } : wrong];
    }
    case 'invalid_value': {
      const choices = [...new Set(issue.values.map(String))];
      if (typeof issue.input === 'string') return [unknown('value', issue.input, choices)];
      return [{ problem: `use one of ${choices.join(', ')}` }];
    }
    case 'unrecognized_keys':
      return issue.keys.map((key) =>
        unknown('setting', key, Object.keys((issue.inst as z.ZodMiniObject).shape)),
      );
    case 'too_small':
      return [
        { problem: issue.origin === 'number' ? `must be at least ${issue.minimum}` : 'must not be empty' },
      ];
    case 'too_big':
      return [{ problem: `must be at most ${issue.maximum}` }];
    case 'invalid_key':
      return [{ problem: 'a name must not be empty' }];
    default:
      return issue.params instanceof SetupError ? [...issue.params.all] : [];
  }
}

function unknown(what: string, name: string, known: readonly string[]): Diagnosis {
  return {
    problem: `unknown ${what} "${name}"`,
    remedy: suggest(name, known, `use one of ${known.join(', ')}`),
  };
}
