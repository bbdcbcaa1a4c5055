import { BadRecord } from './errors.js';
import type { EpochUnit } from './temporal.js';
import { describeValue, type Value } from './value.js';

export type Coercer = (value: Exclude<Value, null>) => Value;

/** What a wire format or a mapping says about values that do not speak for themselves. */
export interface Conventions {
  /** For values and columns that carry no zone. UTC by default. */
  readonly timeZone?: string;
  /** The unit of a number that stands for a date or time. */
  readonly epoch?: EpochUnit;
  /** A number in a date column counts days, unless `epoch` says otherwise. */
  readonly datesAreDays?: boolean;
  /** How text spells bytes. */
  readonly binaryText?: 'base64' | 'hex' | 'utf8' | 'latin1';
  /** Text in a json column is the document's source, not a JSON string. */
  readonly jsonText?: boolean;
  readonly replaceNul?: string;
}

export function misfit(value: Value, wanted: string): BadRecord {
  return new BadRecord(
    `found ${describeValue(value)} that does not read as ${wanted}`,
    "change the column's type or mend the source",
  );
}
