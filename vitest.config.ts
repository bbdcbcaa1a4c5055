import { defineConfig } from 'vitest/config';

const shared = {
  chaiConfig: { truncateThreshold: 400 },
  testTimeout: 120_000,
  hookTimeout: 120_000,
  setupFiles: ['test/support/offline.ts'],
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
