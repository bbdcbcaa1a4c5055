import { faultFilesHold } from './fault-files.js';

faultFilesHold(['postgres', 'mysql', 'lake']);
