import {
  type TableDescription as Described,
  DescribeKinesisStreamingDestinationCommand,
  DescribeTableCommand,
  DynamoDBClient,
} from '@aws-sdk/client-dynamodb';
import { dynamoTable, parseTableArn } from '../../decode/dynamodb.js';
import { SetupError } from '../../event/errors.js';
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

/** DynamoDB's own description, and the table's stream while it is on. */
export async function findTable(
  name: string,
  client = new DynamoDBClient({}),
): Promise<{ found: Described; streamArn?: string; viewType?: string }> {
  const { Table: found = {} } = await client
    .send(new DescribeTableCommand({ TableName: name }))
    .catch((error: Error) => {
      if (error.name !== 'ResourceNotFoundException') throw error;
      throw new SetupError(
        `there is no DynamoDB table ${name}`,
        'check its name, the region and the account',
      );
    });
  const streamArn = found.StreamSpecification?.StreamEnabled ? found.LatestStreamArn : undefined;
  return { found, streamArn, viewType: streamArn && found.StreamSpecification?.StreamViewType };
}

export async function describeTable(
  name: string,
  client = new DynamoDBClient({}),
): Promise<TableDescription> {
  const described = await describeInFirstEra(name, client);
  const { streamArn } = described;
  // Changes on Kinesis are of era 0, and rows of a later era would outrank them all for good.
  const era = streamArn && !(await streamsToKinesis(name, client)) ? parseTableArn(streamArn).era : 0;
  return { ...described, era };
}

/** A description whose rows rank below the changes of every stream that the table has had. */
export async function describeInFirstEra(name: string, client?: DynamoDBClient): Promise<TableDescription> {
  const { found, streamArn, viewType } = await findTable(name, client);
  const key = (found.KeySchema ?? []).map(({ AttributeName = '' }) => AttributeName);
  const typeOf = (attribute: string) =>
    found.AttributeDefinitions?.find(({ AttributeName }) => AttributeName === attribute)?.AttributeType ??
    'S';
  return {
    table: dynamoTable(found.TableName ?? name, key),
    keyTypes: key.map((attribute) => [attribute, typeOf(attribute)]),
    era: 0,
    streamArn,
    viewType,
    itemCount: found.ItemCount ?? 0,
    sizeBytes: found.TableSizeBytes ?? 0,
  };
}

export async function streamsToKinesis(TableName: string, client = new DynamoDBClient({})): Promise<boolean> {
  try {
    const answer = await client.send(new DescribeKinesisStreamingDestinationCommand({ TableName }));
    return (
      answer.KinesisDataStreamDestinations?.some(
        ({ DestinationStatus }) => DestinationStatus !== 'DISABLED',
      ) ?? false
    );
  } catch (error) {
    // Emulators lack the call, and Kinesis with it.
    if ((error as Error).name === 'UnknownOperationException') return false;
    throw error;
  }
}
