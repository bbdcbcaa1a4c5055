import { IS_MYSQL_ONLY, TARGETS } from '../support/servers.js';
import { faultFilesHold } from './fault-files.js';

faultFilesHold(TARGETS);
if (!IS_MYSQL_ONLY) faultFilesHold(['embedded'], { quick: true });
