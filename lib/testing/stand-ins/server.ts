import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import {
  AwsError,
  type HttpReply,
  type HttpRequest,
  jsonService,
  notImplemented,
  type Service,
} from './service.js';

export interface Call {
  /** `rds-data`, `s3`, `glue`, `ssm` or `secretsmanager`. */
  readonly service: string;
  /** Such as `ExecuteStatement` or `PutObject`. */
  readonly operation: string;
  /** The request's fields; for S3, `Bucket` and `Key`. */
  readonly input: Readonly<Record<string, unknown>>;
}

export interface Fault {
  /** Whether the call fails before it takes effect, or after. @default 'before' */
  readonly when?: 'before' | 'after';
  /** An exception's name, such as `DatabaseResumingException`, or `drop` to cut the connection. */
  readonly error: string;
  readonly message?: string;
}

/** Sees every call first. It may wait, and may answer with a fault. */
export type FaultHook = (call: Call) => Fault | undefined | Promise<Fault | undefined>;

/** Serves every service on one loopback port, telling them apart by the name in the signature. */
export async function serve(
  services: Readonly<Record<string, Service>>,
  intercept: (call: Call, request: HttpRequest) => ReturnType<FaultHook>,
) {
  async function answer(request: HttpRequest): Promise<HttpReply | undefined> {
    const name = /\/([^/]+)\/aws4_request/.exec(request.headers.authorization ?? '')?.[1];
    const service = name && services[name];
    if (!service) return jsonService({}).refuse(notImplemented(name ?? 'unsigned requests'));
    try {
      const { operation, input, perform } = service.read(request);
      const fault = await intercept({ service: name, operation, input }, request);
      if (!fault) return await perform();
      if (fault.when === 'after') await perform().catch(() => {});
      if (fault.error === 'drop') return undefined;
      throw new AwsError(fault.error, fault.message ?? 'An injected fault.');
    } catch (error) {
      return service.refuse(
        error instanceof AwsError ? error : new AwsError('InternalFailure', String(error)),
      );
    }
  }

  // Idle connections stay open: closing one races with the client's next call on it.
  const server = createServer({ keepAliveTimeout: 0 }, async (incoming, response) => {
    const reply = await receive(incoming).then(answer, () => undefined);
    if (!reply) return response.destroy();
    const { status = 200, headers, body = '' } = reply;
    return response.writeHead(status, { 'content-length': Buffer.byteLength(body), ...headers }).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function receive(incoming: IncomingMessage): Promise<HttpRequest> {
  const { method = 'GET', url: target = '/', headers, rawHeaders } = incoming;
  const body = Buffer.concat(await incoming.toArray());
  const bytes = rawHeaders.reduce((sum, text) => sum + text.length + 2, body.length);
  return { method, target, headers, body, bytes };
}
