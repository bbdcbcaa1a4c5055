import { beforeEach, describe, vi } from 'vitest';
import { conformance } from './suite.js';

// Nothing says which character set the Data API connects with, and this one has no four-byte characters.
describe('over a utf8mb3 connection', () => {
  beforeEach(() => void vi.stubEnv('TAILRACE_TEST_MYSQL_CONNECTION_SQL', 'SET NAMES utf8mb3'));
  conformance('mysql');
});
