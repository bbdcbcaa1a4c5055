import { expect, it } from 'vitest';
import { dynamo, replica } from '../../support/rig.js';
import { openSite } from '../../support/site.js';
import { changeSuite } from './change-suite.js';

// The embedded database stands for PostgreSQL.
changeSuite('mysql');

it('keeps the ledger of a MySQL database that is restored under another name', async () => {
  const { insert, update, remove } = dynamo();
  const mapping = replica('t', {
    columns: { id: { type: 'int' }, n: { type: 'int' } },
    sql: { create: true },
  });
  const old = [insert(1, { id: 1, n: 1 }), insert(2, { id: 2, n: 1 })];
  const first = await openSite('mysql', '', mapping);
  await first.send(old, update(3, { id: 1, n: 2 }), remove(4, { id: 2 }));
  const [[from]] = await first.rows('SELECT DATABASE()');
  const copies = (await first.rows('SHOW TABLES')).map(
    ([name]) =>
      `CREATE TABLE ${name} LIKE ${from}.${name}; INSERT INTO ${name} SELECT * FROM ${from}.${name}`,
  );
  // The first release did not note which database its bookkeeping was in.
  for (const more of [[], ['UPDATE tailrace_targets SET home = NULL, table_identity = NULL']]) {
    const restored = await openSite('mysql', [...copies, ...more].join(';'), mapping);
    await restored.send(old);
    expect(await restored.rows('SELECT id, n FROM t')).toEqual([['1', '2']]);
  }
});
