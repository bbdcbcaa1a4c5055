const scratch = new DataView(new ArrayBuffer(8));
const scratchBytes = Buffer.from(scratch.buffer);

/** A digest's first 64 bits. */
function numberOf(digest: string): bigint {
  scratchBytes.write(digest, 'base64url');
  return scratch.getBigUint64(0);
}

/** A fixed set of digests that can be crossed off, in nine bytes each. */
export class DigestSet {
  readonly #sorted: BigUint64Array;
  readonly #crossed: Uint8Array;
  #remaining: number;

  private constructor(numbers: BigUint64Array) {
    let count = 0;
    for (const number of numbers.sort()) {
      if (count === 0 || number !== numbers[count - 1]) numbers[count++] = number;
    }
    this.#sorted = numbers.subarray(0, count);
    this.#crossed = new Uint8Array(count);
    this.#remaining = count;
  }

  static async of(pages: AsyncIterable<readonly string[]>): Promise<DigestSet> {
    const chunks: Uint8Array[] = [];
    for await (const page of pages) chunks.push(new Uint8Array(BigUint64Array.from(page, numberOf).buffer));
    const { buffer, byteOffset, length } = Buffer.concat(chunks);
    return new DigestSet(new BigUint64Array(buffer, byteOffset, length / 8));
  }

  /** How many are not crossed off. */
  get size(): number {
    return this.#remaining;
  }

  has(digest: string): boolean {
    return this.#find(digest) >= 0;
  }

  delete(digest: string): void {
    const place = this.#find(digest);
    if (place < 0) return;
    this.#crossed[place] = 1;
    this.#remaining--;
  }

  #find(digest: string): number {
    const number = numberOf(digest);
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sorted[middle] as bigint) < number) low = middle + 1;
      else high = middle;
    }
    return this.#sorted[low] === number && !this.#crossed[low] ? low : -1;
  }
}
