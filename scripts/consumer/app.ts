import { App, Stack } from 'aws-cdk-lib';
import { AttributeType, StreamViewType, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Tailrace } from 'tailrace/cdk';

const app = new App({ outdir: 'cdk.out' });
const stack = new Stack(app, 'Shop');
const orders = new TableV2(stack, 'Orders', {
  partitionKey: { name: 'id', type: AttributeType.STRING },
  dynamoStream: StreamViewType.NEW_AND_OLD_IMAGES,
});
new Tailrace(stack, 'Export', {
  dynamoTables: [orders],
  lakeBucket: new Bucket(stack, 'Lake'),
  mappings: [{ name: 'orders', source: orders.tableName, parquet: { prefix: 'orders' } }],
});
app.synth();
