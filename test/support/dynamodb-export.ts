import { hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';

/**
 * Writes an export of the table Orders under `root` as DynamoDB lays it out, and gives its folder.
 * Each of `files` is a data file's lines. A summary with `exportToTime` makes it incremental.
 */
export function writeExport(
  root: string,
  id: string,
  files: Iterable<object[]>,
  summary: Record<string, unknown> = {},
): string {
  const write = (key: string, body: string | Buffer) => {
    mkdirSync(dirname(join(root, key)), { recursive: true });
    writeFileSync(join(root, key), body);
  };
  const linesOf = (lines: object[]) => lines.map((line) => `${JSON.stringify(line)}\n`).join('');
  const folder = `AWSDynamoDB/${id}`;
  const entries = Array.from(files, (lines, index) => {
    const key = `${summary.exportToTime ? 'AWSDynamoDB' : folder}/data/${id}-${index}.json.gz`;
    const body = gzipSync(linesOf(lines));
    write(key, body);
    return {
      itemCount: lines.length,
      md5Checksum: hash('md5', body, 'base64'),
      dataFileS3Key: `prefix/${key}`,
    };
  });
  write(`${folder}/manifest-files.json`, linesOf(entries));
  write(
    `${folder}/manifest-summary.json`,
    JSON.stringify({
      tableArn: 'arn:aws:dynamodb:us-east-1:111122223333:table/Orders',
      itemCount: entries.reduce((total, { itemCount }) => total + itemCount, 0),
      outputFormat: 'DYNAMODB_JSON',
      ...(summary.exportToTime
        ? { exportType: 'INCREMENTAL_EXPORT' }
        : { exportTime: '2024-01-01T00:00:00.000Z' }),
      ...summary,
    }),
  );
  return join(root, folder);
}
