export interface TrinoResult {
  readonly columns: { name: string; type: string }[];
  readonly rows: any[][];
}

/** The only days before last week whose partitions Trino reads in these tests. */
export const PAST_DAYS = ['2023-11-14', '2023-12-31', '2024-03-01', '2024-03-02'];

const HEADERS = {
  'X-Trino-User': 'test',
  'X-Trino-Catalog': 'awsdatacatalog',
  'X-Trino-Schema': 'lake',
  // Without this, Trino rounds times to the millisecond for the client, and hides their precision.
  'X-Trino-Client-Capabilities': 'PARAMETRIC_DATETIME',
};

/** Runs one statement by Trino's HTTP protocol. Values are as its JSON gives them, so cast large integers to text. */
export async function runOnTrino(server: string, sql: string, session = {}): Promise<TrinoResult> {
  const settings = Object.entries(session).map(([name, value]) => `${name}=${value}`);
  const headers = { ...HEADERS, 'X-Trino-Session': settings.join() };
  const result: TrinoResult = { columns: [], rows: [] };
  let response = await fetch(`${server}/v1/statement`, { method: 'POST', headers, body: sql });
  for (;;) {
    if (!response.ok) throw new Error(`Trino answered ${response.status}: ${await response.text()}`);
    const { columns = result.columns, data = [], error, nextUri }: any = await response.json();
    if (error) throw new Error(`${error.errorName}: ${error.message}`);
    Object.assign(result, { columns, rows: result.rows.concat(data) });
    if (!nextUri) return result;
    response = await fetch(nextUri, { headers });
  }
}
