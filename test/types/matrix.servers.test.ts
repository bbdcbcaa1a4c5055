import { ENGINES } from '../support/servers.js';
import { matrixHolds } from './matrix.js';

for (const engine of ENGINES) matrixHolds(engine);
