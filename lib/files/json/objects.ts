import { BadRecord, locate } from '../../event/errors.js';
import { parseJson } from '../../event/json.js';
import type { Struct } from '../../event/value.js';
import { MAX_RECORD_LENGTH, recordTooLong } from '../text.js';

export interface JsonObject {
  /** The line that it starts on, from 1. */
  readonly line: number;
  readonly fields: Struct;
}

/** The objects of a JSON array, of JSON Lines, or of any run of objects, without holding the file. */
export async function* readObjects(texts: AsyncIterable<string>): AsyncIterable<JsonObject[]> {
  const splitter = new Splitter();
  for await (const text of texts) yield splitter.push(text);
  splitter.end();
}

/** Finds where each object ends, and leaves the rest of the grammar to the JSON parser. */
class Splitter {
  #line = 1;
  #startLine = 1;
  #pending = '';
  #depth = 0;
  #inString = false;
  #escaped = false;
  #inArray = false;

  push(text: string): JsonObject[] {
    const objects: JsonObject[] = [];
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      const character = text[at] as string;
      if (character === '\n') this.#line++;
      if (this.#depth === 0) {
        this.#betweenObjects(character);
        start = at;
      } else if (this.#closesObject(character)) {
        const source = this.#pending + text.slice(start, at + 1);
        const line = this.#startLine;
        objects.push({ line, fields: locate(`line ${line}`, () => parseJson(source) as Struct) });
        this.#pending = '';
      }
    }
    if (this.#depth > 0) this.#pending += text.slice(start);
    if (this.#pending.length > MAX_RECORD_LENGTH) throw recordTooLong(this.#startLine);
    return objects;
  }

  end(): void {
    if (this.#depth === 0 && !this.#inArray) return;
    const [line, what] = this.#depth > 0 ? [this.#startLine, 'object'] : [this.#line, 'array'];
    throw new BadRecord(`line ${line}: the JSON ${what} is never closed`, 'the file may have been cut short');
  }

  #betweenObjects(character: string): void {
    if (character === '{') [this.#depth, this.#startLine] = [1, this.#line];
    else if (character === (this.#inArray ? ']' : '[')) this.#inArray = !this.#inArray;
    else if (!/[\s,]/.test(character)) {
      throw new BadRecord(
        `line ${this.#line}: expected a JSON object`,
        'the file must be an array of objects, or one object a line',
      );
    }
  }

  #closesObject(character: string): boolean {
    if (this.#escaped) this.#escaped = false;
    else if (character === '"') this.#inString = !this.#inString;
    else if (this.#inString) this.#escaped = character === '\\';
    else if (character === '{') this.#depth++;
    else if (character === '}') this.#depth--;
    return this.#depth === 0;
  }
}
