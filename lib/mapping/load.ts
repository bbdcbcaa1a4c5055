import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Document, Lexer, Parser, parseAllDocuments, visit } from 'yaml';
import { type Diagnosis, SetupError } from '../event/errors.js';
import { textDecoderFor } from '../event/text-decoder.js';
import { MAX_DEPTH } from '../event/value.js';
import type { Mapping } from './settings.js';
import { gatherMappings, validateMapping } from './validate.js';

/** Reads a file, the YAML and JSON files of a folder, or `ssm:/path`. Finding none is an error. */
export async function loadMappings(location: string): Promise<Mapping[]> {
  if (!location.startsWith('ssm:')) return loadMappingFiles(location);
  return mappingsIn(
    await readSsm(location.slice('ssm:'.length)),
    location,
    'add some with "tailrace mappings push"',
  );
}

/** A construct cannot wait, so this does not. */
export function loadMappingFiles(location: string): Mapping[] {
  return mappingsIn(readFiles(location), location, 'add a .yaml or .json file');
}

function mappingsIn(
  sources: readonly { text: string; origin: string }[],
  location: string,
  remedy: string,
): Mapping[] {
  if (sources.length === 0) throw new SetupError(`there are no mappings in ${location}`, remedy);
  return gatherMappings(sources, ({ text, origin }) => parseMappings(text, origin));
}

export function isMappingFile(name: string): boolean {
  return /\.(?:ya?ml|json)$/i.test(name);
}

async function readSsm(path: string) {
  const { readParameters } = await import('./ssm/client.js');
  return (await readParameters(path)).map(({ name, text }) => ({ text, origin: `ssm:${name}` }));
}

function readFiles(location: string) {
  try {
    const files = statSync(location).isDirectory()
      ? readdirSync(location)
          .filter((name) => isMappingFile(name) && !name.startsWith('.'))
          .map((name) => join(location, name))
      : [location];
    return files.sort().map((file) => ({ text: readText(file), origin: file }));
  } catch (error) {
    if (error instanceof SetupError) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' ? 'there is no such file or folder' : message;
    throw new SetupError(`cannot read mappings from ${location}: ${reason}`, undefined, { cause: error });
  }
}

function readText(file: string): string {
  if (statSync(file).size > MAX_FILE_SIZE) throw tooLarge(file);
  const bytes = readFileSync(file);
  try {
    return textDecoderFor(bytes).decode(bytes);
  } catch {
    throw new SetupError(`${file}: is not UTF-8`, 'save it with that encoding');
  }
}

const MAX_FILE_SIZE = 1024 * 1024;
const MAX_ALIASES = 1000;

/** Reads YAML or JSON that holds one mapping or a list. `origin` names the text in messages. */
export function parseMappings(written: string, origin: string): Mapping[] {
  if (written.length > MAX_FILE_SIZE) throw tooLarge(origin);
  // YAML takes a lone CR for a line break, and the library does not.
  const text = written.replace(/\r\n?/g, '\n');
  checkNesting(text, origin);
  // The library's own check for repeated keys is quadratic.
  const documents = parseAllDocuments(text, { merge: true, uniqueKeys: false, stringKeys: true });
  const inputs = documents.flatMap((document) => contentsOf(document, origin, text) ?? []);
  if (inputs.length === 0) throw new SetupError(`${origin}: holds no mapping`, 'write one, or remove it');
  return gatherMappings(inputs, (input, index) => {
    const label = (input as { name?: unknown } | null)?.name;
    const name = typeof label === 'string' ? label : `mapping ${index + 1}`;
    return [validateMapping(input, inputs.length > 1 ? `${origin} (${name})` : origin)];
  });
}

function tooLarge(origin: string): SetupError {
  return new SetupError(`${origin}: is larger than 1 MiB`, 'split the mappings among the files of a folder');
}

/** Comes first, because building a deeply nested document would overflow the stack. */
function checkNesting(text: string, origin: string): void {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > MAX_DEPTH)
      throw new SetupError(`${origin}: nests deeper than ${MAX_DEPTH} levels`, 'flatten it');
  }
}

function contentsOf(document: Document, origin: string, text: string): unknown {
  try {
    const [error] = document.errors;
    if (error) throw error;
    checkNodes(document);
    // The copy refuses an alias that holds itself.
    return JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: MAX_ALIASES })));
  } catch (error) {
    const [reason = ''] = (error instanceof SetupError ? error.problem : (error as Error).message).split(
      '\n',
    );
    const problem = `${origin}: cannot be read as YAML or JSON: ${reason.replace(/:$/, '')}`;
    const remedies = [(error as Partial<Diagnosis>).remedy, hintFor(reason, text)];
    throw new SetupError(problem, remedies.filter(Boolean).join('; ') || undefined);
  }
}

function hintFor(reason: string, text: string): string | undefined {
  if (/alias/i.test(reason)) return 'quote any text that starts with *';
  if (/^ *\t/m.test(text)) return 'indent with spaces, not tabs';
  if (text.includes('\u00a0')) return 'replace its no-break spaces (U+00A0) with plain ones';
  return /^```/m.test(text) ? 'remove the ``` lines' : undefined;
}

function checkNodes(document: Document): void {
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<string>();
      for (const name of items.map(({ key }) => String(key))) {
        if (/^\d+\)>*$/.test(name))
          throw new SetupError('a comma splits a type inside { }', 'quote it, as in "decimal(38,5)"');
        if (seen.has(name)) throw new SetupError(`"${name}" is set twice`, 'remove one');
        seen.add(name);
      }
    },
    Scalar(_, node) {
      if (typeof node.value !== 'number' || !node.source) return;
      // A number that a double would alter is kept as text, which every numeric type reads exactly.
      const isAltered =
        !Number.isFinite(node.value) ||
        /^0\d/.test(node.source) ||
        node.source.replace(/\D/g, '').length > 15;
      if (isAltered) node.value = node.source;
    },
  });
}
