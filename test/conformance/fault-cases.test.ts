// The first case of each kind. fault-cases.servers.test.ts has them all.
import { faultCasesHold } from './fault-cases.js';
import { FILTER_CASES } from './filter-cases.js';
import { ORDER_CASES } from './order-cases.js';

const firsts = [...ORDER_CASES, ...FILTER_CASES].map(([first]) => first);

faultCasesHold(['embedded', 'lake'], firsts, { quick: true });
