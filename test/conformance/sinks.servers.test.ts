import { sinksAgree } from './sinks.js';
import { everyCase } from './sinks-cases.js';

sinksAgree(['PostgreSQL', 'MySQL', 'the lake'], everyCase());
