import { BadRecord } from '../event/errors.js';
import { countOf } from '../files/text.js';

/** One top-level JSON object, or one line that is not one. */
export interface Piece {
  readonly text: string;
  /** Where it starts, from 1. */
  readonly line: number;
}

const MAX_LENGTH = 64 * 2 ** 20;
const [NEWLINE, SPACE, QUOTE, COMMA, COLON] = [0x0a, 0x20, 0x22, 0x2c, 0x3a];
const [OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN, CLOSE] = [0x5b, 0x5c, 0x5d, 0x7b, 0x7d];

/**
 * Cuts text into objects without parsing them, and looks through a top-level array. Unlike a JSON
 * reader, it carries on after a damaged line.
 */
export class EventSplitter {
  #state: 'between' | 'object' | 'string' | 'escape' | 'junk' = 'between';
  #line = 1;
  #startLine = 1;
  #pending = '';
  #depth = 0;
  #openLists = 0;
  /** The last character, and the last one that was not white space. */
  #previous = NEWLINE;
  #significant = 0;

  push(text: string): Piece[] {
    const pieces: Piece[] = [];
    let start = 0;
    const take = (end: number) => {
      const piece = { text: this.#pending + text.slice(start, end), line: this.#startLine };
      this.#pending = '';
      this.#state = 'between';
      return piece;
    };
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === NEWLINE) {
        this.#line++;
        if (this.#state === 'junk') pieces.push(take(at));
        else if (this.#state === 'string' || this.#state === 'escape') pieces.push(...linesOf(take(at)));
      } else if (this.#state === 'string') {
        if (code === QUOTE) this.#state = 'object';
        else if (code === BACKSLASH) this.#state = 'escape';
        continue;
      } else if (this.#state === 'escape') this.#state = 'string';
      else if (code > SPACE && this.#state !== 'junk') {
        if (code === OPEN && this.#state === 'object' && this.#startsAfresh())
          pieces.push(...linesOf(take(at)));
        if (this.#state === 'between') {
          start = at;
          this.#begin(code);
        } else if (code === QUOTE) this.#state = 'string';
        else if (code === OPEN) this.#depth++;
        else if (code === CLOSE && --this.#depth === 0) pieces.push(take(at + 1));
        this.#significant = code;
      }
      this.#previous = code;
    }
    if (this.#state !== 'between') this.#pending += text.slice(start);
    if (this.#pending.length > MAX_LENGTH) {
      throw new BadRecord(
        `line ${this.#startLine}: the event is longer than 64 MiB`,
        'write one record a line',
      );
    }
    return pieces;
  }

  end(): Piece[] {
    if (this.#openLists > 0) throw damaged(this.#line);
    return this.#state === 'between' ? [] : linesOf({ text: this.#pending, line: this.#startLine });
  }

  #begin(code: number): void {
    if (code === OPEN_LIST) this.#openLists++;
    else if (code === CLOSE_LIST && this.#openLists > 0) this.#openLists--;
    else if (code !== COMMA) {
      // A line such as `[INFO] started` opened no array.
      if (code !== OPEN && this.#previous === OPEN_LIST) this.#openLists--;
      this.#state = code === OPEN ? 'object' : 'junk';
      this.#depth = 1;
      this.#startLine = this.#line;
    }
  }

  /** An object that starts a line where no value is due shows that the one before was cut short. */
  #startsAfresh(): boolean {
    return this.#previous === NEWLINE && ![COLON, COMMA, OPEN_LIST].includes(this.#significant);
  }
}

/** A line that was cut short, and any whole ones that it swallowed. */
function linesOf(broken: Piece): Piece[] {
  let { line } = broken;
  return broken.text.split(/(?<=\n)(?=\{)/).map((text) => {
    if (text.trimEnd().includes('\n')) throw damaged(line);
    const piece = { text: text.trimEnd(), line };
    line += countOf('\n', text);
    return piece;
  });
}

export function damaged(line: number): BadRecord {
  return new BadRecord(
    `line ${line}: the JSON is not valid or was cut short`,
    'mend the file or copy it again',
  );
}
