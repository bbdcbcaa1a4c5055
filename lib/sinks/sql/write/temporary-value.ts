import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import { Decimal } from '../../../event/decimal.js';
import { SECONDS_PER_DAY, Temporal } from '../../../event/temporal.js';
import type { Cell } from '../../state/change.js';
import type { TargetColumn } from '../table.js';

const YEAR_2038 = 2 ** 31 - 1;

/** A value that fits the column and that no row is likely to hold. Nobody sees it committed. */
export function temporaryValue({ type, notNull }: TargetColumn, current: Cell, ordinal: number): Cell {
  if (!notNull) return null;
  switch (type.kind) {
    case 'string': {
      // The old text goes along where there is room, for the sake of check constraints.
      const text =
        randomInt(2 ** 47)
          .toString(36)
          .padStart(10, '0') + String(current);
      return [...text]
        .slice(0, Math.min(type.maxLength ?? text.length, type.maxBytes ?? text.length))
        .join('');
    }
    case 'int':
    case 'long':
      return String((type.max ?? 2n ** (type.kind === 'int' ? 31n : 63n) - 1n) - BigInt(ordinal));
    case 'decimal':
      return Decimal.fromUnscaled(10n ** BigInt(type.precision ?? 38) - 1n - BigInt(ordinal), type.scale ?? 0)
        .text;
    case 'float':
    case 'double':
      return `${ordinal + 1}e30`;
    case 'uuid':
      return randomUUID();
    case 'binary':
      return randomBytes(Math.min(type.maxBytes ?? 16, 16)).toString('base64');
    case 'date':
    case 'datetime':
    case 'timestamp':
      return new Temporal('date', YEAR_2038 - (ordinal + 2) * SECONDS_PER_DAY).toString();
    default:
      return current;
  }
}
