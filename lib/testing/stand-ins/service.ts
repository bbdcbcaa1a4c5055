import type { IncomingHttpHeaders } from 'node:http';
import { type AwsError, notImplemented } from './aws-error.js';

export interface Request {
  readonly method: string;
  /** As sent: still percent-encoded, with its query. */
  readonly target: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  /** The headers and the body together. */
  readonly bytes: number;
}

export interface Reply {
  readonly status?: number;
  readonly headers?: Readonly<Record<string, string | number>>;
  readonly body?: string | Uint8Array;
}

/** A request that has been understood, and has not yet taken effect. */
export interface Action {
  /** AWS's name for it, such as `ExecuteStatement`. */
  readonly operation: string;
  readonly input: Readonly<Record<string, unknown>>;
  perform(): Promise<Reply>;
}

export interface Service {
  read(request: Request): Action;
  refuse(error: AwsError): Reply;
}

/** Each takes the SDK's input for the operation of that name. */
export type Operations = Readonly<
  Record<string, (input: never, request: Request) => object | Promise<object>>
>;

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

function targetedOperation(request: Request): string {
  return String(request.headers['x-amz-target']).replace(/^.*\./, '');
}
