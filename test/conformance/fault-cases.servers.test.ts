import { describe } from 'vitest';
import { IS_MYSQL_ONLY, TARGETS } from '../support/servers.js';
import { faultCasesHold } from './fault-cases.js';
import { FILTER_CASES } from './filter-cases.js';
import { LONG_ORDER_CASES, ORDER_CASES } from './order-cases.js';

// Cold starts are slow on an emulated MySQL, and they run on MariaDB.
const options = { quick: IS_MYSQL_ONLY };

describe('never worse than in order', () => {
  faultCasesHold(TARGETS, ORDER_CASES.flat(), options);
  faultCasesHold(TARGETS, LONG_ORDER_CASES, { quick: true });
});

describe('kept out stays out', () => faultCasesHold(TARGETS, FILTER_CASES.flat(), options));
