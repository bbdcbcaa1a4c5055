import type { Session } from '../database.js';
import { readRecords } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { raw } from '../statement.js';
import { TAG_LENGTH } from '../table.js';
import { IS_WRITTEN, ledgersOf } from './ledger.js';
import { TIMES_FROM_COLUMNS, unpackTimes } from './packing.js';
import { formatOf } from './tables.js';

/** Times are epoch seconds, and 0 when they are not known. */
export interface LastWrite {
  readonly table: string;
  readonly writtenAt: number;
  readonly committedAt: number;
}

/** Each target's last write. The times have no index, which would slow every write, so this is one pass over the keys. */
export async function lastWrites(session: Session): Promise<LastWrite[]> {
  const format = await formatOf(session);
  if (format === undefined) return [];
  const { own } = dialectOf(session);
  const names = await session.query(raw(`SELECT tag, name FROM ${own('targets')} ORDER BY name`));
  const latest = new Map(names.map(([, name]) => [name as string, 0n]));
  const nameOf = new Map(names as [string, string][]);

  async function scan(tag: string, times: string, from: string, readTag: (text: string) => string) {
    const rows = await session.query(raw(`SELECT ${tag}, CONCAT(MAX(${times})) FROM ${from} GROUP BY 1`));
    for (const [text, found] of rows as [string, string][]) {
      const name = nameOf.get(readTag(text));
      if (name !== undefined && BigInt(found) > (latest.get(name) as bigint)) latest.set(name, BigInt(found));
    }
  }

  const former = (await readRecords(session, { format })).find((each) => each.formerLedger)?.formerLedger;
  for (const { name, keyText, times, readKey, tagLength } of ledgersOf(session, former))
    await scan(`SUBSTR(${keyText}, 1, ${tagLength})`, times, `${name} t WHERE ${IS_WRITTEN}`, readKey);
  await scan(`SUBSTR(row_key, 1, ${TAG_LENGTH})`, TIMES_FROM_COLUMNS, own('logged'), String);
  return Array.from(latest, ([table, times]) => ({
    table,
    ...(times ? unpackTimes(String(times)) : { writtenAt: 0, committedAt: 0 }),
  }));
}
