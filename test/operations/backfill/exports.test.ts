import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { backfillCommand } from '../../../lib/cli/backfill.js';
import { verifyCommand } from '../../../lib/cli/verify.js';
import { loadedRecord, SQL_TABLE } from '../../../lib/decode/loaded.js';
import { arrivalOf, decodeRecord } from '../../../lib/decode/record.js';
import { Decimal } from '../../../lib/event/decimal.js';
import { BadRecord } from '../../../lib/event/errors.js';
import { Temporal } from '../../../lib/event/temporal.js';
import { parseType } from '../../../lib/event/type-name.js';
import { Json } from '../../../lib/event/value.js';
import { WAEvent } from '../../../lib/event/wa-event.js';
import { invoke, mappingsFile } from '../../support/cli.js';
import { hasCorpus, loadFixture } from '../../support/corpus.js';
import { duckdb } from '../../support/duckdb.js';
import { writeExport } from '../../support/dynamodb-export.js';
import { backfillRig, inScratchFolder } from '../../support/live-table.js';
import { fullExport, incrementalExport, REPLICA, TABLE } from './backfill-suite.js';

describe('a backfill from exports', () => {
  it.skipIf(!hasCorpus)(
    "loads and verifies the corpus's export with no table to ask (needs the corpus)",
    async () => {
      const { path, expected } = loadFixture('dynamodb-export/scylla-full');
      inScratchFolder();
      const mappings = mappingsFile({
        name: 'm',
        source: 'S3ExportTest',
        keyColumns: ['id'],
        sql: { create: true },
      });
      const words = [path, '--mappings', mappings, '--db', 'db', '--json'];
      const rows = expected.rows?.length;
      expect((await invoke(backfillCommand, ...words)).json.sql).toMatchObject({
        applied: rows,
        quarantined: 0,
      });
      expect(await invoke(verifyCommand, ...words)).toMatchObject({
        code: 0,
        json: [{ rows, different: 0 }],
      });
    },
  );

  it('goes on from its last written page after a failure, and keeps no password', async () => {
    const rig = await backfillRig('embedded', TABLE, REPLICA);
    const files = ['a', 'b', 'c'].map((id) => [{ Item: { id: { S: id } } }]);
    const words = [writeExport(rig.folder, 'one', files), '--concurrency', '1'];
    const sent: string[] = [];
    let isDenied = true;
    rig.aws.faults = ({ input }) => {
      const id = /"\{?([abc])\}?"/.exec(JSON.stringify(input.parameters ?? ''))?.[1];
      if (id === 'b' && isDenied) return { error: 'AccessDeniedException' };
      if (id) sent.push(id);
    };
    await expect(rig.backfill(...words)).rejects.toThrow('IAM denies');
    const [saved] = readdirSync('.tailrace/backfill');
    expect(readFileSync(join('.tailrace/backfill', saved), 'utf8')).not.toContain('arn:');
    isDenied = false;
    expect((await rig.backfill(...words)).sql).toMatchObject({ records: 3, applied: 3 });
    expect(sent).toEqual(['a', 'b', 'c']);
  });

  it('takes from older exports only their deletes', async () => {
    const rig = await backfillRig('embedded', TABLE, REPLICA);
    const root = join(rig.folder, 'exports');
    await rig.backfill(fullExport(root, '2024-01-01', [{ id: 'a', n: 1 }]));
    fullExport(root, '2024-01-02', [
      { id: 'a', n: 1 },
      { id: 'b', n: 1 },
    ]);
    incrementalExport(root, '2024-01-03', [{ id: 'a' }, { id: 'c', n: 2 }]);
    fullExport(root, '2024-02-01', [{ id: 'd', n: 3 }]);
    await rig.backfill(root);
    expect(await rig.rows('SELECT * FROM t')).toEqual([['d', 3]]);
  });

  it('refuses an export that is older than the pruned tombstones', async () => {
    const rig = await backfillRig('embedded', TABLE, REPLICA);
    await rig.send(await rig.put({ id: 'b' }));
    await rig.invoke({ tailrace: 'prune' });
    const folder = fullExport(rig.folder, '2020-01-01', [{ id: 'a' }]);
    await expect(rig.backfill(folder)).rejects.toThrow('could revive deleted rows');
    await expect(rig.verify(folder, '--repair')).rejects.toThrow('could revive deleted rows');
    expect((await rig.backfill(folder, '--force')).sql.applied).toBe(1);
  });

  it('names the cause of a wrong source, key or mapping', async () => {
    const rig = await backfillRig('embedded', TABLE, REPLICA);
    const folder = fullExport(rig.folder, '2024-01-01', [{ id: 'a' }]);
    const using = (mapping) =>
      rig.backfill(folder, '--mappings', mappingsFile({ name: 'm', source: 'Orders', ...mapping }));
    await expect(rig.backfill('nowhere')).rejects.toThrow('no manifest-summary.json');
    await expect(rig.backfill('dynamodb://Other')).rejects.toThrow('no DynamoDB table Other');
    await expect(rig.backfill('kinesis://Orders')).rejects.toThrow('give dynamodb://Table');
    await expect(rig.backfill(folder, '--key', 'pk')).rejects.toThrow('lack the key attribute "pk"');
    await expect(using({ ...REPLICA, source: 'orders' })).rejects.toThrow(
      'no mapping has the source "Orders"',
    );
    await expect(using({ ...REPLICA, paused: true })).rejects.toThrow('is paused');
    await expect(using({ parquet: {} })).rejects.toThrow('--lake for parquet');
    await expect(rig.verify(incrementalExport(rig.folder, '2024-01-02', [{ id: 'a' }]))).rejects.toThrow(
      'only a full export',
    );
    await expect(rig.verify(folder, '--db', 'unborn')).rejects.toThrow('no database in unborn');
  });

  it('gives the lake a new id only for a row that has changed', async () => {
    const root = inScratchFolder();
    const words = [
      '--mappings',
      mappingsFile({ name: 'm', source: 'Orders', parquet: {} }),
      '--lake',
      'lake',
      '--key',
      'id',
    ];
    const first = fullExport(root, '2024-01-01', [
      { id: 'a', n: 1 },
      { id: 'b', n: 1 },
    ]);
    const second = fullExport(root, '2024-01-02', [
      { id: 'a', n: 1 },
      { id: 'b', n: 2 },
    ]);
    for (const folder of [first, first, second]) await invoke(backfillCommand, folder, ...words);
    const query = `SELECT count(*)::int AS rows, count(DISTINCT _event_id)::int AS ids FROM '${root}/lake/**/*.parquet'`;
    expect(await duckdb(query)).toEqual([{ rows: 4, ids: 3 }]);
  });
});

