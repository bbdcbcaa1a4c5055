import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { dynamoRecord } from '../../lib/testing/events.js';
import { bundleOf } from '../support/handler-process.js';
import { dynamo, openRig, replica } from '../support/rig.js';

const { insert } = dynamo();
const TABLE = 'CREATE TABLE t (id int PRIMARY KEY)';
let loads = 0;

/** The bundle in this process, so that the test can set its clock. */
async function withTimeLimit(rig) {
  for (const [name, value] of Object.entries({
    ...rig.aws.env,
    POWERTOOLS_LOG_LEVEL: 'SILENT',
    POWERTOOLS_METRICS_DISABLED: 'true',
  })) {
    vi.stubEnv(name, value as string);
  }
  onTestFinished(() => void vi.unstubAllEnvs());
  const { handler } = await import(`${bundleOf('sql-sink')}?load=${++loads}`);
  return (Records, ms: number) => {
    const end = Date.now() + ms;
    return handler({ Records }, { getRemainingTimeInMillis: () => end - Date.now() });
  };
}

it('stops before the deadline, and says how far it got', async () => {
  const rig = await openRig('embedded', TABLE, replica('t', { sql: { transaction: 'rowByRow' } }));
  const invoke = await withTimeLimit(rig);
  await invoke([insert(1, { id: -1 })], 60_000);
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  rig.aws.faults = () => void vi.setSystemTime(Date.now() + 1000);
  const records = Array.from({ length: 200 }, (_, id) => insert(id + 2, { id }));
  const { batchItemFailures } = await invoke(records, 60_000);
  const [[written]] = await rig.rows('SELECT count(*) FROM t WHERE id >= 0');
  expect(written).toBeGreaterThan(0);
  expect(batchItemFailures).toEqual([
    { itemIdentifier: records[written as number].dynamodb?.SequenceNumber },
  ]);
});

it('answers, holding the batch, when a call hangs', async () => {
  const rig = await openRig('embedded', TABLE, replica());
  const invoke = await withTimeLimit(rig);
  rig.aws.faults = ({ service }) => (service === 'rds-data' ? new Promise(() => {}) : undefined);
  const record = insert(1, { id: 1 });
  expect(await invoke([record], 1500)).toEqual({
    batchItemFailures: [{ itemIdentifier: record.dynamodb?.SequenceNumber }],
  });
});

it('makes no more calls once it has answered', async () => {
  const rig = await openRig('embedded', TABLE, replica());
  const invoke = await withTimeLimit(rig);
  const late = sleep(1500);
  rig.aws.faults = ({ service }) => (service === 'rds-data' ? late : undefined);
  expect((await invoke([insert(1, { id: 1 })], 1500)).batchItemFailures).toHaveLength(1);
  const { calls } = rig.aws;
  await late.then(() => sleep(300));
  expect(rig.aws.calls).toBe(calls);
});

it('holds the batch when there are no mappings', async () => {
  const rig = await openRig('embedded', TABLE, []);
  expect(await rig.hold(insert(1, { id: 1 }))).toContain('there are no mappings');
});

it('pauses before it answers for a held batch', async () => {
  const rig = await openRig('embedded', TABLE, []);
  const invoke = await withTimeLimit(rig);
  await invoke([insert(1, { id: 1 })], 60_000);
  const start = performance.now();
  await invoke([insert(1, { id: 1 })], 60_000);
  expect(performance.now() - start).toBeGreaterThan(490);
});

it('holds the batch, but reports no broken mapping, while SSM throttles', async () => {
  const rig = await openRig('embedded', TABLE, replica());
  rig.aws.faults = ({ service }) => (service === 'ssm' ? { error: 'ThrottlingException' } : undefined);
  const log = await rig.hold(insert(1, { id: 1 }));
  expect(log).toContain('HeldBatches');
  expect(log).not.toContain('BrokenMappings');
  rig.aws.faults = undefined;
  rig.aws.putMapping({ name: 'broken' });
  expect(await rig.hold(insert(1, { id: 1 }))).toContain('BrokenMappings');
});

it('writes a backlog of any age, and sets aside only what it has long held and the stream is about to drop', async () => {
  const rig = await openRig('embedded', TABLE, replica());
  const invoke = await withTimeLimit(rig);
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const aged = (id: number, hours: number) => {
    const time = new Date(Date.now() - hours * 3600_000);
    return dynamoRecord({ table: 't', op: 'insert', keys: { id }, sequence: id, time });
  };
  const isHeld = async (record) => (await invoke([record], 60_000)).batchItemFailures.length > 0;

  expect(await isHeld(aged(1, 23.9))).toBe(false);
  expect(await rig.rows('SELECT id FROM t')).toEqual([[1]]);

  await rig.query('DROP TABLE t');
  const [old, young] = [aged(2, 23.1), aged(3, 1)];
  expect(await isHeld(old)).toBe(true);
  vi.advanceTimersByTime(11 * 60_000);
  expect(await isHeld(old)).toBe(true);
  expect(rig.kept()).toEqual([]);
  expect([await isHeld(old), await isHeld(young)]).toEqual([false, true]);
  expect(rig.kept('bad/')).toMatchObject([
    { record: old, problems: [{ table: 't', reason: expect.stringContaining('then redrive') }] },
  ]);
});

it('moves a record that has waited a day among the bad ones', async () => {
  const rig = await openRig(
    'embedded',
    'CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)',
    replica(),
  );
  await rig.send(insert(1, { id: 1, boss: 9 }));
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 25 * 3600_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  await (await withTimeLimit(rig))([insert(2, { id: 2 })], 60_000);
  expect(rig.reasons('bad/')).toEqual([expect.stringContaining('waited a day')]);
  expect(rig.kept('waiting/')).toEqual([]);
});

it('leaves the database asleep when nothing waits', async () => {
  const rig = await openRig('embedded', TABLE, replica());
  const { calls } = rig.aws;
  await rig.invoke({ tailrace: 'retry' });
  expect(rig.aws.calls).toBe(calls);
});

it('counts items that fit no mapping as a metric, and logs their shape', async () => {
  const rig = await openRig(
    'embedded',
    '',
    replica('t', { keyTemplates: { id: 'A#{n}' }, sql: { create: true } }),
  );
  await rig.send(insert(1, { id: 'A#secret#1' }));
  expect(rig.log.join()).toMatch(/id=A#\*#\*.*"Unmapped":1/s);
  expect(rig.log.join()).not.toContain('secret');
});
