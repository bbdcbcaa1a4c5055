import { backfillSuite } from './backfill-suite.js';

backfillSuite('postgres');
backfillSuite('mysql');
