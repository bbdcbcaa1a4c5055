import { IS_MYSQL_ONLY } from '../support/servers.js';
import { sinksAgree } from './sinks.js';
import { everyCase } from './sinks-cases.js';

sinksAgree(IS_MYSQL_ONLY ? ['MySQL'] : ['PostgreSQL', 'MySQL', 'the lake', 'Iceberg'], everyCase());
