import { backfillSuite } from './backfill-suite.js';
import { verifySuite } from './verify-suite.js';

backfillSuite('embedded');
verifySuite('embedded');
