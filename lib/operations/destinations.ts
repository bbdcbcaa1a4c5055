import { LOCAL, type Locations } from '../cli/support/locations.js';
import { count, formatTable, warn } from '../cli/support/output.js';
import { openStore } from '../files/open-store.js';
import type { Mapping } from '../mapping/settings.js';
import { Pipeline } from '../pipeline/pipeline.js';
import { Quarantine } from '../pipeline/quarantine.js';
import { safeMessage } from '../pipeline/safe-message.js';
import { sqlPipeline } from '../pipeline/sql-pipeline.js';
import type { Summary } from '../pipeline/summary.js';
import type { Database } from '../sinks/sql/database.js';
import { connect } from '../sinks/sql/transports/connect.js';

export interface Destinations {
  /** One for each sink that has both a location and a mapping. */
  readonly pipelines: readonly Pipeline[];
  readonly database?: Database;
  readonly quarantine: Quarantine;
}

/** Opens the sinks for as long as `work` takes. */
export async function withDestinations<T>(
  { db, lake, glueDatabase, quarantine: kept = LOCAL.quarantine }: Locations,
  mappings: readonly Mapping[],
  work: (destinations: Destinations) => Promise<T>,
): Promise<T> {
  const quarantine = new Quarantine(openStore(kept));
  const pipelines: Pipeline[] = [];
  const database =
    db !== undefined && mappings.some((mapping) => mapping.sql) ? await connect(db) : undefined;
  try {
    if (database) {
      pipelines.push(
        sqlPipeline(database, quarantine, {
          onNotice: warn,
          onRetryFailure: (error) => warn(safeMessage(error)),
        }),
      );
    }
    if (lake !== undefined && mappings.some((mapping) => mapping.parquet)) {
      const { lakeSink } = await import('../sinks/lake/sink.js');
      const catalog = glueDatabase
        ? (await import('../sinks/lake/catalog.js')).glueCatalog(glueDatabase)
        : undefined;
      pipelines.push(
        new Pipeline({ sink: lakeSink(openStore(lake), { catalog, onNotice: warn }), quarantine }),
      );
    }
    return await work({ pipelines, database, quarantine });
  } finally {
    await database?.close();
  }
}

export function summaryTable(summaries: Readonly<Record<string, Summary>>): string {
  return formatTable(
    ['sink', 'records', 'applied', 'stale', 'left out', 'markers', 'quarantined', 'waiting'],
    Object.entries(summaries).map(
      ([sink, { records, applied, stale, leftOut, markers, quarantined, waiting }]) => [
        sink,
        ...[records, applied, stale, leftOut, markers, quarantined, waiting].map(count),
      ],
    ),
  );
}
