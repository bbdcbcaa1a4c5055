import middy from '@middy/core';
import { arrivalOf, type StreamRecord, sequenceNumberOf } from '../../decode/record.js';
import { Outage } from '../../event/errors.js';
import type { Mapping } from '../../mapping/settings.js';
import { DecodedBatch } from '../deliver.js';
import type { Pipeline } from '../pipeline.js';
import type { Telemetry } from './telemetry.js';

export interface StreamEvent {
  readonly Records: readonly StreamRecord[];
}

export interface BatchResponse {
  readonly batchItemFailures: { readonly itemIdentifier: string }[];
}

export interface LambdaContext {
  getRemainingTimeInMillis?(): number;
}

/** How long before Lambda's own limit a handler answers, whatever it is doing. */
const ANSWER_EARLY_MS = 500;
const WIND_DOWN_MS = 20_000;

/** When to start no more work, leaving time to commit, to quarantine and to answer. */
export function deadlineOf(context?: LambdaContext): number {
  const remaining = context?.getRemainingTimeInMillis?.() ?? Number.POSITIVE_INFINITY;
  return Date.now() + remaining - Math.min(WIND_DOWN_MS, remaining / 4);
}

export interface StreamHandlerParts {
  readonly pipeline: Pipeline;
  readonly mappings: () => Promise<readonly Mapping[]>;
  readonly telemetry: Telemetry;
  /** Counts the calls made to the database so far. */
  readonly database?: { readonly calls: number };
}

/** Answers with Lambda's checkpoint, the first record that must come again. A failure holds the batch. */
export function streamHandler({ pipeline, mappings, telemetry, database }: StreamHandlerParts) {
  return middy<StreamEvent, BatchResponse>({
    timeoutEarlyInMillis: ANSWER_EARLY_MS,
    timeoutEarlyResponse() {
      throw new Outage('the invocation ran out of time', 'lower the batch size, or raise the time-out');
    },
  })
    .onError((request) => {
      telemetry.held(request.error);
      request.response = checkpoint(request.event.Records.slice(0, 1));
    })
    .handler(async ({ Records: records }, context) => {
      const deadline = deadlineOf(context);
      const callsBefore = database?.calls ?? 0;
      const known = await mappings();
      const { summary, problems, resumeAt } = await pipeline.process(
        new DecodedBatch(records),
        known,
        deadline,
      );
      const arrival = records[0] && arrivalOf(records[0]);
      telemetry.processed(summary, problems, {
        lag: arrival && Math.max(Date.now() - arrival.getTime(), 0),
        calls: database && database.calls - callsBefore,
      });
      return checkpoint(resumeAt ? [resumeAt] : []);
    });
}

function checkpoint(records: readonly StreamRecord[]): BatchResponse {
  return { batchItemFailures: records.map((record) => ({ itemIdentifier: sequenceNumberOf(record) })) };
}
