import { backfillSuite } from './backfill-suite.js';
import { verifySuite } from './verify-suite.js';

for (const engine of ['postgres', 'mysql'] as const) {
  backfillSuite(engine);
  verifySuite(engine);
}
