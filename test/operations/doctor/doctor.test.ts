import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import {
  DescribeKinesisStreamingDestinationCommand,
  DescribeTableCommand,
  DynamoDBClient,
  ScanCommand,
} from '@aws-sdk/client-dynamodb';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { mockClient } from 'aws-sdk-client-mock';
import { describe, expect, it, onTestFinished } from 'vitest';
import { doctorCommand } from '../../../lib/cli/doctor.js';
import { initCommand } from '../../../lib/cli/init.js';
import { eventsFile, invoke, mappingsFile } from '../../support/cli.js';
import { scratchFolder } from '../../support/duckdb.js';
import { debezium, dynamo, replica } from '../../support/rig.js';

function mocked(client) {
  const mock = mockClient(client);
  onTestFinished(() => mock.restore());
  return mock;
}

/** Tables named after their streams' view types, each with two items in its first segment. */
function tables() {
  const dynamodb = mocked(DynamoDBClient);
  dynamodb.on(DescribeKinesisStreamingDestinationCommand).resolves({});
  dynamodb.on(ScanCommand).callsFake(async ({ Segment }) => ({
    Items: Segment ? [] : [{ id: { S: 'a' } }, { id: { S: 'b' }, n: { N: '1' } }],
  }));
  dynamodb.on(DescribeTableCommand).callsFake(async ({ TableName }) => ({
    Table: {
      KeySchema: [{ AttributeName: 'id' }],
      LatestStreamArn: `arn:aws:dynamodb:us-east-1:111122223333:table/${TableName}/stream/2025-01-01T00:00:00.000`,
      StreamSpecification: { StreamEnabled: TableName !== 'OFF', StreamViewType: TableName },
    },
  }));
}

async function doctor(...words: string[]) {
  const { json, code } = await invoke(doctorCommand, '--json', ...words);
  const lines = json.findings
    .filter(({ level }) => level !== 'note')
    .map(({ level, subject, problem, fix }) => `${level}: ${subject}: ${problem} => ${fix}`);
  return { code, lines };
}

const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

describe('tailrace doctor', () => {
  it("checks the view type of a stack's tables and of those it is given", async () => {
    tables();
    const OutputValue = JSON.stringify({ tables: ['OFF', 'KEYS_ONLY', 'NEW_AND_OLD_IMAGES'] });
    mocked(CloudFormationClient)
      .on(DescribeStacksCommand)
      .resolves({ Stacks: [{ Outputs: [{ OutputKey: 'TailraceSettings1', OutputValue }] }] });
    const mappings = mappingsFile({ name: 'some', source: '*_*', sql: {} });
    expect(await doctor('--stack', 'Tailrace', '--mappings', mappings, 'dynamodb://NEW_IMAGE')).toEqual({
      code: 1,
      lines: matching(
        /^error: source OFF: the table has no stream => turn/,
        /^error: source KEYS_ONLY: .*no new images => .*NEW_AND_OLD_IMAGES/,
        /^error: mappings: no mapping has the source "OFF"/,
        /^warning: source NEW_IMAGE: .*no old images/,
      ),
    });
  });

  it('reports broken mappings and inputs together, and what the rest show of the producer', async () => {
    const mappings = mappingsFile(replica('a', { wehre: 'x' }), replica('b', { timeZone: 'Mars' }));
    const events = eventsFile(debezium('c', 1, null, { id: 1 }));
    expect((await doctor('--mappings', mappings, 'missing.json', events)).lines).toEqual(
      matching(
        /^error: .*wehre.* => did you mean/,
        /^error: .*timeZone.*IANA/,
        /^error: .*no file missing.json/,
        /^warning: source .*t: messages carry no schema.* => set debezium.format.value.schemas.enable/,
      ),
    );
  });

  it('finds a table that a mask keeps from the lake, or that reaches it readable, and asks AWS nothing', async () => {
    const secrets = mocked(SecretsManagerClient);
    const mask = { mask: { email: 'hmac' }, hashKeySecret: 'key' };
    const mappings = mappingsFile(
      { name: 'all', source: '*', parquet: {} },
      replica('a', mask),
      replica('b', mask),
      { name: 'open', source: 'b', parquet: {} },
    );
    expect(await doctor('--mappings', mappings)).toEqual({
      code: 0,
      lines: matching(
        /^warning: mapping "a": .*"all" does not take that table to parquet => add parquet/,
        /^warning: mapping "open": it writes "email" of "b" readable/,
      ),
    });
    expect(secrets.calls()).toEqual([]);
  });

  it('finds what an inherited mask does to a mapping, and a mask that no sampled item bears out', async () => {
    const mappings = mappingsFile(
      { name: 'all', source: '*', exclude: ['pin'], mask: { email: 'hmac' }, hashKeySecret: 'a', sql: {} },
      replica('t', {
        columns: { code: 'pin' },
        otherColumns: 'match',
        hashKeySecret: 'b',
        mask: { tax: 'drop' },
      }),
    );
    const events = eventsFile(dynamo().insert(1, { id: 1, ssn: 'x' }));
    expect((await doctor('--mappings', mappings, events)).lines).toEqual(
      matching(
        /^warning: mapping "t": column "code" reads "pin", which "all" leaves out => .*pin: none/,
        /^warning: mapping "t": its tokens for "email" differ from those of "all"/,
        /^warning: mapping "t": mask.tax: no sampled record of "t" has this column/,
      ),
    );
  });
});

it('init samples a DynamoDB table, up to the limit', async () => {
  tables();
  const init = async (...more) =>
    (await invoke(initCommand, 'dynamodb://OFF', '--json', '--out', scratchFolder(), ...more)).json.mappings;
  expect(await init()).toMatchObject([{ source: 'OFF', key: ['id'], columns: 2 }]);
  expect(await init('--limit', '1')).toMatchObject([{ columns: 1 }]);
});
