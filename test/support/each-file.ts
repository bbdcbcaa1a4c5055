// Runs before each file of tests. Files share a process, so it also undoes what one may leave behind.
import { createRequire } from 'node:module';
import { afterAll, vi } from 'vitest';

// A client that a test forgets to point at a stand-in must not reach for AWS.
Object.assign(process.env, {
  AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'local',
  AWS_SECRET_ACCESS_KEY: 'local',
  AWS_EC2_METADATA_DISABLED: 'true',
});

const env = { ...process.env };
// `mockClient` stubs the SDK's classes with its own copy of Sinon.
const sinon = createRequire(createRequire(import.meta.url).resolve('aws-sdk-client-mock'))('sinon');

afterAll(() => {
  sinon.restore();
  vi.restoreAllMocks().useRealTimers().unstubAllGlobals().unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
});
