import { ENGINES } from '../support/servers.js';
import { documentedMappingsRun, startersRun } from './documented.js';

documentedMappingsRun(ENGINES);
startersRun(ENGINES);
