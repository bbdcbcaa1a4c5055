import type { Dialect } from '../dialect.js';
import { catalogue } from './catalogue.js';
import { definitions } from './definitions.js';
import { guard } from './guard.js';
import { schemaTables } from './schema.js';
import { syntax } from './syntax.js';

export const mysql: Dialect = { ...syntax, ...catalogue, ...definitions, ...guard, schemaTables };
