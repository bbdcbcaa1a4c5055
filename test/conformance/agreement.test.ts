import { describe } from 'vitest';
import { agreement, backfillsIntoTheLake } from './agreement.js';

agreement('embedded');
describe('a second backfill into the lake', backfillsIntoTheLake);
