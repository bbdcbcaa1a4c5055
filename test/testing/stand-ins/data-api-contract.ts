import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { type LocalAws, startLocalAws } from '../../../lib/testing/stand-ins/local-aws.js';
import { dataApiClient, failure } from './client.js';

/** What the Data API does, as tests to run over each database. */
export function dataApiContract(engine: 'postgres' | 'mysql', locate: () => Promise<string | undefined>) {
  let aws: LocalAws;
  let api: ReturnType<typeof dataApiClient>;
  const ids = async () => (await aws.query('SELECT id FROM t ORDER BY id')).map(({ id }) => id);
  const insert = 'INSERT INTO t (id) VALUES (:id)';
  const id = (longValue: number) => ({ id: { longValue } });

  beforeAll(async () => {
    aws = await startLocalAws({ database: await locate(), transactionIdleMs: 1500 });
    api = dataApiClient(aws);
  });
  beforeEach(async () => {
    aws.faults = undefined;
    await aws.query('DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, note text)');
  });
  afterAll(() => aws.close());

  it('binds by name, leaving quotes and comments alone', async () => {
    const text = `it's \\ "😀" :b ?`;
    expect(await api.first("SELECT :a, ':a;', :a /* :c; */ -- :d", { a: text, surplus: '' })).toEqual(
      [text, ':a;', text].map((stringValue) => ({ stringValue })),
    );
  });

  it.each([
    ['two statements', 'SELECT 1; SELECT 2', {}, {}, "Multistatements aren't supported."],
    ['long SQL', `SELECT 1${' '.repeat(65_529)}`, {}, {}, '65536'],
    ['an array', 'SELECT :a', { a: { arrayValue: { longValues: [1] } } }, {}, 'Array parameters are not'],
    ['a schema', 'SELECT 1', {}, { schema: 'public' }, "The schema parameter isn't supported"],
    ['a missing parameter', 'SELECT :a, :b', { b: '' }, {}, 'Cannot find parameter: a'],
    [
      'an ISO timestamp under a hint',
      'SELECT :a',
      { a: { typeHint: 'TIMESTAMP', value: { stringValue: '2024-06-01T12:00:00Z' } } },
      {},
      'Cannot parse',
    ],
  ])('refuses %s', async (_, sql, values, more, text) => {
    await expect(api.execute(sql, values, more)).rejects.toMatchObject(failure('ValidationException', text));
  });

  it('takes a request just under 4 MiB, and does not run a larger one', async () => {
    const sql = 'INSERT INTO t (id) VALUES (length(:a))';
    await api.execute(sql, { a: 'x'.repeat(4_190_000) });
    await expect(api.execute(sql, { a: 'x'.repeat(4_194_000) })).rejects.toMatchObject({
      $metadata: { httpStatusCode: 413 },
    });
    expect(await ids()).toEqual([4_190_000]);
  });

  it('returns typed fields, metadata and JSON', async () => {
    await api.execute(insert, id(7));
    // MySQL takes a bare parameter for text.
    const bytes = engine === 'mysql' ? 'CAST(:bytes AS BINARY)' : ':bytes';
    const sql = `SELECT id, note, 1.50 AS price, ${bytes} AS b, 9007199254740993 AS big FROM t`;
    const values = { bytes: { blobValue: Uint8Array.of(0, 255) } };
    const options = { includeResultMetadata: true, resultSetOptions: { longReturnType: 'STRING' } };
    const { records, columnMetadata } = await api.execute(sql, values, options);
    expect(records?.[0]).toEqual([
      { stringValue: '7' },
      { isNull: true },
      { stringValue: '1.50' },
      values.bytes,
      { stringValue: '9007199254740993' },
    ]);
    expect(columnMetadata?.map(({ name }) => name)).toEqual(['id', 'note', 'price', 'b', 'big']);
    expect((await api.execute(sql, values, { formatRecordsAs: 'JSON' })).formattedRecords).toBe(
      '[{"id":7,"note":null,"price":"1.50","b":"AP8=","big":9007199254740993}]',
    );
    expect((await api.execute('UPDATE t SET id = 8')).numberOfRecordsUpdated).toBe(1);
  });

  it('refuses a result over 1 MiB, and loses its transaction', async () => {
    await api.batch("INSERT INTO t VALUES (:id, repeat('x', 50000))", [...Array(21).keys()].map(id));
    expect((await api.execute('SELECT note FROM t LIMIT 20')).records).toHaveLength(20);
    const transaction = await api.begin();
    await expect(api.execute('SELECT note FROM t', {}, transaction)).rejects.toMatchObject(
      failure('UnsupportedResultException', 'The result exceeds the size limit 1 MB.'),
    );
    await expect(api.rollback(transaction)).rejects.toMatchObject(failure('TransactionNotFoundException'));
  });

  it('keeps the earlier sets of a batch that fails, and words the error as AWS does', async () => {
    const text = { postgres: '"t_pkey"; SQLState: 23505', mysql: '; Error code: 1062; SQLState: 23000' };
    await expect(api.batch(insert, [1, 2, 1, 3].map(id))).rejects.toMatchObject(
      failure('DatabaseErrorException', text[engine]),
    );
    expect(await ids()).toEqual([1, 2]);
    await expect(api.batch(`${insert};`, [id(4)])).rejects.toMatchObject(failure('ValidationException'));
  });

  it('commits, rolls back and expires transactions', async () => {
    for (const [index, end] of [api.commit, api.rollback, () => sleep(1700)].entries()) {
      const transaction = await api.begin();
      await api.execute(insert, id(index), transaction);
      await end(transaction);
      await expect(api.commit(transaction)).rejects.toMatchObject(failure('TransactionNotFoundException'));
    }
    expect(await ids()).toEqual([0]);
  });

  it('keeps connection state within a transaction only', async () => {
    const create = 'CREATE TEMPORARY TABLE scratch (id int)';
    for (let call = 0; call < 4; call++) await api.execute(create);
    const transaction = await api.begin();
    await api.execute(create, {}, transaction);
    expect(await api.first('SELECT count(*) FROM scratch', {}, transaction)).toEqual([{ longValue: 0 }]);
    await api.commit(transaction);
    await expect(api.execute('SELECT * FROM scratch')).rejects.toMatchObject(
      failure('DatabaseErrorException'),
    );
  });

  it('injects faults before and after a call takes effect, and counts calls', async () => {
    const { calls, requestBytes } = aws;
    aws.faults = () => ({ error: 'DatabaseResumingException' });
    await expect(api.execute(insert, id(1))).rejects.toMatchObject(failure('DatabaseResumingException'));
    aws.faults = () => ({ when: 'after', error: 'drop' });
    await expect(api.execute(insert, id(2))).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(await ids()).toEqual([2]);
    expect(aws.calls - calls).toBe(2);
    expect(aws.requestBytes - requestBytes).toBeGreaterThan(1000);
  });

  describe.runIf(engine === 'postgres')('on PostgreSQL', () => {
    it('binds a string as text, unless it is cast or hinted', async () => {
      await expect(api.execute(insert, { id: '1' })).rejects.toMatchObject(
        failure('DatabaseErrorException', 'SQLState: 42804'),
      );
      const hinted = { typeHint: 'DECIMAL', value: { stringValue: '1' } };
      expect(await api.first('SELECT :a::int[], pg_typeof(:b)::text', { a: '{1,2}', b: hinted })).toEqual([
        { arrayValue: { longValues: [1, 2] } },
        { stringValue: 'numeric' },
      ]);
    });

    it('damages names in dollar quotes and slices', async () => {
      expect(await api.first('SELECT $$a; :name$$')).toEqual([{ stringValue: 'a; $1' }]);
      await expect(api.execute('SELECT (ARRAY[1,2])[1:2]')).rejects.toThrow('SQLState: 42601');
    });

    it('gives instants in UTC with no offset', async () => {
      expect(await api.first("SELECT timestamptz '2024-01-15 12:34:56.000001+09'")).toEqual([
        { stringValue: '2024-01-15 03:34:56.000001' },
      ]);
    });

    it.each([
      ["interval '1 day'", 'UnsupportedResultException'],
      [`'a'::"char"`, 'UnsupportedResultException'],
      ['ARRAY[[1],[2]]', 'UnsupportedResultException'],
      ["date 'infinity'", 'InternalFailure'],
    ])('cannot return %s', async (value, name) => {
      await expect(api.execute(`SELECT ${value}`)).rejects.toMatchObject({ name });
    });

    it('does not commit a transaction that an error has spoiled', async () => {
      const transaction = await api.begin();
      await api.execute(insert, id(1), transaction);
      await expect(api.execute(insert, id(1), transaction)).rejects.toThrow('23505');
      await expect(api.commit(transaction)).rejects.toMatchObject(failure('TransactionNotFoundException'));
      expect(await ids()).toEqual([]);
    });
  });
}
