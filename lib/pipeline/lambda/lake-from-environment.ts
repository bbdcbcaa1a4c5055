import { s3Store } from '../../files/s3-store.js';
import { glueCatalog } from '../../sinks/lake/catalog.js';
import { lakeSink } from '../../sinks/lake/sink.js';
import type { Sink } from '../../sinks/sink.js';
import { requiredVariable } from './environment.js';

/** A function's lake, with a Glue catalog where the stack names one. */
export function lakeFromEnvironment(onNotice: (message: string) => void): Sink {
  const glue = process.env.TAILRACE_GLUE_DATABASE;
  return lakeSink(s3Store(requiredVariable('TAILRACE_LAKE_BUCKET')), {
    catalog: glue ? glueCatalog(glue) : undefined,
    onNotice,
  });
}
