import { ENGINES } from '../../support/servers.js';
import { verifySuite } from './verify-suite.js';

for (const engine of ENGINES) verifySuite(engine);
