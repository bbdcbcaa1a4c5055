import { beforeEach, describe, vi } from 'vitest';
import { corpus } from './corpus.js';
import { schemaDrift } from './drift.js';
import { sinkOptions } from './options.js';

// Nothing says which character set the Data API connects with, and this one has no four-byte characters.
describe('over a utf8mb3 connection', () => {
  beforeEach(() => void vi.stubEnv('TAILRACE_TEST_MYSQL_CONNECTION_SQL', 'SET NAMES utf8mb3'));
  describe('options', () => sinkOptions('mysql'));
  describe('schema drift', () => schemaDrift('mysql'));
  describe('outside material', () => corpus('mysql'));
});
