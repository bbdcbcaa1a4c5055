import type { Diagnosis } from '../event/errors.js';
import type { WAEvent } from '../event/wa-event.js';
import { hasPosition } from './order.js';

const POSITION_FIXES: Readonly<Record<string, string>> = {
  dms: 'set IncludeTransactionDetails=true on the DMS endpoint',
  debezium: "keep the envelope's source, or add its position to the flattening transform's add.fields",
  maxwell: 'set output_binlog_position=true and output_xoffset=true',
  canal: 'Canal sends none, so keep each row on one shard and send in order',
  goldengate: 'keep the position field, pos, in the formatter',
  striim: "keep the reader's LSN, SCN or binlog position in the event's metadata",
};

/** The producer's settings that weaken the promises, as far as one event shows them, each with its fix. */
export function weaknessesOf(event: WAEvent): Diagnosis[] {
  const { table, op, beforeImage, fields, metadata } = event;
  const format = table.format.name;
  const positioned = hasPosition(fields.offset);
  const byTime = !positioned && op !== 'snapshot';
  const lacksBefore = op === 'update' && !beforeImage;
  const checks: [applies: boolean, problem: string, remedy?: string][] = [
    [
      byTime && format in POSITION_FIXES,
      'changes carry no log position, so ones that the producer reorders or repeats may be misplaced',
      POSITION_FIXES[format],
    ],
    [
      format === 'dynamodb' && byTime && metadata.ApproximateCreationDateTimePrecision !== 'MICROSECOND',
      'two changes of an item in one millisecond have no order',
      "set the Kinesis destination's precision to MICROSECOND",
    ],
    [
      format === 'dynamodb' && lacksBefore,
      'updates carry no old image, which previous values and keys made from other attributes need',
      "set the stream's view type to NEW_AND_OLD_IMAGES",
    ],
    [
      format === 'dms' && lacksBefore,
      'this update has no before image, and without one a changed key leaves the old row behind',
      "check that the task's BeforeImageSettings has EnableBeforeImage",
    ],
    [
      format === 'dms' && metadata['partition-key-type'] === 'transaction-id' && !positioned,
      "one row's changes go to different shards",
      'partition by schema-table or primary-key',
    ],
    [
      format === 'debezium' && !table.types,
      'messages carry no schema, so times have no unit and base64 decimals no scale',
      // The whole key becomes Kinesis's partition key, which a schema can take past its 256 characters.
      'set debezium.format.value.schemas.enable=true and debezium.format.key.schemas.enable=false, or set decimal.handling.mode=string and give each time column its epoch',
    ],
    [
      format === 'debezium' && metadata.source === undefined && metadata.deleted === undefined,
      'flattened rows may come without their deletes',
      'set delete.tombstone.handling.mode=rewrite',
    ],
    [
      format === 'debezium' && fields.unchanged !== undefined,
      'unchanged large values are left out, and are lost if the key changes too',
      'set REPLICA IDENTITY FULL on the source table',
    ],
    [
      format === 'maxwell' && !table.key,
      'messages do not name the key, so the target or keyColumns must',
      'set output_primary_key_columns=true',
    ],
    [table.positional === true, 'rows carry no column names', "list them in the mapping's sourceColumns"],
  ];
  return checks.filter(([applies]) => applies).map(([, problem, remedy]) => ({ problem, remedy }));
}
