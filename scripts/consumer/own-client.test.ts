import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBStreamsClient } from '@aws-sdk/client-dynamodb-streams';
import { DynamoTable } from 'tailrace';
import { expect, it } from 'vitest';

function tableAnswering(statusCode: number, answer: object) {
  const response = { statusCode, headers: {}, body: Buffer.from(JSON.stringify(answer)) };
  const requestHandler = { handle: async () => ({ response }) };
  return new DynamoTable('Orders', {
    client: new DynamoDBClient({ requestHandler }),
    streamsClient: new DynamoDBStreamsClient({ requestHandler }),
  });
}

it("works through the user's own SDK clients", async () => {
  const StreamSpecification = { StreamEnabled: true, StreamViewType: 'NEW_IMAGE' };
  const LatestStreamArn =
    'arn:aws:dynamodb:us-east-1:111122223333:table/Orders/stream/2024-01-01T00:00:00.000';
  const found = tableAnswering(200, { Table: { StreamSpecification, LatestStreamArn } });
  await expect(found.checkStream()).resolves.toBeUndefined();
  const missing = tableAnswering(400, {
    __type: 'com.amazonaws.dynamodb.v20120810#ResourceNotFoundException',
  });
  await expect(missing.checkStream()).rejects.toThrow('there is no DynamoDB table Orders');
});
