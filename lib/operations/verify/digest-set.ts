const scratch = new DataView(new ArrayBuffer(8));
const scratchBytes = Buffer.from(scratch.buffer);

/** A digest's first 64 bits. */
function numberOf(digest: string): bigint {
  scratchBytes.write(digest, 'base64url');
  return scratch.getBigUint64(0);
}

function numbersOf(digests: readonly string[]): BigUint64Array {
  const numbers = new BigUint64Array(digests.length);
  for (let at = 0; at < digests.length; at++) numbers[at] = numberOf(digests[at] as string);
  return numbers;
}

/** A set of digests that is filled once and can be crossed off, in nine bytes each. */
export class DigestSet {
  #sorted = new BigUint64Array();
  #crossed = new Uint8Array();
  #remaining = 0;
  /** What has been crossed off before the set is full. */
  #early: BigUint64Array[] | undefined = [];

  async fill(pages: AsyncIterable<readonly string[]>): Promise<this> {
    const chunks: Uint8Array[] = [];
    for await (const page of pages) chunks.push(new Uint8Array(numbersOf(page).buffer));
    const { buffer, byteOffset, length } = Buffer.concat(chunks);
    const numbers = new BigUint64Array(buffer, byteOffset, length / 8).sort();
    let count = 0;
    for (let at = 0; at < numbers.length; at++) {
      if (count === 0 || numbers[at] !== numbers[count - 1]) numbers[count++] = numbers[at] as bigint;
    }
    [this.#sorted, this.#crossed, this.#remaining] = [
      numbers.subarray(0, count),
      new Uint8Array(count),
      count,
    ];
    for (const early of this.#early ?? []) this.#crossOff(early);
    this.#early = undefined;
    return this;
  }

  /** How many are not crossed off. */
  get size(): number {
    return this.#remaining;
  }

  has(digest: string): boolean {
    return this.#find(numberOf(digest)) >= 0;
  }

  delete(digests: readonly string[]): void {
    if (this.#early) this.#early.push(numbersOf(digests));
    else this.#crossOff(numbersOf(digests));
  }

  #crossOff(numbers: BigUint64Array): void {
    // In order, each search goes much the same way as the last, through memory that is at hand.
    for (const number of numbers.sort()) {
      const place = this.#find(number);
      if (place < 0) continue;
      this.#crossed[place] = 1;
      this.#remaining--;
    }
  }

  #find(number: bigint): number {
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sorted[middle] as bigint) < number) low = middle + 1;
      else high = middle;
    }
    return this.#sorted[low] === number && !this.#crossed[low] ? low : -1;
  }
}
