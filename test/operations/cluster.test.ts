import { clusterSuite } from './cluster-suite.js';

clusterSuite('embedded');
