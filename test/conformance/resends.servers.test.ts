import { IS_MYSQL_ONLY } from '../support/servers.js';
import { resendsHold } from './resends.js';

const HISTORIES = Number(process.env.TAILRACE_TEST_HISTORIES ?? 20);

resendsHold(IS_MYSQL_ONLY ? ['MySQL'] : ['PostgreSQL', 'MySQL', 'the lake', 'Iceberg'], HISTORIES);
