import { ENGINES } from '../../support/servers.js';
import { backfillSuite } from './backfill-suite.js';

for (const engine of ENGINES) backfillSuite(engine);
