import { Readable } from 'node:stream';
import type { S3Client, S3ServiceException } from '@aws-sdk/client-s3';
import { unlessError } from '../event/promises.js';
import { NoSuchFile, type Store } from './store.js';

const PRECONDITION_FAILED = 412;
const CONFLICT = 409;

/** The objects under `prefix` in a bucket. The client honours `AWS_ENDPOINT_URL`. */
export function s3Store(bucket: string, prefix = ''): Store {
  const root = prefix.replace(/\/*$/, '/').replace(/^\/+/, '');
  const location = `s3://${bucket}/${root}`.slice(0, -1);
  const address = (key: string) => ({ Bucket: bucket, Key: root + key });

  let client: S3Client | undefined;

  /** Loaded on first use: a handler that has nothing to quarantine never pays for it. */
  async function connect() {
    const sdk = await import('./s3-sdk.js');
    client ??= new sdk.S3Client({});
    return { ...sdk, client };
  }

  async function open(key: string, range?: string) {
    const { client, GetObjectCommand } = await connect();
    const command = new GetObjectCommand({ ...address(key), Range: range });
    const found = await unlessError('NoSuchKey', client.send(command));
    return found?.Body && { body: found.Body, version: found.ETag ?? '' };
  }

  return {
    location,
    async put(key, body) {
      const { client, PutObjectCommand } = await connect();
      if (typeof body === 'string' || body instanceof Uint8Array) {
        await client.send(new PutObjectCommand({ ...address(key), Body: body }));
        return;
      }
      const { Upload } = await import('@aws-sdk/lib-storage');
      const params = { ...address(key), Body: Readable.from(body, { objectMode: false }) };
      await new Upload({ client, params, queueSize: 2 }).done();
    },
    get: async (key) => (await open(key))?.body.transformToByteArray(),
    async *stream(key) {
      const object = await open(key);
      if (!object) throw new NoSuchFile(`there is no object ${location}/${key}`, 'check the address');
      yield* object.body as Readable;
    },
    getRange: async (key, start, end) =>
      (await open(key, `bytes=${start}-${end - 1}`))?.body.transformToByteArray(),
    async getVersioned(key) {
      const object = await open(key);
      return object && { bytes: await object.body.transformToByteArray(), version: object.version };
    },
    async putIf(key, body, version) {
      const { client, PutObjectCommand } = await connect();
      const condition = version === undefined ? { IfNoneMatch: '*' } : { IfMatch: version };
      try {
        await client.send(new PutObjectCommand({ ...address(key), Body: body, ...condition }));
        return true;
      } catch (error) {
        if (lostRace(error)) return false;
        throw error;
      }
    },
    async *list(keyPrefix) {
      const { client, paginateListObjectsV2 } = await connect();
      const request = { Bucket: bucket, Prefix: root + keyPrefix };
      for await (const page of paginateListObjectsV2({ client }, request)) {
        for (const { Key = '', Size = 0, LastModified = new Date(0) } of page.Contents ?? []) {
          yield { key: Key.slice(root.length), size: Size, modified: LastModified };
        }
      }
    },
    async delete(key) {
      const { client, DeleteObjectCommand } = await connect();
      await client.send(new DeleteObjectCommand(address(key)));
    },
  };
}

function lostRace(error: unknown): boolean {
  const { name, $metadata } = error as Partial<S3ServiceException>;
  const status = $metadata?.httpStatusCode;
  return status === PRECONDITION_FAILED || status === CONFLICT || name === 'NoSuchKey';
}
