import { RESTARTED } from '../../event/order.js';
import type { Change, Refused } from './change.js';

/** Why the ledger does not let a change be written. Those that wait are tried again by themselves. */
export const REASONS = {
  taken: {
    waiting: true,
    problem: 'another source table or row has written this key',
    remedy: 'add a key column that tells them apart, or widen the key so that it loses nothing',
  },
  restarted: { waiting: false, ...RESTARTED },
  unlinked: {
    waiting: true,
    problem:
      'the item changed several times in one instant, and a change between this and the one written has not arrived',
    remedy: "set the Kinesis destination's precision to MICROSECOND, and run verify --repair",
  },
  sentLate: {
    waiting: true,
    problem:
      'the change has no log position, and its images show that the producer sent it again or after a newer one',
    remedy: 'run verify --repair, then discard the record; turn on the position if the producer has one',
  },
  lateList: {
    waiting: false,
    problem: 'the list arrived after a newer change that left it out, whose values its rows need',
    remedy: 'run verify --repair',
  },
  keyReused: {
    waiting: false,
    problem:
      'the key changed, but the old key had been used again before this change arrived, so unchanged columns may be missing from the row',
    remedy: 'run verify --repair',
  },
  splitKeyChange: {
    waiting: false,
    problem:
      "the key changed by a delete and an insert in different batches, so the delete has cascaded to the row's children",
    remedy: 'run verify --repair, which puts them back',
  },
  notLetIn: {
    waiting: true,
    problem: 'the record holds only part of its row, and no record has shown that the row passes the filter',
    remedy: 'have the source send whole rows, or run verify --repair',
  },
  entersInPart: {
    waiting: false,
    problem: 'the row enters the filter by an update that leaves some of its columns out',
    remedy: 'have the source send whole rows, and run verify --repair',
  },
  enteredLate: {
    waiting: false,
    problem:
      'a newer change of the row arrived first, and was left out because the filter had not let the row in',
    remedy: 'run verify --repair; a log lacks that change',
  },
  leftLate: {
    waiting: true,
    problem:
      'the row fails the filter here, but a newer update that leaves some of its columns out was written first',
    remedy:
      'run verify --repair for a replica; if the row never passed the filter, run tailrace erase for its key',
  },
  keyUnknown: {
    waiting: true,
    problem: "the record does not give the row's key in the target, and no earlier record has",
    remedy: 'have the source send whole before images, or backfill the table',
  },
} as const;

export type Reason = keyof typeof REASONS;

export function refusalOf<C extends Change>(change: C, reason: Reason): Refused<C> {
  const { waiting, ...diagnosis } = REASONS[reason];
  return { change, reason: diagnosis, waiting };
}
