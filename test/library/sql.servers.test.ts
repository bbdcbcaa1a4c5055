import { describe } from 'vitest';
import { connect } from '../../lib/index.js';
import { freshDatabase } from '../support/servers.js';
import { sqlSuite } from './sql-suite.js';

describe.each(['postgres', 'mysql'])('%s', (engine) => {
  sqlSuite(async () => connect(await freshDatabase(engine)));
});
