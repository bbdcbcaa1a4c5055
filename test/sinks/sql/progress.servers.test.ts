import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { folderStore } from '../../../lib/files/folder-store.js';
import { validateMapping } from '../../../lib/mapping/validate.js';
import { DecodedBatch } from '../../../lib/pipeline/deliver.js';
import { Pipeline } from '../../../lib/pipeline/pipeline.js';
import { Quarantine } from '../../../lib/pipeline/quarantine.js';
import { sqlSink } from '../../../lib/sinks/sql/sink.js';
import { connect } from '../../../lib/sinks/sql/transports/connect.js';
import { scratchFile } from '../../support/files.js';
import { dynamo, emptyAws, replica } from '../../support/rig.js';

afterEach(() => void vi.restoreAllMocks());

it("moves the checkpoint on in every invocation while MySQL's triggers refuse half the rows", async () => {
  const { aws, url } = await emptyAws('mysql');
  const tables = ['z', 'a'];
  for (const name of tables) {
    await aws.query(`CREATE TABLE ${name} (id int PRIMARY KEY); CREATE TRIGGER no_${name} BEFORE INSERT ON ${name}
      FOR EACH ROW IF NEW.id % 2 = 0 THEN SIGNAL SQLSTATE '45000'; END IF`);
  }
  const database = await connect(url);
  onTestFinished(() => database.close());
  const pipeline = new Pipeline(sqlSink(database), new Quarantine(folderStore(scratchFile('quarantine'))));
  const mappings = tables.toSorted().map((name) => validateMapping(replica(name)));
  // Each call takes a second. The first records have the highest positions.
  const start = Date.now();
  vi.spyOn(Date, 'now').mockImplementation(() => start + database.calls * 1000);

  let records = Array.from({ length: 60 }, (_, id) =>
    dynamo(tables[id % 3 ? 0 : 1]).insert(100 - id, { id }),
  );
  let invocations = 0;
  for (; records.length; invocations++) {
    const { resumeAt } = await pipeline.process(new DecodedBatch(records), mappings, Date.now() + 90_000);
    expect(resumeAt).not.toBe(records[0]);
    records = resumeAt ? records.slice(records.indexOf(resumeAt)) : [];
  }
  expect(invocations).toBeGreaterThan(2);
  const rows = await aws.query('SELECT id FROM a UNION ALL SELECT id FROM z ORDER BY id');
  expect(rows.map(({ id }) => id)).toEqual(Array.from({ length: 30 }, (_, half) => half * 2 + 1));
});
