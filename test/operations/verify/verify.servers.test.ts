import { verifySuite } from './verify-suite.js';

verifySuite('postgres');
verifySuite('mysql');
