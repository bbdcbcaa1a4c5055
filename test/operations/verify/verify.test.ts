import { verifySuite } from './verify-suite.js';

verifySuite('embedded');
