const SORTS_UNLIKE_UTF8 = /[\ud800-\uffff]/g;

/** The least and the greatest of some values, for a file's statistics. NaN is left out. */
export class Bounds<T extends number | bigint | string> {
  min: T | undefined;
  max: T | undefined;
  #low: T | undefined;
  #high: T | undefined;

  /** `rank` orders the value, where it does not order itself. */
  see(value: T, rank = value): void {
    if (this.#low === undefined ? !Number.isNaN(rank) : rank < this.#low) {
      this.min = value;
      this.#low = rank;
    }
    if (this.#high === undefined ? !Number.isNaN(rank) : rank > this.#high) {
      this.max = value;
      this.#high = rank;
    }
  }
}

/** Orders text by its UTF-8 bytes, in which surrogate pairs come after every other character. */
export function textRank(text: string, byteLength: number): string {
  if (byteLength === text.length) return text;
  return text.replace(SORTS_UNLIKE_UTF8, (unit) =>
    String.fromCharCode(unit.charCodeAt(0) + (unit < '\ue000' ? 0x2000 : -0x800)),
  );
}
