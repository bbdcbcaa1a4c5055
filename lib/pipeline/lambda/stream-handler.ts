import { setTimeout as sleep } from 'node:timers/promises';
import middy from '@middy/core';
import { arrivalOf, type StreamRecord, sequenceNumberOf } from '../../decode/record.js';
import { Outage } from '../../event/errors.js';
import type { Mapping } from '../../mapping/settings.js';
import { cutoff } from '../../sinks/sql/transports/cutoff.js';
import { DecodedBatch, emptySummary } from '../deliver.js';
import { givenUp } from '../given-up.js';
import type { Pipeline, Processed } from '../pipeline.js';
import type { LambdaContext } from './environment.js';
import { deadlineOf, kinesisRetentionFromEnvironment } from './environment.js';
import { tuneHeapFor } from './heap.js';
import { Holds } from './holds.js';
import type { Telemetry } from './telemetry.js';

export interface StreamEvent {
  readonly Records: readonly StreamRecord[];
}

export interface BatchResponse {
  readonly batchItemFailures: { readonly itemIdentifier: string }[];
}

/** How long before Lambda's own limit a handler answers, whatever it is doing. */
const ANSWER_EARLY_MS = 500;

const EXPIRING =
  'batches were held until this one was about to leave its stream; mend what held them, then redrive';

/** Answers with Lambda's checkpoint, the first record that must come again. A failure holds the batch. */
export function streamHandler(
  pipeline: Pipeline,
  mappings: () => Promise<readonly Mapping[]>,
  telemetry: Telemetry,
  database?: { readonly calls: number },
) {
  const holds = new Holds(kinesisRetentionFromEnvironment());

  async function write(records: readonly StreamRecord[], deadline: number): Promise<Processed> {
    // Not tried first: each try can take minutes, and the records behind these are ageing too.
    if (records[0] && holds.mustGiveUp(records[0])) return setAside(records, pipeline);
    const known = await mappings();
    await tuneHeapFor(records.length);
    return pipeline.process(new DecodedBatch(records), known, deadline);
  }

  return middy<StreamEvent, BatchResponse>({
    timeoutEarlyInMillis: ANSWER_EARLY_MS,
    timeoutEarlyResponse() {
      throw new Outage('the invocation ran out of time', 'lower the batch size, or raise the time-out');
    },
  })
    .onError(async (request) => {
      telemetry.held(request.error);
      const timeToSpare = deadlineOf(request.context, 4 * ANSWER_EARLY_MS, 1) - Date.now();
      await sleep(Math.max(Math.min(holds.held(), timeToSpare), 0));
      request.response = checkpoint(request.event.Records.slice(0, 1));
    })
    .handler(async ({ Records: records }, context) => {
      const callsBefore = database?.calls ?? 0;
      const { summary, problems, unmapped, resumeAt } = await beforeCutoff(context, (deadline) =>
        write(records, deadline),
      );
      holds.succeeded();
      const arrival = records[0] && arrivalOf(records[0]);
      telemetry.processed(summary, problems, {
        unmapped,
        lag: arrival && Math.max(Date.now() - arrival.getTime(), 0),
        calls: database && database.calls - callsBefore,
      });
      return checkpoint(resumeAt ? [resumeAt] : []);
    });
}

/**
 * Gives `work` the time at which to start nothing more. A database call that is still running shortly
 * before Lambda's own limit is given up, so that the work has ended when the handler answers.
 */
export async function beforeCutoff<T>(
  context: LambdaContext | undefined,
  work: (deadline: number) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const left = deadlineOf(context, 6 * ANSWER_EARLY_MS, 1 / 2) - Date.now();
  const timer = Number.isFinite(left) ? setTimeout(() => controller.abort(), left) : undefined;
  const deadline = Math.min(deadlineOf(context), Date.now() + left);
  return cutoff.run(controller.signal, () => work(deadline)).finally(() => clearTimeout(timer));
}

async function setAside(records: readonly StreamRecord[], pipeline: Pipeline): Promise<Processed> {
  const entries = givenUp(records, EXPIRING, new Date().toISOString());
  await pipeline.keep(entries);
  const summary = { ...emptySummary(), records: records.length, quarantined: records.length };
  return { sink: pipeline.sink.name, summary, problems: entries.flatMap(({ problems }) => problems) };
}

function checkpoint(records: readonly StreamRecord[]): BatchResponse {
  return { batchItemFailures: records.map((record) => ({ itemIdentifier: sequenceNumberOf(record) })) };
}
