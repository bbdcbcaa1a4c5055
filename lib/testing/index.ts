/// <reference types="node" preserve="true" />
export * from './events.js';
export { type Invocation, type LocalHandler, startHandler } from './handler.js';
export { type LocalTailrace, type LocalTailraceOptions, startTailrace } from './local-tailrace.js';
export type { LocalGlueTable } from './stand-ins/glue.js';
export { type LocalAws, type LocalAwsOptions, type Row, startLocalAws } from './stand-ins/local-aws.js';
export type { LocalObject } from './stand-ins/s3/s3.js';
export type { Call, Fault, FaultHook } from './stand-ins/server.js';
