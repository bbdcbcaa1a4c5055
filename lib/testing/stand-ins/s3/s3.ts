import { hash, randomUUID } from 'node:crypto';
import type { HttpReply, HttpRequest, Service } from '../service.js';
import { AwsError, notImplemented } from '../service.js';
import { readRequest, type S3Request, xmlReply } from './wire.js';

const minPartBytes = 5 * 1024 * 1024;

export interface LocalObject {
  readonly key: string;
  readonly body: Buffer;
  readonly etag: string;
  readonly modified: Date;
}

/** S3, in memory. Every bucket exists. */
export class ObjectStorage implements Service {
  readonly #buckets = new Map<string, Map<string, LocalObject>>();
  readonly #uploads = new Map<string, Map<number, Buffer>>();

  readonly #operations: Readonly<Record<string, [operation: string, (request: S3Request) => HttpReply]>> = {
    'GET bucket': ['ListObjectsV2', (request) => this.#list(request)],
    'HEAD bucket': ['HeadBucket', () => ({})],
    'POST bucket': ['DeleteObjects', (request) => this.#deleteMany(request)],
    'PUT object': ['PutObject', (request) => ({ headers: { etag: this.#put(request, request.body) } })],
    'GET object': ['GetObject', (request) => this.#get(request)],
    'HEAD object': ['HeadObject', (request) => this.#get(request)],
    'DELETE object': ['DeleteObject', (request) => this.#delete(request)],
    'POST object': ['CreateMultipartUpload', (request) => this.#beginUpload(request)],
    'PUT upload': ['UploadPart', (request) => this.#putPart(request)],
    'POST upload': ['CompleteMultipartUpload', (request) => this.#completeUpload(request)],
    'DELETE upload': ['AbortMultipartUpload', (request) => this.#abortUpload(request)],
  };

  read(raw: HttpRequest) {
    const request = readRequest(raw);
    const { bucket, key, query, headers } = request;
    if (headers['x-amz-copy-source']) throw notImplemented('CopyObject');
    if (Buffer.byteLength(key) > 1024) throw new AwsError('KeyTooLongError', 'Your key is too long');
    const route = `${raw.method} ${query.has('uploadId') ? 'upload' : key ? 'object' : 'bucket'}`;
    const [operation, run] = this.#operations[route] ?? [];
    if (!operation || !run) throw notImplemented(`S3's ${route}`);
    return { operation, input: { Bucket: bucket, Key: key }, perform: async () => run(request) };
  }

  refuse({ status, name, message }: AwsError): HttpReply {
    return { ...xmlReply('Error', { Code: name, Message: message }), status };
  }

  /** In key order. */
  objects(bucket: string, prefix = ''): LocalObject[] {
    return [...this.#bucket(bucket).values()]
      .filter(({ key }) => key.startsWith(prefix))
      .sort((a, b) => compareKeys(a.key, b.key));
  }

  #bucket(name: string): Map<string, LocalObject> {
    const bucket = this.#buckets.get(name) ?? new Map();
    this.#buckets.set(name, bucket);
    return bucket;
  }

  #find({ bucket, key, headers }: S3Request): LocalObject {
    const object = this.#bucket(bucket).get(key);
    if (!object) throw new AwsError('NoSuchKey', 'The specified key does not exist.');
    if (headers['if-match'] && headers['if-match'] !== object.etag) throw preconditionFailed();
    return object;
  }

  #put(request: S3Request, body: Buffer): string {
    const { bucket, key, headers } = request;
    if (headers['if-match']) this.#find(request);
    if (headers['if-none-match'] && this.#bucket(bucket).has(key)) throw preconditionFailed();
    const etag = etagOf(body);
    this.#bucket(bucket).set(key, { key, body, etag, modified: new Date() });
    return etag;
  }

  #get(request: S3Request): HttpReply {
    const { body, etag, modified } = this.#find(request);
    const headers = { etag, 'last-modified': modified.toUTCString() };
    const [range, from, to] = /^bytes=(\d*)-(\d*)$/.exec(request.headers.range ?? '') ?? [];
    if (!range) return { headers, body };
    const start = from ? Number(from) : Math.max(0, body.length - Number(to));
    const end = from && to ? Math.min(Number(to) + 1, body.length) : body.length;
    if (start >= end) throw new AwsError('InvalidRange', 'The requested range is not satisfiable');
    const extent = { 'content-range': `bytes ${start}-${end - 1}/${body.length}` };
    return { status: 206, headers: { ...headers, ...extent }, body: body.subarray(start, end) };
  }

  #delete(request: S3Request): HttpReply {
    if (request.headers['if-match']) this.#find(request);
    this.#bucket(request.bucket).delete(request.key);
    return { status: 204 };
  }

  /** For a query engine that tidies a table. Its keys need no escapes. */
  #deleteMany({ bucket, query, body }: S3Request): HttpReply {
    if (!query.has('delete')) throw notImplemented('this request on a bucket');
    const keys = Array.from(body.toString().matchAll(/<Key>([^<]*)</g), ([, Key = '']) => ({ Key }));
    for (const { Key } of keys) this.#bucket(bucket).delete(Key);
    return xmlReply('DeleteResult', { Deleted: keys });
  }

  #list({ bucket, query }: S3Request): HttpReply {
    if (query.get('list-type') !== '2') throw notImplemented('this request on a bucket');
    const prefix = query.get('prefix') ?? '';
    const delimiter = query.get('delimiter');
    const token = query.get('continuation-token');
    const after = token ? Buffer.from(token, 'hex').toString() : (query.get('start-after') ?? '');
    // A common prefix stands for the objects under it, and has none of its own.
    const entries = new Map<string, LocalObject | undefined>();
    for (const object of this.objects(bucket, prefix)) {
      const cut = delimiter ? object.key.indexOf(delimiter, prefix.length) : -1;
      if (cut < 0) entries.set(object.key, object);
      else entries.set(object.key.slice(0, cut) + delimiter, undefined);
    }
    const left = [...entries].filter(([name]) => compareKeys(name, after) > 0);
    const page = left.slice(0, Math.min(Number(query.get('max-keys') ?? 1000), 1000));
    const IsTruncated = page.length < left.length;
    return xmlReply('ListBucketResult', {
      KeyCount: page.length,
      IsTruncated,
      NextContinuationToken: IsTruncated ? Buffer.from(page.at(-1)?.[0] ?? '').toString('hex') : undefined,
      Contents: page.flatMap(([Key, object]) =>
        object
          ? { Key, Size: object.body.length, ETag: object.etag, LastModified: object.modified.toISOString() }
          : [],
      ),
      CommonPrefixes: page.flatMap(([Prefix, object]) => (object ? [] : { Prefix })),
    });
  }

  #beginUpload({ bucket, key }: S3Request): HttpReply {
    const UploadId = randomUUID();
    this.#uploads.set(UploadId, new Map());
    return xmlReply('InitiateMultipartUploadResult', { Bucket: bucket, Key: key, UploadId });
  }

  #partsOf({ query }: S3Request): Map<number, Buffer> {
    const parts = this.#uploads.get(query.get('uploadId') ?? '');
    if (!parts) throw new AwsError('NoSuchUpload', 'The specified upload does not exist.');
    return parts;
  }

  #putPart(request: S3Request): HttpReply {
    this.#partsOf(request).set(Number(request.query.get('partNumber')), request.body);
    return { headers: { etag: etagOf(request.body) } };
  }

  #completeUpload(request: S3Request): HttpReply {
    const uploaded = this.#partsOf(request);
    const parts = [...request.body.toString().matchAll(/<PartNumber>(\d+)</g)].map(([, number]) => {
      const part = uploaded.get(Number(number));
      if (!part) throw new AwsError('InvalidPart', `Part ${number} was not uploaded.`);
      return part;
    });
    if (parts.slice(0, -1).some((part) => part.length < minPartBytes)) {
      throw new AwsError('EntityTooSmall', 'Every part but the last must hold 5 MiB.');
    }
    const ETag = this.#put(request, Buffer.concat(parts));
    this.#abortUpload(request);
    return xmlReply('CompleteMultipartUploadResult', { Bucket: request.bucket, Key: request.key, ETag });
  }

  #abortUpload({ query }: S3Request): HttpReply {
    this.#uploads.delete(query.get('uploadId') ?? '');
    return { status: 204 };
  }
}

function compareKeys(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

function etagOf(body: Buffer): string {
  return `"${hash('md5', body)}"`;
}

function preconditionFailed(): AwsError {
  return new AwsError('PreconditionFailed', 'At least one of the pre-conditions you specified did not hold');
}
