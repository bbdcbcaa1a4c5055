import middy from '@middy/core';
import { arrivalOf, type StreamRecord, sequenceNumberOf } from '../../decode/record.js';
import { Outage } from '../../event/errors.js';
import type { Mapping } from '../../mapping/settings.js';
import { DecodedBatch } from '../deliver.js';
import type { Pipeline } from '../pipeline.js';
import { deadlineOf } from './environment.js';
import type { Telemetry } from './telemetry.js';

export interface StreamEvent {
  readonly Records: readonly StreamRecord[];
}

export interface BatchResponse {
  readonly batchItemFailures: { readonly itemIdentifier: string }[];
}

/** How long before Lambda's own limit a handler answers, whatever it is doing. */
const ANSWER_EARLY_MS = 500;

/** Answers with Lambda's checkpoint, the first record that must come again. A failure holds the batch. */
export function streamHandler(
  pipeline: Pipeline,
  mappings: () => Promise<readonly Mapping[]>,
  telemetry: Telemetry,
  database?: { readonly calls: number },
) {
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
      const batch = new DecodedBatch(records);
      const { summary, problems, resumeAt } = await pipeline.process(batch, known, deadline);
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
