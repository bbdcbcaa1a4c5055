import type { Database } from '../sql/database.js';
import { Pipeline, type PipelineParts } from './pipeline.js';
import type { Quarantine } from './quarantine/quarantine.js';
import { WaitingRoom } from './quarantine/waiting-room.js';
import { type SqlSinkOptions, sqlSink } from './sql-sink.js';

export function sqlPipeline(
  database: Database,
  quarantine: Quarantine,
  { onNotice, onRetryFailure }: SqlSinkOptions & Pick<PipelineParts, 'onRetryFailure'> = {},
): Pipeline {
  const sink = sqlSink(database, { onNotice });
  return new Pipeline({
    sink,
    quarantine,
    waitingRoom: new WaitingRoom(quarantine, sink, database),
    onRetryFailure,
  });
}
