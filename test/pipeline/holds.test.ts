import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Holds } from '../../lib/pipeline/lambda/holds.js';
import { dynamoRecord, kinesisRecord } from '../../lib/testing/events.js';

const MINUTE = 60_000;
const hoursAgo = (hours: number) => new Date(Date.now() - hours * 60 * MINUTE);
const fromKinesis = (hours: number) => kinesisRecord({}, { arrival: hoursAgo(hours) });
const fromDynamo = (hours: number) =>
  dynamoRecord({ table: 't', op: 'insert', keys: { id: 1 }, sequence: 1, time: hoursAgo(hours) });

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => void vi.useRealTimers());

function heldFor(minutes: number, holds = new Holds(168)): Holds {
  holds.held();
  for (let minute = 0; minute < minutes; minute++) {
    vi.advanceTimersByTime(MINUTE);
    holds.succeeded();
    holds.held();
  }
  return holds;
}

it('pauses twice as long each time, up to eight seconds, until a batch succeeds', () => {
  const holds = new Holds(24);
  expect(Array.from({ length: 7 }, () => holds.held())).toEqual([250, 500, 1000, 2000, 4000, 8000, 8000]);
  holds.succeeded();
  expect(holds.held()).toBe(250);
});

it("gives up records in their stream's last hour after ten minutes, though other shards succeed", () => {
  expect(heldFor(9).mustGiveUp(fromKinesis(167.5))).toBe(false);
  const holds = heldFor(10);
  const records = [fromKinesis(166.9), fromKinesis(167.1), fromDynamo(22.9), fromDynamo(23.1)];
  expect(records.map((record) => holds.mustGiveUp(record))).toEqual([false, true, false, true]);
});

it('forgets trouble that has ended', () => {
  const holds = heldFor(60);
  vi.advanceTimersByTime(21 * MINUTE);
  expect(holds.mustGiveUp(fromDynamo(23.5))).toBe(false);
  expect(heldFor(1, holds).mustGiveUp(fromDynamo(23.5))).toBe(false);
});
