import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { MYSQL_8 } from './test/support/engines.js';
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
const needsTrino = 'test/**/*.trino.test.ts';
const withServers = { ...shared, include: [needsServers], globalSetup: ['test/support/start-servers.ts'] };

/** Vitest starts short files last. These are slow, and one worker would finish alone. */
const slow = /\/(conformance|examples|operations|release|library)\/|\/cli\//;
/** The CDK stays in memory, where it would slow every later garbage collection. */
const large = /\/infra\/|\/docs\.test/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) =>
      Number(large.test(moduleId)) - Number(slow.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    maxWorkers: 2,
    sequence: { sequencer: SlowFirst },
    globalSetup: ['test/support/bundle-functions.ts'],
    projects: [
      {
        test: {
          ...shared,
          name: 'local',
          include: ['test/**/*.test.ts'],
          exclude: [needsServers, needsTrino],
        },
      },
      { test: { ...withServers, name: 'servers', env: { TAILRACE_TEST_AS_LAMBDA: 'true' } } },
      {
        test: {
          ...withServers,
          name: 'mysql8',
          exclude: ['**/{postgres,documented,waiting-room,limits}.servers.test.ts'],
          env: {
            TAILRACE_TEST_AS_LAMBDA: 'true',
            TAILRACE_TEST_MYSQL_ONLY: 'true',
            TAILRACE_TEST_MYSQLD: MYSQL_8,
          },
        },
      },
      {
        test: {
          ...shared,
          name: 'trino',
          include: [needsTrino],
          globalSetup: ['test/support/start-trino.ts'],
          // Trino reads one test's stand-ins at a time.
          fileParallelism: false,
        },
      },
    ],
  },
});
