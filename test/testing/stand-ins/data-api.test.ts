import { describe } from 'vitest';
import { dataApiContract } from './data-api-contract.js';

describe('the Data API over the embedded database', () => dataApiContract('postgres', async () => undefined));
