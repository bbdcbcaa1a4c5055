import { TARGETS } from '../support/servers.js';
import { faultFilesHold } from './fault-files.js';

faultFilesHold(TARGETS);
