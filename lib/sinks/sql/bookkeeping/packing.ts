import type { Position } from '../../../event/position.js';
import type { Entry, Move, Notes } from '../../state/entry.js';

/*
 * The ledger has an entry for every row, so it holds its keys, positions and times packed. They travel as
 * hexadecimal text. Keys and positions sort packed just as they do as text. All of this is part of the format.
 */

/** Of a tag or a digest, in text order. Each stands for six bits. */
const KEY_CHARACTERS = '-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz';
const BITS_OF = Uint8Array.from({ length: 128 }, (_, code) =>
  KEY_CHARACTERS.indexOf(String.fromCharCode(code)),
);

/** A key is a table's tag, and as much of a row's digest as makes 16 bytes. */
export const TAG_BYTES = 6;
export const DIGEST_BYTES = 10;

/** The first `size` bytes of each tag or digest. */
export function packKeys(texts: readonly string[], size: number): string[] {
  const bytes = Buffer.allocUnsafe(texts.length * size);
  let end = 0;
  for (const text of texts) {
    for (let at = 0, bits = 0, count = 0, last = end + size; end < last; at++) {
      bits = (bits << 6) | (BITS_OF[text.charCodeAt(at)] ?? 0);
      count += 6;
      if (count >= 8) {
        count -= 8;
        bytes[end++] = bits >> count;
      }
    }
  }
  const hex = bytes.toString('hex');
  return texts.map((_, place) => hex.slice(2 * size * place, 2 * size * (place + 1)));
}

/** `rowKeys` are each a tag and a digest. */
export const packRowKeys = (rowKeys: readonly string[]) => packKeys(rowKeys, TAG_BYTES + DIGEST_BYTES);

/** A text that packs to the same bytes. For a row's key, that is shorter than the digest that it was made from. */
export function unpackKey(hex: string): string {
  const bits = BigInt(`0x1${hex}`).toString(2).slice(1);
  return bits.replace(/.{1,6}/g, (six) => KEY_CHARACTERS[Number.parseInt(six.padEnd(6, '0'), 2)] as string);
}

const ZERO = 48;
/** What may follow a digit: the end or a lower character, one of ten digits, or a higher character. */
const FOLLOWERS = 12;
/** How far the characters above the digits are moved up, to make room. */
const SHIFT = 10 * FOLLOWERS - 10;

const isDigit = (code: number) => code >= ZERO && code < ZERO + 10;

/** Two digits take one byte, and so does any other character. The first `from` characters of each are left out. */
export function packPositions(positions: readonly Position[], from = 0): string[] {
  let length = 0;
  for (const position of positions) length += position.length - from;
  const bytes = Buffer.allocUnsafe(length);
  const ends = [0];
  let end = 0;
  for (const position of positions) {
    for (let at = from; at < position.length; at++) {
      const code = position.charCodeAt(at);
      if (!isDigit(code)) bytes[end++] = code < ZERO ? code : code + SHIFT;
      else {
        const next = at + 1 < position.length ? position.charCodeAt(at + 1) : 0;
        if (isDigit(next)) at++;
        bytes[end++] =
          ZERO + (code - ZERO) * FOLLOWERS + Math.min(Math.max(next - ZERO + 1, 0), FOLLOWERS - 1);
      }
    }
    ends.push(2 * end);
  }
  const hex = bytes.toString('hex', 0, end);
  return positions.map((_, place) => hex.slice(ends[place], ends[place + 1]));
}

export const packPosition = (position: Position) => packPositions([position])[0] as string;

/** The longest part of a beginning that packs the same way whatever follows it. */
export function wholeBytesOf(beginning: string): string {
  let digits = 0;
  while (isDigit(beginning.charCodeAt(beginning.length - 1 - digits))) digits++;
  return beginning.slice(0, beginning.length - (digits % 2));
}

export function unpackPosition(hex: string): Position {
  const codes: number[] = [];
  for (const byte of Buffer.from(hex, 'hex')) {
    const [digit, follower] = [Math.floor((byte - ZERO) / FOLLOWERS), (byte - ZERO) % FOLLOWERS];
    if (digit < 0 || digit > 9) codes.push(digit < 0 ? byte : byte - SHIFT);
    else if (follower === 0 || follower === FOLLOWERS - 1) codes.push(ZERO + digit);
    else codes.push(ZERO + digit, ZERO + follower - 1);
  }
  return Buffer.from(codes).toString('latin1');
}

/*
 * `times` is when an entry was written and, in its low 32 bits, when the source committed its change. As two
 * columns they would make nine, and PostgreSQL would give each row a longer header.
 */

/** The time of writing counts from here, so that it fits its 31 bits until 2088. */
const FIRST_SECOND = 1_600_000_000;
export const LOW_BITS = 2 ** 32 - 1;

/** The `times` of an entry that was written at these epoch seconds, and has no commit time. */
export function timesAt(writtenAt: number): string {
  return String(BigInt(Math.max(writtenAt - FIRST_SECOND, 1)) << 32n);
}

/** SQL for the `times` of a row that has them in columns of their own. */
export const TIMES_FROM_COLUMNS = `GREATEST(written_at - ${FIRST_SECOND}, 1) * ${LOW_BITS + 1} + LEAST(GREATEST(committed_at, 0), ${LOW_BITS})`;

/** In epoch seconds. */
export function unpackTimes(text: string): { writtenAt: number; committedAt: number } {
  const times = BigInt(text);
  return { writtenAt: Number(times >> 32n) + FIRST_SECOND, committedAt: Number(BigInt.asUintN(32, times)) };
}

/** In `notes`, comes between the notes and the trail. */
export const TRAIL_SIGN = '~';

/** ASCII only, so that a beginning which several share never ends inside a character. */
export function packNotes({ notes, trail }: Entry): string | null {
  const text = notes && JSON.stringify(notes);
  const packed = !text || text === '{}' ? null : Buffer.from(text).toString('base64');
  return trail ? (packed ?? '') + TRAIL_SIGN + trail : packed;
}

export function unpackNotes(text: string): Pick<Entry, 'notes' | 'trail'> {
  const [packed, trail] = text.split(TRAIL_SIGN);
  const noted: Notes | Move[] | undefined = packed
    ? JSON.parse(Buffer.from(packed, 'base64').toString())
    : undefined;
  // Format 1 noted only moves.
  return { notes: Array.isArray(noted) ? { moves: noted } : noted, trail };
}

/** SQL that is true where a `notes` column holds no notes, though it may hold a trail. */
export const lacksNotes = (column: string) => `(${column} IS NULL OR ${column} LIKE '${TRAIL_SIGN}%')`;
