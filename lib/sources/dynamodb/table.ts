import {
  DescribeKinesisStreamingDestinationCommand,
  DescribeTableCommand,
  DynamoDBClient,
} from '@aws-sdk/client-dynamodb';
import { dynamoTable, parseTableArn } from '../../decode/dynamodb.js';
import { SetupError } from '../../event/errors.js';
import { unlessError } from '../../event/promises.js';
import type { SourceTable } from '../../event/wa-event.js';

/** Plain data, so it can be kept with a backfill's progress. */
export interface TableDescription {
  readonly table: SourceTable;
  /** The type of each key attribute, the partition key first. */
  readonly keyTypes: readonly (readonly [name: string, type: 'S' | 'N' | 'B'])[];
  /** The era in which rows read from the table rank below its changes. */
  readonly era: number;
  /** Undefined while the stream is off. */
  readonly streamArn?: string;
  readonly viewType?: string;
  /** DynamoDB refreshes these two about every six hours. */
  readonly itemCount: number;
  readonly sizeBytes: number;
}

export async function describeTable(name: string, client?: DynamoDBClient): Promise<TableDescription> {
  const described = await describeInFirstEra(name, client);
  const { streamArn } = described;
  // Changes on Kinesis are of era 0, and rows of a later era would outrank them all for good.
  const era = streamArn && !(await streamsToKinesis(name, client)) ? parseTableArn(streamArn).era : 0;
  return { ...described, era };
}

/** A description whose rows rank below the changes of every stream that the table has had. */
export async function describeInFirstEra(
  name: string,
  client = new DynamoDBClient({}),
): Promise<TableDescription> {
  const command = new DescribeTableCommand({ TableName: name });
  const found = (await unlessError('ResourceNotFoundException', client.send(command)))?.Table;
  if (!found) {
    throw new SetupError(`there is no DynamoDB table ${name}`, 'check its name, the region and the account');
  }
  const streamArn = found.StreamSpecification?.StreamEnabled ? found.LatestStreamArn : undefined;
  const key = (found.KeySchema ?? []).map(({ AttributeName = '' }) => AttributeName);
  const typeOf = (attribute: string) =>
    found.AttributeDefinitions?.find(({ AttributeName }) => AttributeName === attribute)?.AttributeType ??
    'S';
  return {
    table: dynamoTable(found.TableName ?? name, key),
    keyTypes: key.map((attribute) => [attribute, typeOf(attribute)]),
    era: 0,
    streamArn,
    viewType: streamArn && found.StreamSpecification?.StreamViewType,
    itemCount: found.ItemCount ?? 0,
    sizeBytes: found.TableSizeBytes ?? 0,
  };
}

export async function streamsToKinesis(TableName: string, client = new DynamoDBClient({})): Promise<boolean> {
  const command = new DescribeKinesisStreamingDestinationCommand({ TableName });
  // Emulators lack the call, and Kinesis with it.
  const answer = await unlessError('UnknownOperationException', client.send(command));
  return (answer?.KinesisDataStreamDestinations ?? []).some((each) => each.DestinationStatus !== 'DISABLED');
}
