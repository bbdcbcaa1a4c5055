import type { Database } from '../sinks/sql/database.js';
import { type SqlSinkOptions, sqlSink } from '../sinks/sql/sink.js';
import { Pipeline, type PipelineParts } from './pipeline.js';
import type { Quarantine } from './quarantine.js';
import { WaitingRoom } from './waiting-room.js';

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
