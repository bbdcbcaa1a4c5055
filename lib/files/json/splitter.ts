import { BadRecord } from '../../event/errors.js';
import { countOf } from '../text.js';

/** One top-level JSON object, or one line that is not one. */
export interface Piece {
  readonly text: string;
  /** Where it starts, from 1. */
  readonly line: number;
}

const [NEWLINE, SPACE, QUOTE, COMMA, COLON] = [0x0a, 0x20, 0x22, 0x2c, 0x3a];
const [OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN, CLOSE] = [0x5b, 0x5c, 0x5d, 0x7b, 0x7d];

/** Cuts text into objects without parsing them, and looks through a top-level array. */
export class JsonSplitter {
  #state: 'between' | 'object' | 'string' | 'escape' | 'junk' = 'between';
  #line = 1;
  #startLine = 1;
  #pending = '';
  #depth = 0;
  #openLists = 0;
  /** The last character, and the last one that was not white space. */
  #previous = NEWLINE;
  #significant = 0;

  /**
   * With `resumes`, a damaged line costs only itself, and other text comes a line at a time. Without,
   * only its closing brace ends an object, and each character that does not belong is a piece.
   */
  constructor(readonly resumes: boolean) {}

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
      if (code === NEWLINE) this.#line++;
      if (code === NEWLINE && this.resumes) {
        if (this.#state === 'junk') pieces.push(take(at));
        else if (this.#state === 'string' || this.#state === 'escape') pieces.push(...linesOf(take(at)));
      } else if (this.#state === 'string') {
        if (code === QUOTE) this.#state = 'object';
        else if (code === BACKSLASH) this.#state = 'escape';
        continue;
      } else if (this.#state === 'escape') this.#state = 'string';
      else if (this.#state === 'between' && !this.resumes && code !== OPEN) {
        if (code === (this.#openLists ? CLOSE_LIST : OPEN_LIST)) this.#begin(code);
        else if (!/[\s,]/.test(text.charAt(at))) pieces.push({ text: text.charAt(at), line: this.#line });
      } else if (code > SPACE && this.#state !== 'junk') {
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
    return pieces;
  }

  /** The piece that has begun and not ended. */
  get unfinished(): Piece | undefined {
    return this.#state === 'between' ? undefined : { text: this.#pending, line: this.#startLine };
  }

  /** The line that has been reached, while an array is still open. */
  get lineInOpenArray(): number | undefined {
    return this.#openLists > 0 ? this.#line : undefined;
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
    return (
      this.resumes && this.#previous === NEWLINE && ![COLON, COMMA, OPEN_LIST].includes(this.#significant)
    );
  }
}

/** A line that was cut short, and any whole ones that it swallowed. */
export function linesOf(broken: Piece): Piece[] {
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
