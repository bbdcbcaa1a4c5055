import { faultFilesHold } from './fault-files.js';

faultFilesHold(['embedded', 'lake'], { quick: true });
