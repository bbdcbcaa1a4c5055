import type { IncomingHttpHeaders } from 'node:http';

export interface HttpRequest {
  readonly method: string;
  /** As sent: still percent-encoded, with its query. */
  readonly target: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  /** The headers and the body together. */
  readonly bytes: number;
}

export interface HttpReply {
  readonly status?: number;
  readonly headers?: Readonly<Record<string, string | number>>;
  readonly body?: string | Uint8Array;
}

export interface Service {
  /** Understands a request, which takes effect only in `perform`. `operation` is AWS's name for it. */
  read(request: HttpRequest): {
    operation: string;
    input: Record<string, unknown>;
    perform(): Promise<HttpReply>;
  };
  refuse(error: AwsError): HttpReply;
}

/** Each takes the SDK's input for the operation of that name. */
type Operations = Record<string, (input: never, request: HttpRequest) => object | Promise<object>>;

/** A service that speaks JSON. Most name the operation in a header. */
export function jsonService(operations: Operations, operationOf = targetedOperation): Service {
  const headers = { 'content-type': 'application/json' };
  return {
    read(request) {
      const operation = operationOf(request);
      const run = operations[operation];
      if (!run) throw notImplemented(operation);
      const input = JSON.parse(request.body.toString());
      const perform = async () => ({ headers, body: JSON.stringify(await run(input as never, request)) });
      return { operation, input, perform };
    },
    refuse: ({ status, name, message, fields }) => ({
      status,
      headers: { ...headers, 'x-amzn-errortype': name },
      body: JSON.stringify({ message, ...fields }),
    }),
  };
}

function targetedOperation(request: HttpRequest): string {
  return String(request.headers['x-amz-target']).replace(/^.*\./, '');
}

/** Any other error has the status 400. */
const errorsByStatus = {
  403: ['AccessDenied', 'AccessDeniedException', 'ForbiddenException'],
  404: [
    'NoSuchBucket',
    'NoSuchKey',
    'NoSuchUpload',
    'NotFoundException',
    'DatabaseNotFoundException',
    'TransactionNotFoundException',
  ],
  409: ['ConditionalRequestConflict'],
  412: ['PreconditionFailed'],
  413: ['RequestEntityTooLargeException'],
  416: ['InvalidRange'],
  500: ['InternalError', 'InternalFailure', 'InternalServerError', 'InternalServerErrorException'],
  503: ['ServiceUnavailableError', 'SlowDown'],
  504: ['DatabaseUnavailableException'],
};

/** An error for the SDK to raise in the caller, under AWS's name for it. */
export class AwsError extends Error {
  constructor(
    override readonly name: string,
    message = '',
    readonly fields: object = {},
  ) {
    super(message);
  }

  get status(): number {
    return Number(Object.entries(errorsByStatus).find(([, names]) => names.includes(this.name))?.[0] ?? 400);
  }
}

export const invalid = (message: string) => new AwsError('ValidationException', message);

export const notImplemented = (operation: string) =>
  new AwsError('NotImplemented', `The local stand-in does not implement ${operation}.`);
