const statuses: Readonly<Record<string, number>> = {
  AccessDenied: 403,
  AccessDeniedException: 403,
  ForbiddenException: 403,
  DatabaseNotFoundException: 404,
  NoSuchBucket: 404,
  NoSuchKey: 404,
  NoSuchUpload: 404,
  NotFoundException: 404,
  TransactionNotFoundException: 404,
  ConditionalRequestConflict: 409,
  PreconditionFailed: 412,
  RequestEntityTooLargeException: 413,
  InvalidRange: 416,
  InternalError: 500,
  InternalFailure: 500,
  InternalServerError: 500,
  InternalServerErrorException: 500,
  ServiceUnavailableError: 503,
  SlowDown: 503,
  DatabaseUnavailableException: 504,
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
    return statuses[this.name] ?? 400;
  }
}

export function invalid(message: string): AwsError {
  return new AwsError('ValidationException', message);
}

export function notImplemented(operation: string): AwsError {
  return new AwsError('NotImplemented', `The local stand-in does not implement ${operation}.`);
}
