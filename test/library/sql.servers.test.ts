import { describe } from 'vitest';
import { connect } from '../../lib/index.js';
import { ENGINES, freshDatabase } from '../support/servers.js';
import { sqlSuite } from './sql-suite.js';

describe.each(ENGINES)('%s', (engine) => {
  sqlSuite(async () => connect(await freshDatabase(engine)));
});
