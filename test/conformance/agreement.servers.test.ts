import { describe } from 'vitest';
import { agreement } from './agreement.js';

describe.each(['postgres', 'mysql'] as const)('%s', agreement);
