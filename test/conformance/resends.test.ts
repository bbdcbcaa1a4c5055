// resends.servers.test.ts has more histories, and the other sinks.
import { resendsHold } from './resends.js';

resendsHold(['embedded PostgreSQL', 'the lake'], 3);
