import { changeSuite } from './change-suite.js';

changeSuite('embedded');
