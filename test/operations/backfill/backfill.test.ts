import { backfillSuite } from './backfill-suite.js';

backfillSuite('embedded');
