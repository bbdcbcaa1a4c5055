// Runs before each file of tests. Files share a process, so it also undoes what one may leave behind.
import './offline.js';
import { createRequire } from 'node:module';
import { afterAll, vi } from 'vitest';

const env = { ...process.env };
// `mockClient` stubs the SDK's classes with its own copy of Sinon.
const sinon = createRequire(createRequire(import.meta.url).resolve('aws-sdk-client-mock'))('sinon');

afterAll(() => {
  sinon.restore();
  vi.restoreAllMocks().useRealTimers().unstubAllGlobals().unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
});
