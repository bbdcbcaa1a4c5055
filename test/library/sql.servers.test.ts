import { describe } from 'vitest';
import { connect } from '../../lib/index.js';
import { ENGINES, freshDatabase } from '../support/servers.js';
import { sqlSuite } from './sql-suite.js';

describe.each(ENGINES)('%s', (engine) => {
  // The suite connects as a Java program would.
  sqlSuite(async () => {
    const { host, pathname, username, password } = new URL(await freshDatabase(engine));
    const scheme = engine === 'postgres' ? 'postgresql' : 'mysql';
    return connect(`jdbc:${scheme}://${host}${pathname}?user=${username}&password=${password}&useSSL=false`);
  });
});