describe('a backfilled row in quarantine', () => {
  const time = new Temporal('timestamp', 1_700_000_000, 123_000_000);
  const image = {
    id: 2n ** 63n - 1n,
    px: new Decimal('1.50'),
    doc: new Json('{"a": 1e400}'),
    list: [null, true, Number.NaN, 'text', Buffer.from([0, 255]), new Temporal('time', -5, 7)],
    map: JSON.parse('{"__proto__": {"long": "1"}}'),
  };
  const table = {
    format: SQL_TABLE,
    schema: 's',
    name: 't',
    types: new Map([['px', parseType('decimal(5,2)')]]),
  };
  const event = new WAEvent({ table, op: 'snapshot', image, offset: '0011', identity: 'snapshot', time });

  it('decodes to the same event', () => {
    const record = JSON.parse(JSON.stringify(loadedRecord(event)));
    const [again] = decodeRecord(record) as WAEvent[];
    expect([again.fields, again.id, again.position]).toEqual([event.fields, event.id, event.position]);
    expect(arrivalOf(record)).toEqual(new Date(1_700_000_000_123));
  });

  it('is a bad record when it is damaged', () => {
    expect(decodeRecord({ loaded: { image: 1 } } as any)).toEqual([expect.any(BadRecord)]);
  });
});
