import { SetupError } from '../../event/errors.js';
import type { Value } from '../../event/value.js';

/** `at` is the offset in the text that an error points to. */
export type Node = { readonly at: number } & (
  | { readonly kind: 'literal'; readonly value: Value }
  | { readonly kind: 'column'; readonly name: string }
  | { readonly kind: 'numbered'; readonly image: 'data' | 'before'; readonly number: number }
  | { readonly kind: 'member'; readonly of: Node; readonly step: string }
  /** A function or an operator. Names are in upper case. */
  | { readonly kind: 'call'; readonly name: string; readonly args: readonly Node[] }
  | { readonly kind: 'cast'; readonly of: Node; readonly type: string }
  | {
      readonly kind: 'case';
      readonly subject?: Node;
      readonly branches: readonly (readonly [Node, Node])[];
      readonly otherwise?: Node;
    }
);

export type Call = Extract<Node, { kind: 'call' }>;

/** A mistake in an expression's text. */
export class Mistake extends Error {
  constructor(
    message: string,
    readonly at: number,
  ) {
    super(message);
  }

  /** The message, over an excerpt of `text` with a caret under the character. */
  shownIn(text: string): SetupError {
    const start = Math.max(0, this.at - 40);
    const excerpt = text.slice(start, this.at + 40).replace(/\s/g, ' ');
    const caret = `${' '.repeat(this.at - start)}^`;
    return new SetupError(`at character ${this.at + 1}: ${this.message}\n    ${excerpt}\n    ${caret}`);
  }
}
