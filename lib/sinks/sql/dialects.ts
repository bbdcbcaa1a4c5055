import type { Engine } from './database.js';
import type { Dialect } from './dialect.js';
import { mysql } from './mysql/dialect.js';
import { postgres } from './postgres/dialect.js';

const dialects: Record<Engine, Dialect> = { postgres, mysql };

export function dialectOf({ engine }: { readonly engine: Engine }): Dialect {
  return dialects[engine];
}
