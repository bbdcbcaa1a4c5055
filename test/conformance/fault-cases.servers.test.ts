import { describe } from 'vitest';
import { faultCasesHold } from './fault-cases.js';
import { FILTER_CASES } from './filter-cases.js';
import { LONG_ORDER_CASES, ORDER_CASES } from './order-cases.js';

describe('never worse than in order', () => {
  faultCasesHold(['postgres', 'mysql', 'lake'], ORDER_CASES.flat());
  faultCasesHold(['postgres', 'mysql', 'lake'], LONG_ORDER_CASES, { quick: true });
});

describe('kept out stays out', () => faultCasesHold(['postgres', 'mysql', 'lake'], FILTER_CASES.flat()));
