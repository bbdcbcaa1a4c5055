import { hash } from 'node:crypto';
import type { KinesisRecord } from '../../../lib/decode/kinesis.js';
import { kinesisRecord } from '../../../lib/testing/index.js';
import type { Random } from '../../support/random.js';
import { isSnapshot, type Step } from './history.js';
import type { Producer } from './producers.js';

const LARGEST_BATCH = 60;
const SHARDS = 3;

interface Sent {
  readonly body: object;
  readonly partitionKey: string;
  readonly isLoad: boolean;
  /** In epoch microseconds. */
  readonly sentAt: number;
}

/** The producer's messages for these steps. Its clock never runs back, even when it reads a step again. */
function produce(producer: Producer, steps: Step[]): Sent[] {
  let now = 0;
  const clock = () => (now += 137);
  // A connector that starts to stream has seen no commit yet. An incremental snapshot does not stop the stream.
  const opening = steps.filter(
    (_, index) => index === 1 || (index > 1 && !producer.incremental && isSnapshot(steps[index - 1])),
  );
  return steps.flatMap((step) => {
    const isLoad = isSnapshot(step);
    now = Math.max(now, (step.time + 20) * 1000);
    const messages = isLoad
      ? (producer.load?.(step, clock, step === steps[0]) ?? [])
      : producer.changes(opening.includes(step) ? { ...step, lastCommit: undefined } : step, clock);
    return messages.map((message) => ({
      body: message.body,
      partitionKey: producer.partitionKey(message, isLoad),
      isLoad,
      sentAt: now,
    }));
  });
}

/** One shard's records. Its sequence numbers rise, and say nothing of any other shard's. */
function shardOf(messages: Sent[], random: Random, shard = 0): KinesisRecord[] {
  let sequence = BigInt(490_000 + random.below(10_000)) * 10n ** 50n;
  let arrival = 0;
  return messages.map(({ body, partitionKey, sentAt }) => {
    sequence += BigInt(1 + random.below(1e6)) * 10n ** 24n;
    arrival = Math.max(arrival, Math.ceil(sentAt / 1000) / 1000);
    const record = kinesisRecord(body, { sequence, partitionKey, arrival });
    return { ...record, eventID: `shardId-00000000000${shard}:${sequence}` };
  });
}

/** Now and then, and at the very end, the connector goes back a few transactions. It never takes a snapshot again. */
function withRestarts(steps: Step[], random: Random) {
  return steps.flatMap((step, index) => {
    if (index < steps.length - 1 && !random.chance(0.08)) return [step];
    const again = steps.slice(Math.max(0, index - random.below(10)), index + 1);
    return [step, ...again.slice(again.findLastIndex(isSnapshot) + 1)];
  });
}

const withRepeats = <T>(items: T[], random: Random) => [...items, ...items.filter(() => random.chance(0.2))];

/** Each load, and each run of changes between two loads. */
function runsOf(messages: Sent[]) {
  const runs: Sent[][] = [];
  for (const [index, message] of messages.entries()) {
    if (message.isLoad !== messages[index - 1]?.isLoad) runs.push([]);
    runs.at(-1)?.push(message);
  }
  return runs;
}

type Delivery = (producer: Producer, steps: Step[], random: Random) => KinesisRecord[][];

/** Each gives batches, in the order in which the handler gets them. */
export const DELIVERIES: Record<string, Delivery> = {
  'in order': (producer, steps, random) =>
    random.batches(shardOf(produce(producer, steps), random), LARGEST_BATCH),

  'with restarts': (producer, steps, random) =>
    random.batches(shardOf(produce(producer, withRestarts(steps, random)), random), LARGEST_BATCH),

  'across shards'(producer, steps, random) {
    const messages = produce(producer, steps);
    const shardFor = ({ partitionKey }: Sent) => hash('md5', partitionKey, 'buffer')[1] % SHARDS;
    const shards = Array.from({ length: SHARDS }, (_, shard) => {
      const own = messages.filter((message) => shardFor(message) === shard);
      return random.batches(shardOf(own, random, shard), LARGEST_BATCH / 2);
    });
    const turns = random.shuffle(shards.flatMap((batches) => batches.map(() => batches)));
    return turns.map((batches) => batches.shift() ?? []);
  },

  'redelivered at random'(producer, steps, random) {
    const records = shardOf(produce(producer, steps), random);
    return random.batches(random.shuffle(withRepeats(records, random)), LARGEST_BATCH);
  },

  /** A load with no position keeps its place, since nothing else could tell it. */
  'shuffled by the producer'(producer, steps, random) {
    const messages = produce(producer, steps);
    const runs = producer.positioned === 'changes and loads' ? [messages] : runsOf(messages);
    const shuffled = runs.flatMap((run) => random.shuffle(withRepeats(run, random)));
    return random.batches(shardOf(shuffled, random), LARGEST_BATCH);
  },
};
