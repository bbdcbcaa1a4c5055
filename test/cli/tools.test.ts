import { toolsSuite } from './tools-suite.js';

toolsSuite('postgres', async () => undefined);
