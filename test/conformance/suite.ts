import { describe } from 'vitest';
import type { Backend } from '../support/rig.js';
import { anyOrder } from './any-order.js';
import { cascades } from './cascades.js';
import { constraints } from './constraints.js';
import { corpus } from './corpus.js';
import { schemaDrift } from './drift.js';
import { faults } from './faults.js';
import { sinkOptions } from './options.js';
import { refusals } from './refusals.js';
import { requestLimits } from './request-limits.js';

/** What every engine must do, through the built handler and the local Data API. */
export function conformance(backend: Backend) {
  describe('any order', () => anyOrder(backend));
  describe('options', () => sinkOptions(backend));
  describe('schema drift', () => schemaDrift(backend));
  describe('constraints', () => constraints(backend));
  // The embedded database runs the same SQL as the server, far more slowly.
  if (backend !== 'embedded') {
    describe('cascades', () => cascades(backend));
    describe('refusals', () => refusals(backend));
    describe('request limits', () => requestLimits(backend));
  }
  describe('faults', () => faults(backend));
  describe('outside material', () => corpus(backend));
}
