import { parseJson } from '../event/json.js';
import { Temporal, type TemporalKind } from '../event/temporal.js';
import { Json } from '../event/value.js';
import type { WireType } from './tables.js';

/** Text that is no time, such as MySQL's zero date, is left for the target's column to judge. */
export function temporalText(kind: TemporalKind): WireType {
  return { type: { kind }, read: (value) => (typeof value === 'string' && Temporal.parse(value)) || value };
}

export const jsonDocument: WireType = {
  type: { kind: 'json' },
  read(value) {
    if (typeof value !== 'string') return value;
    // MySQL reads an empty JSON value as JSON's null.
    const text = value || 'null';
    parseJson(text);
    return new Json(text);
  },
};
