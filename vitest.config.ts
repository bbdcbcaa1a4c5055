import { defineConfig } from 'vitest/config';
import { V8_FLAGS } from './test/support/v8-flags.js';

const shared = {
  chaiConfig: { truncateThreshold: 400 },
  testTimeout: 120_000,
  hookTimeout: 120_000,
  setupFiles: ['test/support/each-file.ts'],
  // A worker loads the packages and starts the embedded database once, for all of its files.
  isolate: false,
  execArgv: V8_FLAGS,
};
const needsServers = 'test/**/*.servers.test.ts';

export default defineConfig({
  test: {
    maxWorkers: 2,
    globalSetup: ['test/support/bundle-functions.ts'],
    projects: [
      { test: { ...shared, name: 'local', include: ['test/**/*.test.ts'], exclude: [needsServers] } },
      {
        test: {
          ...shared,
          name: 'servers',
          include: [needsServers],
          globalSetup: ['test/support/start-servers.ts'],
        },
      },
    ],
  },
});
