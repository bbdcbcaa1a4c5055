export { type LocalAws, type LocalAwsOptions, type Row, startLocalAws } from '../local/local-aws.js';
export type { LocalObject } from '../local/s3/s3.js';
export type { Call, Fault, FaultHook } from '../local/server.js';
export * from './events.js';
export { type Invocation, type LocalHandler, startHandler } from './handler.js';
export { type LocalTailrace, type LocalTailraceOptions, startTailrace } from './local-tailrace.js';
