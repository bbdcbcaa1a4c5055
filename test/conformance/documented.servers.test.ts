import { ENGINES } from '../support/servers.js';
import { documentedMappingsRun, startersRun } from './documented.js';

// test/docs.test.ts runs them on the embedded PostgreSQL.
documentedMappingsRun(['mysql']);
startersRun(ENGINES);
