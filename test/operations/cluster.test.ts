import { clusterSuite } from './cluster-suite.js';

clusterSuite('postgres', async () => undefined);
