import { SetupError } from '../../event/errors.js';
import type { WAEvent } from '../../event/wa-event.js';
import { scanSegment } from '../../sources/dynamodb/scan.js';
import { type FollowTableOptions, followTable } from '../../sources/dynamodb/stream.js';
import { describeTable } from '../../sources/dynamodb/table.js';
import { eventsOf } from '../events.js';

/** A client from your own copy of the AWS SDK. Ours is bundled, so its types are not there to name. */
interface AwsClient {
  send(command: never): Promise<unknown>;
}

export interface DynamoTableOptions {
  /** A `DynamoDBClient`. */
  readonly client?: AwsClient;
  /** A `DynamoDBStreamsClient`. */
  readonly streamsClient?: AwsClient;
  /** Milliseconds between reads of an idle shard. */
  readonly pollInterval?: number;
}

/** A DynamoDB table as a source of events. */
export class DynamoTable {
  constructor(
    readonly name: string,
    readonly options: DynamoTableOptions = {},
  ) {}

  get #options(): FollowTableOptions {
    return this.options as FollowTableOptions;
  }

  /** Throws unless the table has a stream that `changes` can follow. */
  async checkStream(): Promise<void> {
    const { viewType } = await describeTable(this.name, this.#options.client);
    if (viewType?.startsWith('NEW_')) return;
    throw new SetupError(`${this.name} has no updates to log`, 'turn its stream on with NEW_AND_OLD_IMAGES');
  }

  /** Every item, a page of a Scan at a time. */
  async *snapshot(): AsyncIterable<WAEvent[]> {
    const { client } = this.#options;
    const description = await describeTable(this.name, client);
    for await (const { events } of scanSegment(description, { startedAt: Date.now(), client })) yield events;
  }

  /**
   * Every change that the stream holds, then each new one. Scanned items rank below changes, so only
   * the stream can bring up to date a row that an earlier run logged.
   */
  async *changes(signal?: AbortSignal): AsyncIterable<WAEvent[]> {
    for await (const records of followTable(this.name, { ...this.#options, signal })) {
      yield records.flatMap((record) => eventsOf(record));
    }
  }
}
