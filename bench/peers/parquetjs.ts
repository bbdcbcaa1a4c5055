import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { changesOf, DONE, spec } from './changes.js';

// It cannot run in strict mode, so it cannot be part of the bundle.
const parquet = createRequire(process.env.PEER_ROOT as string)('parquetjs-lite');

// It has no DECIMAL, so decimals are text. It is fastest, as by default, without compression.
const TYPES = {
  text: 'UTF8',
  int: 'INT32',
  decimal: 'UTF8',
  timestamp: 'TIMESTAMP_MILLIS',
  boolean: 'BOOLEAN',
};
const columns = [
  ...spec.columns,
  ['_op', 'text'],
  ['_event_id', 'text'],
  ['_position', 'text'],
  ['_event_time', 'timestamp'],
];
const schema = new parquet.ParquetSchema(
  Object.fromEntries(columns.map(([name, kind]) => [name, { type: TYPES[kind], optional: true }])),
);
const s3 = new S3Client({});

export async function handler(event) {
  const output = new PassThrough();
  const body = buffer(output);
  const writer = await parquet.ParquetWriter.openStream(schema, output, { rowGroupSize: 10_000 });
  for (const [index, { op, row }] of changesOf(event).entries()) {
    const { eventID, dynamodb } = event.Records[index];
    await writer.appendRow({
      ...row,
      placed: row.placed && new Date(row.placed),
      _op: op,
      _event_id: eventID,
      _position: dynamodb.SequenceNumber,
      _event_time: new Date(dynamodb.ApproximateCreationDateTime * 1000),
    });
  }
  await writer.close();
  await s3.send(
    new PutObjectCommand({
      Bucket: process.env.TAILRACE_LAKE_BUCKET,
      Key: `t/${randomUUID()}.parquet`,
      Body: await body,
    }),
  );
  return DONE;
}
