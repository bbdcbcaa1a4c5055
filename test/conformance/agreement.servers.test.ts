import { describe } from 'vitest';
import { ENGINES } from '../support/servers.js';
import { agreement } from './agreement.js';

describe.each(ENGINES)('%s', agreement);
