import { describe } from 'vitest';
import { faultCasesHold } from './fault-cases.js';
import { FILTER_CASES } from './filter-cases.js';
import { ORDER_CASES } from './order-cases.js';

describe('never worse than in order', () => faultCasesHold(['embedded', 'lake'], ORDER_CASES));
describe('kept out stays out', () => faultCasesHold(['embedded', 'lake'], FILTER_CASES));
